"""Datastore build, fine-tuning and mining, each against the plain way."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import baselines
from benchmarks.fidelity import recall, true_distances
from benchmarks.harness import Row, changed, fresh_process, publish, seconds
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import open_array
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_index
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.forced import batch_of
from knnmt_exp.nmt.weights import load_network
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.steps.stores import KeysStep
from knnmt_exp.training.finetune import Finetuner
from knnmt_exp.training.loop import fit
from knnmt_exp.transforms.revision.mining import write_neighbours


def _row(job: str, plain: float, ours: float) -> Row:
    print(f"{job}: {plain:.1f} s against {ours:.1f} s", flush=True)
    return {"job": job, "plain, s": plain, "ours, s": ours, "ratio": plain / ours}


def _in_scratch(work: Callable[[Path], object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds(partial(work, Path(folder)))


def _plain(
    step: KeysStep, cache: Cache, size: int, work: Callable[..., None], *more: object
) -> float:
    """The plain way's seconds, on the same length-sorted batches."""
    tokenizer, tokens = step.model.load(cache).tokenizer, cache.load(step.tokens)
    batches = [
        batch_of(tokens, rows, tokenizer.prompt, tokenizer.pad) for rows in tokens.batches(size)
    ]
    with fresh_process() as call:
        return call(
            baselines.timed, work, step.model.base, step.model.runtime.device, batches, *more
        )


def datastore(recipes: Recipes, cache: Cache) -> list[Row]:
    step = recipes.keys("knn")
    plain = _plain(step, cache, 1_024, baselines.forward_pass)
    ours = _in_scratch(lambda folder: step.build(folder, cache))
    return [_row(f"datastore of {len(cache.load(step.tokens))} pairs", plain, ours)]


def finetuning(recipes: Recipes, cache: Cache) -> list[Row]:
    """Ours includes Lightning's start and the epoch's checkpoint."""
    step, runtime, wanted = recipes.keys("knn"), recipes.runtime, recipes.settings.finetune
    tokenizer, tokens = step.model.load(cache).tokenizer, cache.load(step.tokens)
    learner = Finetuner(load_network(step.model.base, runtime), tokenizer, tokens, None, wanted, 0)
    ours = _in_scratch(partial(fit, learner, 1, 1, runtime))
    return [
        _row(
            f"epoch of {len(tokens)} pairs, plain loop {'with' if dropout else 'without'} dropout",
            _plain(step, cache, wanted.batch_tokens, baselines.training_epoch, dropout),
            ours,
        )
        for dropout in (True, False)
    ]


def mining(recipes: Recipes, cache: Cache) -> list[Row]:
    """Both times include building the index."""
    store, device = cache.load(recipes.keys("knn")), recipes.runtime.device
    sample = np.arange(0, len(store), 16)
    times, distances = {}, {}

    def self_join(factory: str, store: Datastore, folder: Path) -> None:
        IndexPlan.on(device, factory).write(folder, store)
        indexed = Store.of(store, open_index(folder, store, IndexSettings(), device), device)
        write_neighbours(folder, indexed, recipes.pairs.neighbours.k, recipes.runtime)

    for factory in ("auto", "exact"):
        with tempfile.TemporaryDirectory() as name:
            times[factory] = seconds(partial(self_join, factory, store, Path(name)))
            ids = open_array(Path(name, "neighbours.npy"))[sample]
        distances[factory] = true_distances(store.keys, store.keys_at(sample), ids)
    found = recall(distances["auto"], distances["exact"])
    return [
        _row(f"self-join of {len(store)} keys, recall {found:.3f}", times["exact"], times["auto"])
    ]


def run(settings: Settings, path: Path, pairs: int) -> None:
    whole, part = Recipes(settings), Recipes(changed(settings, "data", max_train=pairs))
    rows: list[Row] = []
    with Cache(settings.cache_dir) as cache:
        for job, recipes in ((datastore, part), (finetuning, part), (mining, whole)):
            rows += job(recipes, cache)  # saved as they come, since each takes minutes
            publish(path, f"{whole.domain.name}, model loading excluded.", whole.runtime, rows)
