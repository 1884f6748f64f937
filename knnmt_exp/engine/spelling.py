"""Putting back the characters that a tokenizer lacks, such as t5-small's Ö and §."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import groupby

from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.tokenizer import UNKNOWN, Tokenizer


class Spelling:
    """The model writes a gap for such a character. The source or the memory has the whole word."""

    def __init__(self, tokenizer: Tokenizer, stored: Iterable[Edited] = ()) -> None:
        """`stored` is read only when a gap needs it."""
        self._cannot_read = cache(tokenizer.cannot_read)
        self._cannot_write = cache(tokenizer.cannot_write)
        self._stored, self._lock = iter(stored), threading.Lock()
        self._remembered: dict[str, str] = {}  # words, by how the model writes them

    def _recall(self, gapped: str) -> str:
        """The commonest spelling in the latest edition that has one. A lone gap could be any."""
        with self._lock:
            for _, pairs in groupby(self._stored, lambda each: each.edition):
                for written, words in self._words(each.pair.target for each in pairs).items():
                    self._remembered[written] = Counter(words).most_common(1)[0][0]
        return self._remembered.get(gapped, gapped) if gapped.strip(UNKNOWN) else gapped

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
            return self._recall(word)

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
