"""How much of a test set the training text covers."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.scoring.analysis import best_matches, words


class Coverage(NamedTuple):
    matches: list[float]  # for each scored line
    frequencies: dict[str, int]  # of the stored targets' words


@dataclass(frozen=True)
class CoverageStep(Step[Coverage]):
    kind = "coverage"
    corpus: Corpus
    stored: Corpus
    src: str
    tgt: str

    @property
    def name(self) -> str:
        return f"{self.corpus.name} by {self.stored.name}"

    def build(self, folder: Path, cache: Cache) -> None:
        sources = [pair.source for pair in self.corpus.pairs()]
        counts = Counter(word for line in self.stored.targets for word in words(line, self.tgt))
        found = Coverage(best_matches(sources, self.stored.sources, self.src), counts)
        write_json(folder / "coverage.json", found)

    def read(self, folder: Path) -> Coverage:
        return Coverage(*read_json(folder / "coverage.json"))
