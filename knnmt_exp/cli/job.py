"""From Hydra's config to a stage, and its outcome to the terminal."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

import torch
import transformers
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from knnmt_exp.artifacts.housekeeping import PruneSettings, contents, prune
from knnmt_exp.cli import display
from knnmt_exp.cli.dashboard import make_dashboard
from knnmt_exp.cli.launching import share_of_machine, sweep_of
from knnmt_exp.cli.tracking import WandbSettings, tracked
from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stages import plan, run
from knnmt_exp.report import ReportSettings, write_report
from knnmt_exp.schema import parse, settings


@settings
class Command:
    """The settings that only the command line has."""

    stage: Literal[
        "compare",
        "evaluate",
        "datastore",
        "finetune",
        "mine",
        "train_reviser",
        "revise",
        "tune",
        "train_combiner",
        "online",
        "translate",
        "explain",
        "add",
        "remove",
        "report",
        "dashboard",
        "cache",
        "prune",
    ]
    dry_run: bool
    sweep_name: str | None
    wandb: WandbSettings
    prune: PruneSettings
    report: ReportSettings


def run_job(config: DictConfig) -> None:
    output_dir = Path(HydraConfig.get().runtime.output_dir)
    resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    values = cast(dict[str, Any], resolved) | {"output_dir": output_dir}
    values.pop("paper", None)  # the lookup table of experiment=paper
    command = parse(Command, {name: values.pop(name) for name in Command.__annotations__})
    wanted = Settings.from_dict(values)
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    if command.dry_run and command.stage in ("report", "dashboard"):
        raise UserError(f"stage={command.stage} builds no artefacts, so it has no dry run.")
    if command.stage == "cache":
        print(display.listing(contents(wanted.cache_dir), f"in {wanted.cache_dir}"))
    elif command.stage == "prune":
        removed = prune(wanted.cache_dir, command.prune, dry_run=command.dry_run)
        print(display.listing(removed, "would be removed" if command.dry_run else "removed"))
    elif command.stage == "report":
        print(f"Saved {write_report(command.report, output_dir, wanted.data.encoding)}")
    elif command.stage == "dashboard":
        print(make_dashboard(command.wandb, output_dir))
    elif command.dry_run:
        print(display.plan(plan(command.stage, wanted)))
    else:
        _run_stage(command, wanted, output_dir)


def _run_stage(command: Command, wanted: Settings, output_dir: Path) -> None:
    sweep = sweep_of(HydraConfig.get(), command.sweep_name)
    overruled = [axis for axis in (sweep["axes"] if sweep else ()) if axis.startswith("knn.")]
    if wanted.tune.use and overruled:
        raise UserError(f"tune.use=true would overrule the swept {overruled[0]}. Drop one of them.")
    with (
        tracked(command.wandb, command.stage, wanted, sweep) as report_to_wandb,
        share_of_machine(HydraConfig.get(), wanted.runtime) as runtime,
    ):
        set_up_process(runtime)
        try:
            result = run(command.stage, replace(wanted, runtime=runtime), sweep=sweep)
        except torch.OutOfMemoryError:
            raise UserError(
                "The GPU ran out of memory. Lower search.batch_tokens or finetune.batch_tokens, "
                "or name a smaller index, such as index.factory=IVF4096,PQ64."
            ) from None
        report_to_wandb(result)
    # Standard output may hold the translations, and then nothing else.
    stream = sys.stderr if "segments" in result else sys.stdout
    print(display.outcome(result, output_dir), file=stream, flush=True)
