"""From Hydra's config to a stage, and its outcome to the terminal."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from knnmt_exp.cli.launching import share_of_machine, sweep_of
from knnmt_exp.cli.tracking import tracked
from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stage import PACKAGES, Job, find_stage
from knnmt_exp.results import Result
from knnmt_exp.schema import parse, settings


@settings
class Command:
    """The settings that only the command line has."""

    stage: str
    dry_run: bool
    sweep_name: str | None


def run_job(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    values = cast(dict[str, Any], resolved) | {"output_dir": Path(hydra.runtime.output_dir)}
    values.pop("paper", None)  # the lookup table of experiment=paper
    command = parse(Command, {name: values.pop(name) for name in Command.__annotations__})
    kind = find_stage(command.stage, (*PACKAGES, f"{__package__}.stages"))
    typed = frozenset(override.partition("=")[0].lstrip("+") for override in hydra.overrides.task)
    if "systems" not in (*typed, *kind.accepts):  # a named sweep sets it for its default stage
        del values["systems"]
    stage = kind(replace(Settings.from_dict(values), given=typed))
    if command.dry_run:
        print(stage.dry_run())
    else:
        result = _tracked(stage, command) if isinstance(stage, Job) else stage.perform()
        print(
            stage.outcome(result), file=sys.stderr if stage.prints_text else sys.stdout, flush=True
        )


def _tracked(job: Job[Any], command: Command) -> Result:
    wanted, sweep = job.settings, sweep_of(HydraConfig.get(), command.sweep_name)
    overruled = [axis for axis in (sweep["axes"] if sweep else ()) if axis.startswith("knn.")]
    if wanted.tune.use and overruled:
        raise UserError(f"tune.use=true would overrule the swept {overruled[0]}. Drop one of them.")
    # Text for people has no scores to track, and wandb would take a quarter of a short job.
    is_tracked = not job.prints_text or sweep or wanted.names("wandb", "wandb.mode")
    unseen = replace(wanted, wandb=replace(wanted.wandb, mode="disabled"))
    with (
        tracked(command.stage, wanted if is_tracked else unseen, sweep) as report_to_wandb,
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
