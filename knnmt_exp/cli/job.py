"""One job: its stage, its wandb run, and its outcome in the terminal."""

import logging
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from knnmt_exp.artifacts.drafts import delete_abandoned
from knnmt_exp.cli.composing import Command, stage_of
from knnmt_exp.cli.launching import share_of_machine, sweep_of
from knnmt_exp.cli.tracking import tracked
from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import WandbSettings
from knnmt_exp.pipeline.stage import Job
from knnmt_exp.results import Result, write_result
from knnmt_exp.schema import parse

RECENT_RUNS = 20
_DATED = re.compile(r"\d{4}-\d\d-\d\d_[\d.-]+")  # as config.yaml names a launch's folder


def run_job(config: DictConfig) -> None:
    """Do the stage that the config names, and print its outcome."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    try:
        stage, command = stage_of(config, list(hydra.overrides.task), output_dir=folder)
    except (UserError, OmegaConfBaseException):
        # Its settings are invalid, and the sweep should still show that it was there.
        with suppress(UserError, OmegaConfBaseException):
            if sweep := _real_sweep(config):
                wanted, values = parse(WandbSettings, dict(config.wandb)), _unchecked(config)
                with tracked(wanted, values | {"output_dir": str(folder)}, sweep):
                    raise
        raise
    if command.dry_run:
        print(stage.dry_run())
    else:
        _tidy_recent_runs(Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else folder)
        result = _tracked(stage, command) if isinstance(stage, Job) else stage.perform()
        print(
            stage.outcome(result), file=sys.stderr if stage.prints_text else sys.stdout, flush=True
        )
        if result.get("threads_left"):  # a normal exit would wait for them
            logging.shutdown()
            os._exit(0)


def _tidy_recent_runs(launch: Path) -> None:
    """Delete the drafts that kills left in the dated folders before this one.

    No later job writes there. Every launch does this, so the latest few are enough.
    """
    if not _DATED.fullmatch(launch.name):
        return
    with suppress(OSError):
        dated = sorted(run for run in launch.parent.iterdir() if _DATED.fullmatch(run.name))
        for run in dated[-RECENT_RUNS:]:
            for folder in {draft.parent for draft in run.rglob("*.tmp-*")}:
                delete_abandoned(folder)


def record_failure(config: DictConfig, message: str) -> None:
    """So that a report can tell a job that failed from one that never ran."""
    with suppress(OSError, OmegaConfBaseException):
        if sweep := _real_sweep(config):
            values = _unchecked(config)
            place = {name: values[name] for name in ("stage", "upstream", "downstream")}
            failure = {"status": "failed", "error": message, "sweep": sweep, "settings": values}
            write_result(Path(HydraConfig.get().runtime.output_dir), place | failure)


def _real_sweep(config: DictConfig) -> dict[str, Any] | None:
    return None if config.dry_run else sweep_of(HydraConfig.get(), config.sweep_name)


def _unchecked(config: DictConfig) -> dict[str, Any]:
    values = cast(dict[str, Any], OmegaConf.to_container(config))
    return {name: value for name, value in values.items() if name != "serve"}  # it has a secret


def _tracked(job: Job[Any], command: Command) -> Result:
    wanted, sweep = job.settings, sweep_of(HydraConfig.get(), command.sweep_name)
    # Text for people has no scores to track, and wandb would take a quarter of a short job.
    is_tracked = not job.prints_text or sweep or wanted.names("wandb", "wandb.mode")
    tracking = wanted.wandb if is_tracked else WandbSettings(mode="disabled")
    with (
        tracked(tracking, {"stage": command.stage, **wanted.to_dict()}, sweep) as report_to_wandb,
        share_of_machine(HydraConfig.get(), wanted.runtime) as runtime,
    ):
        set_up_process(runtime)
        try:
            result = type(job)(replace(wanted, runtime=runtime)).perform(sweep=sweep)
        except torch.OutOfMemoryError:
            raise UserError(
                "The GPU ran out of memory. Lower search.batch_tokens or finetune.batch_tokens, "
                "or name a smaller index, such as index.factory=IVF4096,PQ64."
            ) from None
        report_to_wandb(result)
    return result
