"""The one translator for people: exact matches, protected text, and corrections that count."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import overload

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import tokenise
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translator
from knnmt_exp.engine.drafting import Drafter
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.formats.pair import Outcome, Pair, Segment
from knnmt_exp.memory import corrections
from knnmt_exp.memory.entries import Content
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model

log = logging.getLogger(__name__)


class Engine:
    """Threads may share it: a call works on the memory as it was when the call began."""

    def __init__(
        self, model: Model, search: SearchSettings, retrieval: Retrieval, memory: Memory
    ) -> None:
        self.model, self.memory = model, memory
        self._search, self._retrieval = search, retrieval
        self._latest = memory.store, self._drafter_for(memory.store)

    @property
    def translator(self) -> Translator:
        """Plain decoding, with the memory as it is now."""
        return self._drafter().translator

    @overload
    def translate(self, text: str, /) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, segments: Sequence[str | Segment], /) -> list[Outcome]: ...

    def translate(self, given: str | Sequence[str | Segment], /) -> str | list[Outcome]:
        """An outcome for each segment; or for one string, its translation alone.

        There, a character that neither the model nor the memory can write shows as U+FFFD.
        """
        if not isinstance(given, str):
            segments = [Segment(each) if isinstance(each, str) else each for each in given]
            return self._drafter().translate(segments)
        (outcome,) = replace(self._drafter(), allows_gaps=True).translate([Segment(given)])
        if outcome.problem:
            log.warning("A segment is left untranslated: %s.", outcome.problem)
        return outcome.text

    def accept(self, source: str, correction: str) -> bool:
        """Remember a pair. False if it has a blank side or is too long for the model."""
        corpus = Corpus.of("correction", [source.strip()], [correction.strip()])
        fits = len(tokenise(corpus, self.model.tokenizer)[0]) > 0
        if fits:
            self.add(corpus.pairs())
        return fits

    def add(self, pairs: Sequence[Pair]) -> int:
        """Remember the pairs that are new, and return how many. They hide older translations."""
        return self.memory.add(pairs, self._encode)

    def save(self, path: Path | str) -> None:
        """Write the additions to one safetensors file, whole or not at all."""
        corrections.save(Path(path), self.memory.store.header, self.memory.additions())

    def load(self, path: Path | str) -> None:
        """Replace the additions with a saved file's. An exported store keeps its own too."""
        self.memory.restore(corrections.load(Path(path), self.model, self.memory.store.header))

    def _encode(self, pairs: list[Pair], edition: int) -> Content:
        retrieval = self._retrieval.over(self.memory.store)
        content = retrieval.encode(self.model, Corpus.of_pairs("input", pairs), edition)
        if too_long := int((content.sentences.targets.lengths == 0).sum()):
            log.warning("%d pair(s) are too long for keys: exact matches only.", too_long)
        return content

    def _drafter(self) -> Drafter:
        (known, drafter), store = self._latest, self.memory.store
        if known is not store:
            self._latest = store, (drafter := self._drafter_for(store))
        return drafter

    def _drafter_for(self, store: Store) -> Drafter:
        translator = Translator(self.model, self._search, self._retrieval.over(store))
        spelling = Spelling(self.model.tokenizer, store.containing(self.model.tokenizer.unknown))
        return Drafter(translator, store.matches, spelling)
