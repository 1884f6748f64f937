"""Time and peak anonymous memory of each streaming stage, on synthetic clustered keys."""

import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

from benchmarks.harness import fresh_process, publish, seconds
from knnmt_exp.artifacts.files import open_array
from knnmt_exp.compute.runtime import Runtime, RuntimeSettings, resolve, set_up_process
from knnmt_exp.memory.datastore import Datastore, Owner, Rows, write_datastore
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_retriever
from knnmt_exp.revision.methods import DEFAULTS
from knnmt_exp.revision.mining import Pairs, write_neighbours, write_pairs
from knnmt_exp.revision.reviser import Counterparts, Reviser, write_revised
from knnmt_exp.training.loop import fit
from knnmt_exp.training.reviser import ReviserLearner
from knnmt_exp.training.settings import ReviserSettings

WIDTH, VOCABULARY, SENTENCE, CHUNK = 512, 32_000, 25, 10_000
MINING = DEFAULTS[ReviserSettings().method]
SPREAD = 32  # dimensions in which a token's keys vary


def _embedding() -> torch.Tensor:
    return torch.randn(VOCABULARY, WIDTH, generator=torch.Generator().manual_seed(0))


def build(folder: Path, keys: int, runtime: Runtime) -> None:
    """A store with a cluster for each token. Tokens follow Zipf's law, as in text."""
    weights = 1 / np.arange(10, VOCABULARY + 10)
    values = np.random.default_rng(0).choice(VOCABULARY, keys, p=weights / weights.sum())
    offsets = np.append(np.arange(0, keys, SENTENCE), keys)
    rows, centres = (
        Rows(values.astype(np.int32), offsets, np.arange(len(offsets) - 1)),
        _embedding(),
    )

    def blocks(seed: int) -> Iterator[tuple[int, torch.Tensor]]:
        directions = torch.randn(SPREAD, WIDTH, generator=torch.Generator().manual_seed(seed)) / 8
        torch.manual_seed(0)
        for first in range(0, keys, CHUNK):
            tokens = torch.from_numpy(values[first : first + CHUNK])
            yield first, centres[tokens].addmm_(torch.randn(len(tokens), SPREAD), directions)

    (folder / "store").mkdir()
    write_datastore(folder / "store", Owner("", "", "ffn_input", "en-de"), rows, WIDTH, blocks(1))


def index(folder: Path, keys: int, runtime: Runtime) -> None:
    IndexPlan.on(runtime.device, "auto").write(folder, Datastore(folder / "store"))


def mine(folder: Path, keys: int, runtime: Runtime) -> None:
    store, path = Datastore(folder / "store"), folder / "neighbours.npy"
    retriever = open_retriever(folder, store, IndexSettings(), runtime.device)
    write_neighbours(path, retriever, MINING.k, same_token=True)
    write_pairs(folder, open_array(path), store, MINING.r)


def _counterparts(folder: Path) -> Counterparts:
    return Counterparts([Datastore(folder / "store")], [_embedding()])


def train(folder: Path, keys: int, runtime: Runtime) -> None:
    learner = ReviserLearner(_counterparts(folder), Pairs(folder), ReviserSettings(), 0)
    fit(learner, 1, 1, runtime, folder / "checkpoints")
    learner.reviser.save(folder)


def revise(folder: Path, keys: int, runtime: Runtime) -> None:
    (folder / "revised").mkdir()
    write_revised(folder / "revised", Reviser.load(folder), _counterparts(folder), runtime)


STAGES = {
    "build": build,
    "index": index,
    "mine": mine,
    "train one epoch": train,
    "revise": revise,
}


def _measure(stage: str, folder: Path, keys: int) -> tuple[float, float]:
    """Seconds and peak GB. Mapped files are left out: the system drops them when it must."""
    peak, done, process = 0, threading.Event(), psutil.Process()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.02):
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)

    set_up_process(RuntimeSettings())
    threading.Thread(target=watch, daemon=True).start()
    time = seconds(partial(STAGES[stage], folder, keys, resolve(RuntimeSettings())))
    done.set()
    return time, peak / 1e9


def _measure_all(keys: int, scratch: Path) -> dict[str, tuple[float, float]]:
    """In a fresh process, so that one size's memory cannot count towards the other's."""
    found = {}
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        fresh_process() as call,
    ):
        for stage in STAGES:
            found[stage] = call(_measure, stage, Path(folder), keys)
            print("{}, {} keys: {:.1f} s, {:.2f} GB".format(stage, keys, *found[stage]), flush=True)
    times, peaks = zip(*found.values(), strict=True)
    return found | {"all": (sum(times), max(peaks))}


def run(path: Path, keys: int, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    small, large = _measure_all(keys // 10, scratch), _measure_all(keys, scratch)
    rows = [
        {
            "stage": stage,
            f"s at {keys // 10:,}": small[stage][0],
            f"s at {keys:,}": large[stage][0],
            "growth": large[stage][0] / small[stage][0],
            f"GB at {keys // 10:,}": small[stage][1],
            f"GB at {keys:,}": large[stage][1],
        }
        for stage in small
    ]
    caption = f"Synthetic keys of width {WIDTH}. The stages of one size share a process."
    publish(path, caption, resolve(RuntimeSettings()), rows)
