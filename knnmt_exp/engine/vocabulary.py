"""The words that a memory's sources and targets use."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from threading import Lock

import regex

from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.rules import words_in
from knnmt_exp.placeholders.grammar import running_text

SAMPLE = 5_000  # pairs
MAX_LABEL = 80  # characters, up to which an & or _ in a word is taken for an accelerator


class Vocabulary:
    """Tells a word that translators keep, such as a name, from one that they translate."""

    def __init__(self, stored: Iterable[Pair] = ()) -> None:
        """`stored` is read when a check first needs it."""
        self._stored, self._lock = islice(stored, SAMPLE), Lock()
        self._sources, self._targets = Counter[str](), Counter[str]()

    def in_sources(self, word: str) -> bool:
        self._read()
        return word in self._sources

    def in_targets(self, word: str) -> bool:
        """Return whether the targets have the word at least a fifth as often as the sources."""
        self._read()
        return 5 * self._targets[word] >= max(1, self._sources[word])

    def _read(self) -> None:
        with self._lock:
            for pair in self._stored:
                source, target = (_folded_words(text) for text in pair[:2])
                if source != target or len(source) < 4:  # an untranslated sentence proves nothing
                    self._sources.update(source)
                    self._targets.update(target)


def plain_words(text: str) -> list[str]:
    """Return the words of the running text, case-folded and without accelerators."""
    return words_in(running_text(_without_accelerators(text)).casefold())


def _folded_words(text: str) -> list[str]:
    return words_in(_without_accelerators(text).casefold())


def _without_accelerators(text: str) -> str:
    return regex.sub(r"\([&_]\w\)|[&_](?=\w)", "", text) if len(text) < MAX_LABEL else text
