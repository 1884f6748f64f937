"""What the benchmarks share: the job under test, timing, and the result tables."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from knnmt_exp.artifacts.files import write_text
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.pipeline import Settings

Row = Mapping[str, Any]


def changed(settings: Settings, section: str, **values: Any) -> Settings:
    current = settings.to_dict()
    return Settings.from_dict(current | {section: current[section] | values})


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def race(contestants: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds. The contestants take turns, so a slow spell of the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            times[name].append(seconds(work))
            print(f"{name}: {times[name][-1]:.2f} s", flush=True)
    return {name: statistics.median(found) for name, found in times.items()}


@contextmanager
def fresh_process() -> Iterator[Callable[..., Any]]:
    """Yield `call(function, *arguments)`, for work that must not share our allocator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *call: pool.submit(*call).result()


def hardware(runtime: Runtime) -> str:
    if runtime.on_gpu:
        name = torch.cuda.get_device_name(runtime.device)
    else:
        features = torch.cpu.get_capabilities()
        notable = [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16") if features.get(flag)]
        name = (
            f"{features.get('cpu_name')} ({', '.join(notable)}), {torch.get_num_threads()} threads"
        )
    return f"{name}, torch {torch.__version__}, default precision {runtime.precision}"


def publish(path: Path, caption: str, runtime: Runtime, *tables: Sequence[Row]) -> None:
    bodies = [tabulate(rows, "keys", "github", floatfmt=".4g") for rows in tables]
    text = "\n\n".join([f"{caption}\n{hardware(runtime)}.", *bodies]) + "\n"
    print(f"\n{text}")
    write_text(path, text)
