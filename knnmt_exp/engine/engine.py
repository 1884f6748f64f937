"""The one translator for people: exact matches, protected text, and corrections that count."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import overload

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import tokenise
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translator
from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.drafting import Decode, Drafter, decode_now
from knnmt_exp.engine.glossary import Glossary
from knnmt_exp.engine.matching import Matcher
from knnmt_exp.engine.provenance import note_on
from knnmt_exp.engine.segments import SegmentTranslator
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.engine.typography import Typography
from knnmt_exp.engine.vocabulary import Vocabulary
from knnmt_exp.formats.pair import GlossaryEntry, Outcome, Pair, Segment
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.memory import corrections
from knnmt_exp.memory.entries import Content
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model

log = logging.getLogger(__name__)


class Engine:
    """Threads may share it: a call works on the memory as it was when the call began."""

    def __init__(
        self,
        model: Model,
        search: SearchSettings,
        retrieval: Retrieval,
        memory: Memory,
        terms: Sequence[GlossaryEntry] = (),
    ) -> None:
        self.model, self.memory = model, memory
        self._search, self._retrieval = search, retrieval
        self.languages = LanguagePair.of(model.direction.src, model.direction.tgt)
        self._glossary = Glossary(terms, self.languages)
        self._typography, self._checker = Typography(self.languages), Checker(self.languages)
        self._learned_from = 0  # the count of pairs behind those two
        self._latest = memory.store, self._drafter_for(memory.store)

    @property
    def translator(self) -> Translator:
        """Plain decoding, with the memory as it is now."""
        return self._snapshot()[1].translator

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
            return self.outcomes(segments)
        (outcome,) = self.outcomes([Segment(given)], allows_gaps=True)
        if outcome.problem:
            fate = "left untranslated" if outcome.origin == "untranslated" else "in doubt"
            log.warning("A segment is %s. Translate it in a list to see why.", fate)
        return outcome.text

    def outcomes(
        self, segments: Sequence[Segment], decode: Decode = decode_now, allows_gaps: bool = False
    ) -> list[Outcome]:
        """`decode` runs the model. With `allows_gaps`, a draft may have U+FFFD."""
        store, drafter = self._snapshot()
        drafter = replace(drafter, decode=decode, allows_gaps=allows_gaps)
        matcher = Matcher(store.current, drafter.spelling.is_word, self.languages)
        return SegmentTranslator(drafter, matcher).translate(segments)

    def note(self, segment: Segment, outcome: Outcome) -> str:
        """For a reviewer: where a translation comes from, and any doubt about it."""
        return note_on(segment, outcome, self.memory.store)

    def accept(self, source: str, correction: str) -> bool:
        """Remember a pair. False if it has a blank side or is too long for the model."""
        corpus = Corpus.of("correction", [source.strip()], [correction.strip()])
        fits = len(tokenise(corpus, self.model.tokenizer)[0]) > 0
        if fits:
            self.add(corpus.pairs(), as_corrections=True)
        return fits

    def add(self, pairs: Sequence[Pair], as_corrections: bool = False) -> int:
        """Import the pairs that are new, and return how many.

        Of rival translations the latest by date counts. A correction is dated now, so only a
        correction can bring back a wording that was superseded.
        """
        return self.memory.add(pairs, self._encode, as_corrections)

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

    def _snapshot(self) -> tuple[Store, Drafter]:
        (known, drafter), store = self._latest, self.memory.store
        if known is not store:
            self._latest = store, (drafter := self._drafter_for(store))
        return store, drafter

    def _drafter_for(self, store: Store) -> Drafter:
        # One correction hardly changes a memory's habits, and must stay quick.
        if 10 * abs(store.pair_count - self._learned_from) > self._learned_from:
            self._learned_from, self._typography = (
                store.pair_count,
                Typography(self.languages, store.pairs()),
            )
            self._checker = Checker(self.languages, Vocabulary(store.pairs()))
        tokenizer = self.model.tokenizer
        return Drafter(
            Translator(self.model, self._search, self._retrieval.over(store)),
            Spelling(tokenizer, self.languages.target, store.containing(tokenizer.unknown)),
            partial(_near, store),
            self._checker,
            self._glossary,
            self._typography,
        )


def _near(store: Store, source: str, draft: str) -> list[Pair]:
    """Those that a draft may have copied. One word may well translate several sources."""
    same_target = store.like(draft, "target") if " " in draft else []
    return [*(pair for pair, _ in store.similar(source)), *(each.pair for each in same_target)]
