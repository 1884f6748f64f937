"""What the fast defaults cost: recall against speed, and BLEU against exact search and fp32."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import Row, changed, publish, race
from knnmt_exp import pipeline
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.memory.index import Index
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.scoring.surface import bleu

K = 16  # the default combiner's
QUERIES = 4_096
PAPER = {"factory": "IVF4096,PQ64", "probes": 32}
INDEXES = {
    "exact": {"factory": "exact"},
    "default": {},
    "8 probes": {"probes": 8},
    "32 probes, rescore 6": {"probes": 32, "rescore": 6},
    "64 probes, rescore 8": {"probes": 64, "rescore": 8},
    "IVF4096,PQ64, 32 probes, rescore 0 (the paper)": {**PAPER, "rescore": 0},
    "IVF4096,PQ64, 32 probes, rescore 3": {**PAPER, "rescore": 3},
}


def recall(found: torch.Tensor, truth: torch.Tensor) -> float:
    """From [queries, k] true distances. Duplicate keys tie, so any as near as the k-th counts."""
    return float((found <= truth.amax(1, keepdim=True) * (1 + 1e-5)).float().mean())


def true_distances(keys: np.ndarray, queries: torch.Tensor, ids: np.ndarray) -> torch.Tensor:
    distances = (torch.from_numpy(keys[ids]).float() - queries[:, None]).square().sum(2)
    return distances.masked_fill(torch.from_numpy(ids < 0), torch.inf)


def _search(index: Index, queries: torch.Tensor, runtime: Runtime) -> np.ndarray:
    batches = queries.to(runtime.device).split(128)  # about one decoding step's worth
    found = map_batches(partial(index.search, k=K), batches, runtime)
    return torch.cat([ids for _, (_, ids) in found]).cpu().numpy()


def recall_table(settings: Settings, names: list[str]) -> list[Row]:
    with Cache(settings.cache_dir) as cache:
        dev = cache.load(Recipes(settings).keys("knn", "dev"))
        queries = dev.keys_at(np.linspace(0, len(dev) - 1, min(QUERIES, len(dev))).astype(int))
        recipes = {name: Recipes(changed(settings, "index", **INDEXES[name])) for name in names}
        shards = {name: each.store("knn").load(cache).shards[0] for name, each in recipes.items()}
    runtime = recipes["exact"].runtime
    searches = {
        name: partial(_search, each.index, queries, runtime) for name, each in shards.items()
    }
    keys = shards["exact"].entries.keys
    distances = {name: true_distances(keys, queries, search()) for name, search in searches.items()}
    return [
        {
            "index": name,
            f"recall@{K}": recall(distances[name], distances["exact"]),
            "queries a second": round(len(queries) / time),
        }
        for name, time in race(searches, 2).items()
    ]


def bleu_table(settings: Settings) -> list[Row]:
    variants = {
        "default": settings,
        "index.factory=exact": changed(settings, "index", factory="exact"),
        "runtime.precision=fp32": changed(settings, "runtime", precision="fp32"),
    }
    rows = []
    for name, variant in variants.items():
        corpus = Recipes(variant).domain[variant.split]
        texts = [line.text for line in pipeline.translator(variant).translate(corpus.sources)]
        rows.append({"kNN-MT": name, "BLEU": bleu(texts, corpus.targets, variant.data.tgt).score})
    return rows


def run(settings: Settings, path: Path, peers: bool) -> None:
    recipes = Recipes(settings)
    names = list(INDEXES) if peers else ["exact", "default"]
    tables = [recall_table(settings, names), *([bleu_table(settings)] if peers else [])]
    caption = f"{recipes.domain.name}: recall with dev states as queries; BLEU on {settings.split}."
    publish(path, caption, recipes.runtime, *tables)
