"""Taking the accelerator and the capitals off a label, and putting them on its translation."""

from collections.abc import Callable
from typing import NamedTuple

import regex

from knnmt_exp.language.rules import Rules, words_in
from knnmt_exp.placeholders.grammar import PLACEHOLDER, PROTECTED, blanked, outside, running_text

MAX_WORDS = 12  # of a label that has an accelerator
_MARKED_WORD = regex.compile(r"(?<![\w&~/=.-])([^\W_]*+)([&_~])([^\W_]++)(?![\w&~/=]|\.\w|\(\))")


class Accelerator(NamedTuple):
    """The marked key of a menu item, as in `&File`."""

    marker: str
    key: str

    def put_in(self, text: str, rules: Rules) -> str:
        """Return the text with the marker on the same key if it can be, best at a word's start."""
        free, key = blanked(text), regex.escape(self.key)
        for pattern in (rf"\b{key}", key, "[a-z]", r"\p{Cased}"):
            if letter := regex.search(pattern, free, regex.I):
                return text[: letter.start()] + self.marker + text[letter.start() :]
        words, ending = rules.split_ending(text)
        return f"{words}({self.marker}{self.key.upper()}){ending}"  # as other scripts have it


def split_accelerator(text: str, is_word: Callable[[str], bool]) -> tuple[str, Accelerator | None]:
    """Return the text without its accelerator, and that accelerator.

    "Bro&wse" and "_File" have one; "R&D", "~5" and "user_id" have not.
    """
    if not regex.search("[&_~]", text) or len(text.split()) > MAX_WORDS:
        return text, None
    candidates = _MARKED_WORD.finditer(blanked(text, PLACEHOLDER))
    marked = [match for match in candidates if _is_accelerator(match, text, is_word)]
    if len(marked) != 1:
        return text, None
    place = marked[0].start(2)
    accelerator = Accelerator(*text[place : place + 2])
    if marked[0][0] == text[place : place + 2] and text[place - 1 : place + 3 : 3] == "()":
        return text[: place - 1].rstrip() + text[place + 3 :], accelerator
    return text[:place] + text[place + 1 :], accelerator


def _is_accelerator(match: regex.Match[str], text: str, is_word: Callable[[str], bool]) -> bool:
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
    """Return a translation without its accelerator, which may be anywhere."""
    pattern = regex.compile(rf" ?\({marker}\w\)|(?<!{marker}){marker}(?=[^\W_])")
    return outside(text, lambda words: pattern.sub("", words), PLACEHOLDER)


def is_in_capitals(text: str) -> bool:
    return text.isupper() or running_text(text).isupper()


def capitalised(text: str, rules: Rules) -> str:
    """Return the text with a capital first letter, unless it begins with a protected part."""
    return text if PROTECTED.match(text) else rules.capitalised(text)


class Label(NamedTuple):
    """A sentence as a model reads it best, and what to put back on its translation."""

    text: str
    accelerator: Accelerator | None
    in_capitals: bool

    @classmethod
    def of(cls, sentence: str, rules: Rules, is_word: Callable[[str], bool]) -> "Label":
        text, accelerator = split_accelerator(sentence, is_word)
        prose = running_text(text)
        words = words_in(prose)
        in_capitals = prose.isupper() and any(len(word) > 3 for word in words)
        # One word in capitals may be an acronym, and words in brackets are a command's arguments.
        is_prose = len(prose.split()) > 1 or any(is_word(rules.lower(word)) for word in words)
        if in_capitals and is_prose and not regex.search(r"[\[<]", prose):
            text = capitalised(outside(text, rules.lower), rules)
        return cls(text, accelerator, in_capitals)

    def restore(self, draft: str, rules: Rules) -> str:
        """Return the draft with the source's capitals and accelerator."""
        draft = outside(draft, rules.upper) if self.in_capitals else draft
        return self.accelerator.put_in(draft, rules) if self.accelerator else draft
