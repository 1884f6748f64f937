"""Time and peak anonymous memory of each streaming stage, on synthetic clustered keys."""

import tempfile
import threading
from functools import partial
from pathlib import Path

import psutil

from benchmarks import synthetic
from benchmarks.harness import fresh_process, publish, seconds
from knnmt_exp.compute.runtime import Runtime, RuntimeSettings, resolve, set_up_process
from knnmt_exp.memory.datastore import Datastore, write_datastore
from knnmt_exp.memory.entries import Header
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_index
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.store import Store
from knnmt_exp.training.loop import fit
from knnmt_exp.training.reviser import ReviserLearner
from knnmt_exp.transforms.reviser import DEFAULTS, Revision
from knnmt_exp.transforms.revision.contrastive import MinedLinks, write_contrastive_pairs
from knnmt_exp.transforms.revision.mining import MinedPairs, SelfJoin, write_neighbours
from knnmt_exp.transforms.revision.network import Counterparts, Reviser, TrainedReviser

MINING = DEFAULTS[Revision().method]


def build(folder: Path, keys: int, runtime: Runtime) -> None:
    header = Header(KeySpace("", "", "ffn_input", "en>de"))
    (folder / "store").mkdir()
    write_datastore(folder / "store", synthetic.content(header, keys // synthetic.SENTENCE))


def index(folder: Path, keys: int, runtime: Runtime) -> None:
    IndexPlan.on(runtime.device, "auto").write(folder, Datastore(folder / "store"))


def mine(folder: Path, keys: int, runtime: Runtime) -> None:
    store = Datastore(folder / "store")
    index = open_index(folder, store, IndexSettings(), runtime.device)
    write_neighbours(folder, Store.of(store, index, runtime.device), MINING.k, runtime)
    write_contrastive_pairs(folder, SelfJoin(folder), store, MINING.r)


def _counterparts(folder: Path) -> Counterparts:
    return Counterparts([Datastore(folder / "store")], [synthetic.embedding()])


def train(folder: Path, keys: int, runtime: Runtime) -> None:
    learner = ReviserLearner(_counterparts(folder), MinedPairs(folder), Revision(), 0)
    fit(learner, 1, 1, runtime, folder / "checkpoints")
    learner.reviser.save(folder)


def revise(folder: Path, keys: int, runtime: Runtime) -> None:
    (folder / "revised").mkdir()
    data = _counterparts(folder)
    change = TrainedReviser(Reviser.load(folder), data, runtime, MinedLinks(folder)).change()
    write_datastore(folder / "revised", change.applied_to(data.upstream, data.upstream.header))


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
        while not done.is_set():
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            done.wait(0.02)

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
    caption = f"Synthetic keys of width {synthetic.WIDTH}. The stages of one size share a process."
    publish(path, caption, resolve(RuntimeSettings()), rows)
