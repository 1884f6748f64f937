"""Putting back the characters that a tokenizer lacks, such as t5-small's Ö and §."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from knnmt_exp.nmt.tokenizer import UNKNOWN, Tokenizer


class Spelling:
    """The model writes a gap for such a character. The source or the memory has the whole word."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._cannot_read = cache(tokenizer.cannot_read)
        self._cannot_write = cache(tokenizer.cannot_write)
        self.remembered: dict[str, str] = {}  # words, by how the model writes them

    def learn(self, translations: Iterable[str]) -> None:
        """Only words: a lone gap could be any sign."""
        for gapped, words in self._words(translations).items():
            if gapped.strip(UNKNOWN):
                self.remembered[gapped] = Counter(words).most_common(1)[0][0]

    def lacking(self, text: str) -> Counter[str]:
        """The characters of the text that the model cannot read."""
        return Counter(filter(self._cannot_read, text))

    def restore(self, translation: str, source: str) -> str:
        """A gap that neither can fill stays."""
        in_source = self._words([source])

        def filled(match: re.Match[str]) -> str:
            word = match[0]
            if UNKNOWN not in word:
                return word
            if in_source.get(word):
                return in_source[word].pop(0)
            return self.remembered.get(word, word)

        return re.sub(rf"[\w{UNKNOWN}]+", filled, translation)

    def _words(self, texts: Iterable[str]) -> dict[str, list[str]]:
        """The words that have such characters, in order, by how the model writes them."""
        found: dict[str, list[str]] = {}
        for text in texts:
            if lacking := re.escape("".join(filter(self._cannot_write, set(text)))):
                for word in re.findall(rf"[\w{lacking}]+", text):
                    gapped = re.sub(f"[{lacking}]+", UNKNOWN, word)
                    if gapped != word:
                        found.setdefault(unicodedata.normalize("NFKC", gapped), []).append(word)
        return found
