"""What a job needs to know about the sweep and the launcher that started it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from hydra.types import RunMode
from omegaconf import OmegaConf

from knnmt_exp.artifacts.locks import lock
from knnmt_exp.compute.runtime import RuntimeSettings

# Launches that differ only in these are the same sweep.
NO_EFFECT = (
    "wandb.",
    "runtime.threads",
    "output_dir",
    "cache_dir",
    "comet.enabled",
    "comet.command",
)


def sweep_of(hydra: Any, name: str | None) -> dict[str, Any] | None:
    """The whole sweep as it was asked for, and this job's point in it."""
    if hydra.mode != RunMode.MULTIRUN:
        return None
    launch = OmegaConf.load(Path(hydra.sweep.dir) / "multirun.yaml").hydra
    asked, point = asked_for(launch), _by_key(hydra.overrides.task)
    axes = {
        key: [*map(_text, override.sweep_iterator())]
        for key, override in asked.items()
        if override.is_sweep_override()
    }
    fixed = sorted(key for key in asked if key not in axes and not key.startswith(NO_EFFECT))
    return {
        "name": name or Path(hydra.sweep.dir).name,
        "job": hydra.job.num,
        "axes": axes,
        "fixed": {key: _text(point[key].value()) for key in fixed if key in point},
        "point": {key: _text(point[key].value()) for key in axes},
    }


def asked_for(launch: Any) -> dict[str, Override]:
    """A named sweep's overrides, with the command line's in their place."""
    named = (f"{key}={values}" for key, values in (launch.sweeper.get("params") or {}).items())
    return _by_key([*named, *launch.overrides.task])


def _text(value: object) -> str:
    return value.text if isinstance(value, QuotedString) else str(value)


def _by_key(overrides: Iterable[str]) -> dict[str, Override]:
    loader = GlobalHydra.instance().config_loader()  # to expand glob(*)
    parsed = OverridesParser.create(loader).parse_overrides(list(overrides))
    return {override.key_or_group: override for override in parsed}


@contextmanager
def share_of_machine(hydra: Any, wanted: RuntimeSettings) -> Iterator[RuntimeSettings]:
    """Under the joblib launcher, divide the cores and the GPUs among the parallel jobs."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    if wanted.threads == "auto" and granted.isdecimal():  # not every cluster hides the other cores
        wanted = replace(wanted, threads=min(int(granted), torch.get_num_threads()))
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
