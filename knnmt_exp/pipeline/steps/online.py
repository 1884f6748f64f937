"""Translations made while learning from each reference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydantic import PositiveFloat, PositiveInt

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.combiners.choice import Untrained
from knnmt_exp.combiners.kok import KokSettings
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import SearchSettings, Translation
from knnmt_exp.nmt.checkpoint import KeyLayer
from knnmt_exp.online.editor import PostEditor
from knnmt_exp.online.simulation import with_memory, with_tuning
from knnmt_exp.online.tuning import OnlineTuner
from knnmt_exp.pipeline.steps.decoding import LinesStep
from knnmt_exp.pipeline.steps.memory import RetrieverRecipe
from knnmt_exp.pipeline.steps.models import ModelRecipe
from knnmt_exp.schema import Auto, settings


@settings
class OnlineSettings:
    from_store: bool = False
    cuts: tuple[PositiveInt, ...] = ()
    lr: PositiveFloat | Auto = "auto"


@dataclass(frozen=True)
class EditorRecipe:
    model: ModelRecipe
    search: SearchSettings
    layer: KeyLayer
    knn: KnnSettings
    combiner: Untrained | KokSettings
    base: RetrieverRecipe | None

    def maker(self, cache: Cache) -> Callable[[], PostEditor]:
        """Its editors share the model and the base store."""
        model, base = self.model.load(cache), self.base.load(cache) if self.base else None
        return partial(PostEditor, model, self.search, self.layer, self.knn, self.combiner, base)


@dataclass(frozen=True)
class MemoryOnlineStep(LinesStep):
    kind = "online"
    editor: EditorRecipe
    documents: tuple[Corpus, ...]

    @property
    def name(self) -> str:
        return f"{len(self.documents)} document(s), {self.editor.combiner.name}"

    def cost(self, cache: Cache) -> Cost:
        base = self.editor.base.index.cost(cache).ram if self.editor.base else 0
        return Cost(ram=self.editor.model.memory + base)

    def translate(self, cache: Cache) -> list[Translation]:
        return with_memory(self.documents, self.editor.maker(cache))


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
        return Cost(ram=2 * self.model.memory + 16 * self.model.size.parameters)

    def translate(self, cache: Cache) -> list[Translation]:
        model, rate = self.model, self.rate
        if rate == "auto":  # one sentence gives a far noisier gradient than a batch
            rate = model.load(cache).family.learning_rate / 5
        recipe = model.checkpoint(cache), model.direction, model.runtime, self.search, rate
        return with_tuning(self.documents, partial(OnlineTuner, *recipe))
