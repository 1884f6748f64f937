"""COMET scores, which take long enough to keep."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import file_digest
from knnmt_exp.artifacts.files import open_array
from knnmt_exp.artifacts.step import Step
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.scoring.comet import CometSettings, comet_scores, require_comet


@dataclass(frozen=True)
class CometStep(Step[np.ndarray]):
    """[systems, sentences] scores. `outputs` pairs the sources with each system's translations."""

    kind = "comet"
    corpus: Corpus
    outputs: tuple[Corpus, ...]
    model: str
    settings: CometSettings = field(compare=False)
    on_gpu: bool = field(compare=False)

    @classmethod
    def of(
        cls, corpus: Corpus, outputs: tuple[Corpus, ...], settings: CometSettings, on_gpu: bool
    ) -> "CometStep":
        require_comet(settings)
        model = file_digest(settings.checkpoint) if settings.checkpoint else settings.model
        return cls(corpus, outputs, model, settings, on_gpu)

    @property
    def name(self) -> str:
        return f"{self.corpus.name} by {', '.join(output.name for output in self.outputs)}"

    def build(self, folder: Path, cache: Cache) -> None:
        sources, references = self.corpus.sources, self.corpus.targets
        systems = [output.targets for output in self.outputs]
        scores = comet_scores(self.settings, sources, systems, references, self.on_gpu)
        np.save(folder / "scores.npy", scores)

    def read(self, folder: Path) -> np.ndarray:
        return open_array(folder / "scores.npy")
