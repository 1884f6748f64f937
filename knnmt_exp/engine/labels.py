"""What a label wears beside its words: an accelerator, capitals, and its final punctuation."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from translate.lang import factory

from knnmt_exp.language.codes import same_language
from knnmt_exp.placeholders.grammar import PLACEHOLDER, PROTECTED, blanked, outside

MAX_WORDS = 12  # of a label that has an accelerator
_MARKED_WORD = re.compile(r"(?<![\w&~/=.-])([^\W_]*+)([&_~])([^\W_]++)(?![\w&~/=]|\.\w|\(\))")
_STOPS = ".:…!?。：！？"


class Accelerator(NamedTuple):
    marker: str
    key: str

    def put_in(self, text: str) -> str:
        """On the same key if the text has it, best at the start of a word."""
        free, key = blanked(text), re.escape(self.key)
        for pattern in (rf"\b{key}", key, "[a-z]"):
            if found := re.search(pattern, free, re.I):
                return text[: found.start()] + self.marker + text[found.start() :]
        words, ending = split_ending(text)
        return f"{words}({self.marker}{self.key.upper()}){ending}"  # as other scripts have it


def split_accelerator(text: str, is_word: Callable[[str], bool]) -> tuple[str, Accelerator | None]:
    """ "Bro&wse" and "_File" have one; "R&D", "~5" and "user_id" have not."""
    found = [
        match
        for match in _MARKED_WORD.finditer(blanked(text, PLACEHOLDER))
        if _is_accelerator(match, text, is_word)
    ]
    if len(found) != 1 or len(text.split()) > MAX_WORDS:
        return text, None
    place = found[0].start(2)
    if found[0][0] == text[place : place + 2] and text[place - 1 : place + 3 : 3] == "()":
        return text[: place - 1].rstrip() + text[place + 3 :], Accelerator(*text[place : place + 2])
    return text[:place] + text[place + 1 :], Accelerator(*text[place : place + 2])


def _is_accelerator(match: re.Match[str], text: str, is_word: Callable[[str], bool]) -> bool:
    before, marker, after = match.groups()
    word = before + after
    if marker == "&":
        return not (before and word.isupper() and len(word) <= 4)
    if not before:
        return after[0].isupper() or (
            after[0].isalpha() and not text[0].islower() and text[0] != marker
        )
    is_cased_as_word = word.istitle() or (
        word.islower() and not text[0].islower() and is_word(word)
    )
    return is_cased_as_word and (text.endswith("...") or not text.endswith("."))


def without_marker(text: str, marker: str) -> str:
    """A translation, whose accelerator may be anywhere."""
    pattern = re.compile(rf" ?\({marker}\w\)|(?<!{marker}){marker}(?=[^\W_])")
    return outside(text, lambda words: pattern.sub("", words), PLACEHOLDER)


def split_ending(text: str) -> tuple[str, str]:
    """The words, and the final punctuation with any space before it."""
    words = text.rstrip(_STOPS).rstrip()
    return words, text[len(words) :]


@lru_cache(maxsize=256)
def punctuated(ending: str, language: str) -> str:
    """As that language writes it: French has a space before a colon."""
    if ending in ("", "...", "…"):
        return ending
    return str(factory.getlanguage(language).punctranslate(f"x{ending}"))[1:]


def ending_as(source: str, translation: str, language: str) -> str:
    (words, theirs), ours = split_ending(translation), split_ending(source)[1].strip()
    wanted = punctuated(ours, language)
    quoted = (
        text[-1:] in tuple("\"'”“’«»)") and text[-2:-1] in tuple(_STOPS)
        for text in (source, translation)
    )
    return (
        translation if theirs.strip() in (ours, wanted.strip()) or any(quoted) else words + wanted
    )


class Label(NamedTuple):
    """A sentence as a model reads it best, and what to put back on its translation."""

    text: str
    accelerator: Accelerator | None
    in_capitals: bool

    @classmethod
    def of(cls, sentence: str, is_word: Callable[[str], bool]) -> "Label":
        text, accelerator = split_accelerator(sentence, is_word)
        words = PROTECTED.sub(" ", text)
        in_capitals = words.isupper() and bool(re.search(r"\w{4}", words))
        is_shouted = in_capitals and len(words.split()) > 1 and not re.search(r"[\[<]", words)
        return cls(
            capitalised(outside(text, str.lower)) if is_shouted else text, accelerator, in_capitals
        )

    def dressed(self, draft: str) -> str:
        draft = outside(draft, str.upper) if self.in_capitals else draft
        return self.accelerator.put_in(draft) if self.accelerator else draft


def capitalised(text: str) -> str:
    return text if PROTECTED.match(text) else text[:1].upper() + text[1:]


def tidied(source: str, draft: str, language: str) -> str:
    """With the source's first capital and ending, and no accelerator from a stored pair."""
    for marker in "&_":
        draft = draft if marker in source else without_marker(draft, marker)
    draft = draft.lstrip("-,;: ") if source[:1].isalnum() else draft
    draft = draft.replace("...", "…") if "…" in source and "..." not in source else draft
    draft = draft if "( " in source else draft.replace("( ", "(")
    first = draft.partition(" ")[0]
    has_new_capital = source[:1].islower() and first.istitle() and first not in source
    if has_new_capital and not same_language("de", language):  # whose nouns have one
        draft = draft[0].lower() + draft[1:]
    is_capital = source[:1].isupper() and not PROTECTED.match(source)
    return ending_as(source, capitalised(draft) if is_capital else draft, language)
