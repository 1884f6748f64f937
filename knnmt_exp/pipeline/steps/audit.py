"""Naming the doubtful pairs of a memory."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.engine.audit import DoubtfulPair, doubtful_pairs
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.rules import LanguagePair

MAX_WARNED = 5  # pairs; result.json has them all
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuditStep(Step[list[DoubtfulPair]]):
    """It keeps numbers and reasons, and none of the text."""

    kind = "audit"
    corpus: Corpus
    details: str  # the corpus's, since plural slots change what is doubtful
    src: str
    tgt: str

    @property
    def name(self) -> str:
        return self.corpus.name

    def build(self, folder: Path, cache: Cache) -> None:
        languages = LanguagePair.of(self.src, self.tgt)
        write_json(folder / "doubtful.json", doubtful_pairs(self.corpus.pairs(), languages))

    def read(self, folder: Path) -> list[DoubtfulPair]:
        return [DoubtfulPair(*record) for record in read_json(folder / "doubtful.json")]


def report_doubtful(
    name: str, pairs: Sequence[Pair], doubtful: Sequence[DoubtfulPair]
) -> list[str]:
    """Warn of the first few doubtful pairs, and return a sentence about each."""
    sentences = [
        f"Pair {number} of {name} (“{shorten(pairs[number - 1].source, 60, placeholder='…')}”) "
        f"is doubtful: {reason}."
        for number, reason in doubtful
    ]
    for sentence in sentences[:MAX_WARNED]:
        log.warning("%s", sentence)
    if len(sentences) > MAX_WARNED:
        log.warning("result.json names all %d doubtful pairs of %s.", len(sentences), name)
    return sentences
