"""One wandb run for each job."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import WandbSettings
from knnmt_exp.results import HYPOTHESES, Result, flatten

# The summary has every number of a result but these, and no words but those below.
NOT_SUMMARY = ("settings", "sweep", "corpora", "training")
WORDS = ("status", "baseline", "signatures/", "resolved/")
TABLE_COLUMNS = (
    *("bleu", "chrf", "comet", "against_knn/bleu/difference", "against_knn/bleu/p_value"),
    *("against_baseline/bleu/difference", "against_baseline/bleu/p_value"),
    *("retrieval_accuracy/all", "retrieval_accuracy/content"),
    *(f"efficiency/{name}" for name in ("seconds", "tokens_per_second", "keys", "store_bytes")),
)


@contextmanager
def tracked(
    wanted: WandbSettings, config: dict[str, Any], sweep: dict[str, Any] | None
) -> Iterator[Callable[[Result], None]]:
    """Yield a function that logs the result. An exception marks the run as failed."""
    if wanted.mode == "disabled":
        yield lambda _: None
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # read by wandb's helper process
    import wandb

    # The console could hold users' text, and the system monitor asks cloud metadata services.
    private = wandb.Settings(
        console="off", disable_git=True, x_disable_meta=True, x_disable_stats=True, silent=True
    )
    stage, folder = config["stage"], Path(config["output_dir"])
    name = f"{config['upstream']} to {config['downstream']}" if config["downstream"] else stage
    try:
        run = wandb.init(
            mode=wanted.mode,
            project=wanted.project,
            entity=wanted.entity,
            group=wanted.group or (sweep and sweep["name"]) or None,
            job_type=stage,
            name=f"{name} #{sweep['job']}" if sweep else name,
            dir=folder,
            config=config,
            save_code=False,
            settings=private,
        )
    except wandb.Error as error:
        raise UserError(
            f"wandb did not start: {error}\nTry `wandb login`, or wandb.mode=offline."
        ) from None
    exit_code = 1
    try:
        yield partial(_log, run, folder, wanted.log_text)
        exit_code = 0
    finally:  # otherwise the sweep's next job would be handed this run
        run.finish(exit_code)


def _log(run: Any, folder: Path, log_text: bool, result: Result) -> None:
    import wandb

    # Of two fine-tunings the later wins: the upstream's belongs to the job that adapted to it.
    curves = {step.split()[0]: epochs for step, epochs in result.get("training", {}).items()}
    for kind, history in curves.items():
        run.define_metric(f"{kind}/*", step_metric=f"{kind}/epoch")
        for epoch in history:
            run.log(flatten({kind: epoch}, "/"))
    fields = {name: value for name, value in result.items() if name not in NOT_SUMMARY}
    systems = fields.pop("systems", {})
    run.summary.update(
        {
            name: value
            for name, value in flatten(fields | systems, "/").items()
            if isinstance(value, int | float) or name.startswith(WORDS)
        }
    )
    if systems:
        rows = [
            [name, *map(flatten(record, "/").get, TABLE_COLUMNS)]
            for name, record in systems.items()
        ]
        run.log({"results": wandb.Table(["system", *TABLE_COLUMNS], rows)})
    if log_text and (folder / HYPOTHESES).is_file():
        lines = (folder / HYPOTHESES).read_text("utf-8").split("\n")[:-1]
        run.log({"hypotheses": wandb.Table(["line", "text"], list(enumerate(lines, 1)))})
