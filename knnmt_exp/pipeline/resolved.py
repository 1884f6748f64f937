"""What was really run: each `auto` as it came out, and what a system's store costs."""

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import file_sizes, read_json
from knnmt_exp.artifacts.step import Step, lineage
from knnmt_exp.memory.index import factory_in
from knnmt_exp.nmt.families import family_of
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.steps.amount import AmountStep
from knnmt_exp.pipeline.steps.decoding import LinesStep
from knnmt_exp.pipeline.steps.models import FinetuneStep, ModelRecipe
from knnmt_exp.pipeline.steps.online import TuningOnlineStep
from knnmt_exp.pipeline.steps.revision import PairsStep, ReviserStep
from knnmt_exp.pipeline.steps.stores import CachedStore, ExportedStore, IndexStep, StoreRecipe
from knnmt_exp.results import Result


def resolved(recipes: Recipes, cache: Cache, steps: Sequence[Step[Any]]) -> Result:
    """Nested as the settings are. It names only what these steps used."""
    runtime = recipes.runtime
    found: Result = {
        "version": _version(),
        "runtime": vars(runtime) | {"device": str(runtime.device)},
        "search": {"batch_tokens": recipes.search.batch_tokens},
    }
    if "upstream" in vars(recipes):  # a job that needs no model must not go looking for one
        base = recipes.upstream.base
        found["model"] = {"name": base.name, "commit": base.id}
    for step in lineage(*steps):
        match step:
            case IndexStep():
                found["index"] = {"factory": factory_in(cache.folder(step))}
            case FinetuneStep():
                rate = step.settings.lr
                found["finetune"] = {"lr": learning_rate(step.parent) if rate == "auto" else rate}
            case PairsStep():
                found["mining"] = {"k": step.neighbours.k, "r": step.r}
            case ReviserStep():
                found["reviser"] = {"alpha": step.settings.alpha, "lr": step.settings.lr}
            case AmountStep():
                found["reviser"]["amount"] = cache.load(step)["amount"]
            case TuningOnlineStep():
                found["online"] = {"lr": step.rate}
    return found


def learning_rate(model: ModelRecipe) -> float:
    return family_of(read_json(model.base.folder / "config.json")["model_type"]).learning_rate


def _version() -> str:
    try:
        return importlib.metadata.version("knnmt_exp")
    except importlib.metadata.PackageNotFoundError:  # a checkout that was never installed
        return "unknown"


def as_run(step: LinesStep, cache: Cache) -> Result:
    """The fields of a system's record that do not depend on its translations."""
    retrieval, timing = step.retrieval, step.timing(cache)
    if retrieval is None:
        return {"efficiency": {**timing, "keys": 0, "store_bytes": 0}}
    keys, folders = _contents(retrieval.store, cache)
    size = sum(sum(file_sizes(folder).values()) for folder in folders)
    indexes = {factory_in(folder) for folder in folders if (folder / "index.json").is_file()}
    return {
        "knn": retrieval.resolved(cache),
        "index": " and ".join(sorted(indexes)) or "exact",
        "efficiency": {**timing, "keys": keys, "store_bytes": size},
    }


def _contents(store: StoreRecipe, cache: Cache) -> tuple[int, list[Path]]:
    """Its number of keys, and the folders that hold them, the text and the index."""
    if isinstance(store, CachedStore):
        folders = [cache.folder(store.datastore), cache.folder(store.index)]
        return len(cache.load(store.datastore)), folders
    if isinstance(store, ExportedStore):
        opened = store.load(cache)
        return len(opened), [Path(vars(each.entries)["path"]) for each in opened.shards]
    return 0, []
