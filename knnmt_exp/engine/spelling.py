"""Putting back the characters that a tokenizer lacks, such as t5-small's Ö and §."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby

from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.tokenizer import UNKNOWN, Tokenizer

_CAPITALS = list(filter(str.isupper, map(chr, range(0xC0, 0x250))))  # the accented Latin ones


class Spelling:
    """The model writes a gap for such a character. The source or the memory has the whole word."""

    def __init__(self, tokenizer: Tokenizer, stored: Iterable[Edited] = ()) -> None:
        """`stored` is read only when a gap needs it."""
        self._cannot_read = cache(tokenizer.cannot_read)
        self._cannot_write = cache(tokenizer.cannot_write)
        self._tokenizer = tokenizer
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

    def damaged_words(self, text: str) -> re.Pattern[str] | None:
        """Finds the signs and words that the tokenizer would not give back as they are."""
        fragile = "".join(c for c in set(text) if self._cannot_read(c) or _is_rewritten(c))
        among = f"[{re.escape(fragile)}]"
        return re.compile(rf"(?<!\w)(?=\w*?(?=\w){among})\w++|{among}") if fragile else None

    def is_word(self, text: str) -> bool:
        """Whether it is common enough to be a single token."""
        return f" {text} " in _tokens(self._tokenizer)

    def _with_capital(self, gapped: str) -> str:
        """A tokenizer may lack Ä and still have "Veränderung", and nothing like "önder"."""
        if not (gapped[0] == UNKNOWN and gapped[1:].isalpha()):
            return gapped
        capitals, tokens = list(filter(self._cannot_write, _CAPITALS)), _tokens(self._tokenizer)
        for length in range(min(len(gapped), 10), 3, -1):
            if known := [each for each in capitals if each.lower() + gapped[1:length] in tokens]:
                return known[0] + gapped[1:] if len(known) == 1 else gapped
        return gapped

    def restore(self, translation: str, source: str) -> str:
        """A gap that nothing can fill stays."""
        in_source = self._words([source])
        for word in set(
            filter(lambda word: any(map(_is_rewritten, word)), re.findall(r"\w++[™℠]?", source))
        ):
            rewritten = re.escape(unicodedata.normalize("NFKC", word))
            translation = re.sub(rf"\b{rewritten}\b", word, translation)

        def filled(match: re.Match[str]) -> str:
            word = match[0]
            if UNKNOWN not in word:
                return word
            if in_source.get(word):
                return in_source[word].pop(0)
            return self._with_capital(self._recall(word))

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


@lru_cache(maxsize=4)
def _tokens(tokenizer: Tokenizer) -> str:
    """Its whole vocabulary, between spaces."""
    return " ".join(["", *tokenizer.raw.get_vocab(), ""]).replace("▁", "").replace("</w>", "")


def _is_rewritten(character: str) -> bool:
    """Tokenizers turn ² into 2, and ™ into TM."""
    is_sign = unicodedata.category(character) in ("No", "So")
    return is_sign and unicodedata.normalize("NFKC", character) != character
