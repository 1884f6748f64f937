"""All the settings of a run. conf/config.yaml explains each one."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter

from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.combiners.choice import CombinerSettings
from knnmt_exp.combiners.gated import GatedSettings
from knnmt_exp.compute.runtime import RuntimeSettings
from knnmt_exp.corpus.splits import DataSettings
from knnmt_exp.decoding.translator import SearchSettings
from knnmt_exp.memory.index import IndexSettings
from knnmt_exp.nmt.checkpoint import ModelSettings
from knnmt_exp.pipeline.steps.online import OnlineSettings
from knnmt_exp.pipeline.steps.tuning import TuneSettings
from knnmt_exp.revision.mining import MiningSettings
from knnmt_exp.schema import parse, settings
from knnmt_exp.scoring.comet import CometSettings
from knnmt_exp.training.settings import FinetuneSettings, ReviserSettings

System = Literal["nmt", "finetuned", "knn", "knn_finetuned", "revised"]
BASE_DOMAIN = "news"


@settings
class Settings:
    upstream: str = BASE_DOMAIN
    downstream: str | None = None
    system: System = "knn"
    systems: Annotated[tuple[System, ...], Field(min_length=1)] = (
        "nmt",
        "finetuned",
        "knn",
        "knn_finetuned",
        "revised",
    )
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
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    combiner: CombinerSettings = GatedSettings()
    knn: KnnSettings = KnnSettings()
    search: SearchSettings = SearchSettings()
    index: IndexSettings = IndexSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    mining: MiningSettings = MiningSettings()
    reviser: ReviserSettings = ReviserSettings()
    tune: TuneSettings = TuneSettings()
    online: OnlineSettings = OnlineSettings()
    comet: CometSettings = CometSettings()
    runtime: RuntimeSettings = RuntimeSettings()

    @staticmethod
    def from_dict(values: dict[str, Any]) -> "Settings":
        """From nested plain values, spelled as on the command line."""
        return parse(Settings, values)

    def to_dict(self) -> dict[str, Any]:
        return dict(TypeAdapter(Settings).dump_python(self, mode="json", by_alias=True))
