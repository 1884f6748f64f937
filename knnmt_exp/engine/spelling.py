"""Putting back the characters that a tokenizer lacks, such as t5-small's Ö and §."""

import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from itertools import groupby

import regex

from knnmt_exp.language import cldr
from knnmt_exp.language.rules import Rules
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.tokenizer import UNKNOWN, Tokenizer
from knnmt_exp.placeholders.grammar import MAX_WORD

_CAPITALS = list(filter(str.isupper, map(chr, range(0xC0, 0x250))))  # the accented Latin ones
SURE_LENGTH = 6  # letters of a word that must occur in the vocabulary to settle its first one


class Spelling:
    """The model writes a gap for such a character. The source or the memory has the whole word."""

    def __init__(self, tokenizer: Tokenizer, target: Rules, stored: Iterable[Edited] = ()) -> None:
        """`stored` is read only when a gap needs it."""
        self._cannot_read = cache(tokenizer.cannot_read)
        self._cannot_write = cache(tokenizer.cannot_write)
        self._tokenizer, self._target = tokenizer, target
        self._stored, self._lock = iter(stored), threading.Lock()
        self._remembered: dict[str, str] = {}  # words, by how the model writes them

    def lacking(self, text: str) -> Counter[str]:
        """Count the characters of the text that the model cannot read."""
        return Counter(filter(self._cannot_read, text))

    def damaged_words(self, text: str) -> regex.Pattern[str] | None:
        """Return a pattern for the signs and words that the tokenizer would not give back."""
        fragile = "".join(sorted(c for c in set(text) if self._cannot_read(c) or _is_rewritten(c)))
        among = f"[{regex.escape(fragile)}]"
        word = rf"(?<!\w)(?=\p{{Cased}}*?(?=\w){among})[\p{{Cased}}\d_]++(?!\w)"
        return regex.compile(f"{word}|{among}") if fragile else None

    def is_word(self, text: str) -> bool:
        """Return whether it is common enough to be a single token."""
        return f" {text} " in _tokens(self._tokenizer)

    def restore(self, translation: str, source: str) -> tuple[str, list[str]]:
        """Return the translation with its gaps filled, and the words in which that is a guess.

        A gap that nothing can fill stays.
        """
        for word in set(regex.findall(r"[\w\p{No}]++[™℠]?", source)):
            if len(word) <= MAX_WORD and any(map(_is_rewritten, word)):
                rewritten = regex.escape(unicodedata.normalize("NFKC", word))
                translation = regex.sub(rf"\b{rewritten}\b", word, translation)
        if UNKNOWN not in translation:
            return translation, []
        in_source, guesses = self._words([source]), []

        def filled(match: regex.Match[str]) -> str:
            if UNKNOWN not in match[0]:
                return match[0]
            if in_source.get(match[0]):
                return in_source[match[0]].pop(0)
            word, is_sure = self._with_capital(self._recalled(match[0]))
            if not is_sure:
                guesses.append(word)
            return word

        return regex.sub(rf"[\w{UNKNOWN}]+", filled, translation), guesses

    def _recalled(self, gapped: str) -> str:
        """Return the commonest spelling in the latest edition that has one, or else CLDR's."""
        if not gapped.strip(UNKNOWN):  # a lone gap could be anything
            return gapped
        with self._lock:
            for _, entries in groupby(self._stored, lambda entry: entry.edition):
                for written, words in self._words(entry.pair.target for entry in entries).items():
                    self._remembered[written] = Counter(words).most_common(1)[0][0]
        return self._remembered.get(gapped) or self._names.get(gapped, [gapped])[0]

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        return self._words(sorted(cldr.names_in(self._target)))

    def _with_capital(self, gapped: str) -> tuple[str, bool]:
        """Return the word with a first letter from the vocabulary, and whether that is sure.

        A tokenizer may lack Ä and still have "Veränderung", and nothing like "önderung".
        """
        if gapped[0] == UNKNOWN and gapped[1:].isalpha():
            capitals, tokens = list(filter(self._cannot_write, _CAPITALS)), _tokens(self._tokenizer)
            for length in range(min(len(gapped), 10), 3, -1):
                known = [
                    letter for letter in capitals if letter.lower() + gapped[1:length] in tokens
                ]
                if len(known) == 1:
                    return known[0] + gapped[1:], length >= SURE_LENGTH
                if known:
                    break
        return gapped, True

    def _words(self, texts: Iterable[str]) -> dict[str, list[str]]:
        """Return the words that have such characters, in order, by how the model writes them."""
        words: dict[str, list[str]] = {}
        for text in texts:
            if lacking := regex.escape("".join(sorted(filter(self._cannot_write, set(text))))):
                for word in regex.findall(rf"[\w{lacking}]+", text):
                    gapped = regex.sub(f"[{lacking}]+", UNKNOWN, word)
                    if gapped != word:
                        words.setdefault(unicodedata.normalize("NFKC", gapped), []).append(word)
        return words


@lru_cache(maxsize=4)
def _tokens(tokenizer: Tokenizer) -> str:
    """Its whole vocabulary, between spaces."""
    return " ".join(["", *tokenizer.vocabulary(), ""]).replace("▁", "").replace("</w>", "")


def _is_rewritten(character: str) -> bool:
    """Tokenizers turn ² into 2, and ™ into TM."""
    is_sign = unicodedata.category(character) in ("No", "So")
    return is_sign and unicodedata.normalize("NFKC", character) != character
