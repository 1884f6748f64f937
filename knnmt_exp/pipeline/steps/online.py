"""Translations made while learning from each reference."""

from dataclasses import dataclass
from functools import partial

from pydantic import PositiveFloat, PositiveInt

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import SearchSettings, Translation
from knnmt_exp.online.simulation import with_memory, with_tuning
from knnmt_exp.online.tuner import OnlineTuner
from knnmt_exp.pipeline.steps.decoding import LinesStep, RetrievalRecipe, SystemRecipe
from knnmt_exp.pipeline.steps.models import ModelRecipe
from knnmt_exp.schema import Auto, settings


@settings
class OnlineSettings:
    from_store: bool = False
    cuts: tuple[PositiveInt, ...] = ()
    lr: PositiveFloat | Auto = "auto"


@dataclass(frozen=True)
class MemoryOnlineStep(LinesStep):
    kind = "online"
    system: SystemRecipe  # without its retrieval
    start: RetrievalRecipe
    documents: tuple[Corpus, ...]

    @property
    def name(self) -> str:
        return f"{len(self.documents)} document(s), {self.start.method.name}"

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=self.system.ram(cache) + self.start.store.ram(cache))

    def translate(self, cache: Cache) -> list[Translation]:
        return with_memory(self.documents, self.system.load(cache), self.start.load(cache))


@dataclass(frozen=True)
class TuningOnlineStep(LinesStep):
    kind = "online"
    model: ModelRecipe
    search: SearchSettings
    rate: float | Auto
    documents: tuple[Corpus, ...]

    @property
    def name(self) -> str:
        return f"{len(self.documents)} document(s), online tuning"

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=2 * self.model.ram + 16 * self.model.size.parameters)

    def translate(self, cache: Cache) -> list[Translation]:
        model, rate = self.model, self.rate
        if rate == "auto":  # one sentence gives a far noisier gradient than a batch
            rate = model.load(cache).family.learning_rate / 5
        recipe = model.checkpoint(cache), model.direction, model.runtime, self.search, rate
        return with_tuning(self.documents, partial(OnlineTuner, *recipe))
