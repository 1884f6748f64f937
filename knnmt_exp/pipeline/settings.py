"""All the settings of a run. conf/config.yaml explains each one."""

from dataclasses import field
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter

from knnmt_exp.artifacts.housekeeping import PruneSettings
from knnmt_exp.combiners.base import Combiner, KnnSettings
from knnmt_exp.combiners.faithful import Faithful
from knnmt_exp.compute.runtime import RuntimeSettings
from knnmt_exp.corpus.splits import DataSettings, Encoding
from knnmt_exp.decoding.translator import SearchSettings
from knnmt_exp.memory.index import IndexSettings
from knnmt_exp.method import Chosen
from knnmt_exp.nmt.checkpoint import ModelSettings
from knnmt_exp.pipeline.steps.online import OnlineSettings
from knnmt_exp.pipeline.steps.tuning import TuneSettings
from knnmt_exp.pipeline.systems import SYSTEMS, System
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.results import flatten
from knnmt_exp.retrievers.base import Retriever
from knnmt_exp.retrievers.tokens import AllTokens
from knnmt_exp.schema import parse, settings
from knnmt_exp.scoring.comet import CometSettings
from knnmt_exp.scoring.surface import BleuSettings
from knnmt_exp.server.settings import ServeSettings
from knnmt_exp.training.settings import FinetuneSettings
from knnmt_exp.transforms.base import Transform
from knnmt_exp.transforms.none import Unchanged
from knnmt_exp.transforms.reviser import Revision
from knnmt_exp.transforms.revision.mining import MiningSettings

BASE_DOMAIN = "news"


@settings
class WandbSettings:
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "knnmt_exp"
    entity: str | None = None
    group: str | None = None
    log_text: bool = False


@settings
class Settings:
    upstream: str = BASE_DOMAIN
    downstream: str | None = None
    system: System = "knn"
    systems: Annotated[tuple[System, ...], Field(min_length=1)] = tuple(SYSTEMS)
    baseline: str | dict[str, Any] | None = field(default=None, hash=False)
    split: Literal["dev", "test"] = "test"
    ablation: Literal["none", "no_filtering", "no_consistency"] = "none"
    seed: NonNegativeInt = 1
    cache_dir: Path = Path("cache")
    output_dir: Path | None = None
    export: Path | None = None
    store: Path | None = None
    input: Path = Path("-")
    output: Path | None = None
    overwrite: bool = False
    input_encoding: Encoding = "utf-8"
    glossary: Path | None = None
    redraft: bool = False
    accept_matches: bool = False
    corrections: bool = False
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    combiner: Annotated[Combiner, Chosen(Faithful)] = Faithful()
    retriever: Annotated[Retriever, Chosen(AllTokens)] = AllTokens()
    compression: Annotated[Transform, Chosen(Unchanged)] = Unchanged()
    knn: KnnSettings = KnnSettings()
    search: SearchSettings = SearchSettings()
    index: IndexSettings = IndexSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    mining: MiningSettings = MiningSettings()
    reviser: Annotated[Transform, Chosen(Revision)] = Revision()
    tune: TuneSettings = TuneSettings()
    online: OnlineSettings = OnlineSettings()
    bleu: BleuSettings = BleuSettings()
    serve: ServeSettings = ServeSettings()
    comet: CometSettings = CometSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    wandb: WandbSettings = WandbSettings()
    report: ReportSettings = ReportSettings()
    prune: PruneSettings = PruneSettings()
    # The dotted names that the user spelled out, even if with their default values.
    given: Annotated[frozenset[str], Field(exclude=True)] = field(
        default=frozenset(), compare=False
    )

    @staticmethod
    def from_dict(values: dict[str, Any]) -> "Settings":
        """From nested plain values, spelled as on the command line."""
        return parse(Settings, {**values, "given": frozenset(flatten(values))})

    def to_dict(self) -> dict[str, Any]:
        return dict(TypeAdapter(Settings).dump_python(self, mode="json", by_alias=True))

    def changes(self, name: str) -> bool:
        """Whether the setting of this dotted name differs from its default."""
        ours, default = (reduce(getattr, name.split("."), each) for each in (self, Settings()))
        return ours != default

    def names(self, name: str, *presets: str) -> bool:
        """Whether the user chose the setting, or one of these groups of presets."""
        return self.changes(name) or not self.given.isdisjoint([name, *presets])
