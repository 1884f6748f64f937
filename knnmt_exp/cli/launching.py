"""What a job needs to know about the sweep and the launcher that started it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode

from knnmt_exp.artifacts.locks import lock
from knnmt_exp.compute.runtime import RuntimeSettings


def sweep_of(hydra: Any, name: str | None) -> dict[str, Any] | None:
    """The sweep's name, its launch's folder name, and this job's overrides."""
    if hydra.mode != RunMode.MULTIRUN:
        return None
    launch = Path(hydra.sweep.dir).name
    overrides = OverridesParser.create().parse_overrides(list(hydra.overrides.task))
    values = {override.key_or_group: override.value() for override in overrides}
    return {"name": name or launch, "launch": launch, "job": hydra.job.num, "overrides": values}


@contextmanager
def share_of_machine(hydra: Any, wanted: RuntimeSettings) -> Iterator[RuntimeSettings]:
    """Under the joblib launcher, divide the cores and the GPUs among the parallel jobs."""
    jobs = hydra.launcher.get("n_jobs") if hydra.mode == RunMode.MULTIRUN else None
    if not jobs:
        yield wanted
        return
    from joblib import cpu_count

    jobs = jobs if jobs > 0 else max(1, cpu_count() + 1 + jobs)
    if wanted.threads == "auto":
        wanted = replace(wanted, threads=max(1, cpu_count() // jobs))
    gpus = torch.cuda.device_count()
    with free_slot(Path(hydra.sweep.dir) / ".slots", jobs) as slot:
        shared = gpus and wanted.device in ("auto", "cuda")
        yield replace(wanted, device=f"cuda:{slot % gpus}") if shared else wanted


@contextmanager
def free_slot(folder: Path, slots: int) -> Iterator[int]:
    """Hold the lowest free slot. Jobs end in any order, so a job's number would not do."""
    with ExitStack() as held:
        for slot in range(slots):
            with suppress(BlockingIOError):
                held.enter_context(lock(folder / str(slot), wait=False))
                break
        yield slot
