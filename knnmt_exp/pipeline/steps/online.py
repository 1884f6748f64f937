"""Translations made while learning from each reference."""

from dataclasses import dataclass
from functools import partial

from pydantic import PositiveFloat, PositiveInt

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.online.simulation import with_memory, with_tuning
from knnmt_exp.online.tuner import OnlineTuner
from knnmt_exp.pipeline.steps.decoding import LinesStep, RetrievalRecipe, SystemRecipe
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

    @property
    def retrieval(self) -> RetrievalRecipe:
        return self.start

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=self.system.ram(cache) + self.start.store.ram(cache))

    def translate(self, translator: Translator, cache: Cache) -> list[Translation]:
        return with_memory(self.documents, translator, self.start.load(cache))


@dataclass(frozen=True)
class TuningOnlineStep(LinesStep):
    kind = "online"
    system: SystemRecipe
    rate: float
    documents: tuple[Corpus, ...]

    @property
    def name(self) -> str:
        return f"{len(self.documents)} document(s), online tuning"

    def cost(self, cache: Cache) -> Cost:
        model = self.system.model
        return Cost(ram=2 * model.ram + 16 * model.size.parameters)

    def translate(self, translator: Translator, cache: Cache) -> list[Translation]:
        model = self.system.model
        recipe = model.checkpoint(cache), model.direction, model.runtime, self.system.search
        return with_tuning(self.documents, partial(OnlineTuner, *recipe, self.rate))
