"""Retrieval accuracy on dev, by the strength of fine-tuning and the kind and size of reviser."""

from pathlib import Path

from benchmarks.harness import changed, publish
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.systems import System

SMALL = {"hidden": 1_024, "epochs": 6, "lr": 5e-4}
LARGE = {"hidden": 4_096, "epochs": 24, "lr": 5e-4}
STORES: dict[str, tuple[System, dict[str, object]]] = {
    "original keys": ("knn", {}),
    "fine-tuned model, own keys": ("knn_finetuned", {}),
    "paper, 1,024 units, 6 epochs": ("revised", {"method": "paper", **SMALL}),
    "paper, 4,096 units, 24 epochs": ("revised", {"method": "paper", **LARGE}),
    "released, 1,024 units, 6 epochs": ("revised", {"method": "released", **SMALL}),
    "same_token": ("revised", {"method": "same_token"}),
}


def _accuracy(settings: Settings, epochs: int, system: System, reviser: dict[str, object]) -> float:
    settings = changed(changed(settings, "finetune", epochs=epochs), "reviser", **reviser)
    with Cache(settings.cache_dir) as cache:
        return cache.load(Recipes(settings).accuracy(system))["all"]


def run(settings: Settings, path: Path, pairs: int) -> None:
    settings = changed(settings, "data", max_train=pairs)
    rows = [
        {"store": name}
        | {f"{n} epochs of fine-tuning": _accuracy(settings, n, *how) for n in (2, 8)}
        for name, how in STORES.items()
    ]
    recipes = Recipes(settings)
    caption = f"Retrieval accuracy, %, on dev of {recipes.domain.name}, with {pairs} stored pairs."
    publish(path, caption, recipes.runtime, rows)
