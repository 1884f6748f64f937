"""One wandb run for each job."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.results import HYPOTHESES, Result, flatten

SUMMARY = ("status", "bleu", "chrf", "comet", "signatures", "evaluated", "documents", "best")
TABLE_COLUMNS = (
    *("bleu", "chrf", "comet", "against_knn/bleu/difference", "against_knn/bleu/p_value"),
    *("retrieval_accuracy/all", "retrieval_accuracy/content"),
)


@contextmanager
def tracked(
    stage: str, job: Settings, sweep: dict[str, Any] | None
) -> Iterator[Callable[[Result], None]]:
    """Yield a function that logs the result. An exception marks the run as failed."""
    wanted = job.wandb
    if wanted.mode == "disabled":
        yield lambda _: None
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # read by wandb's helper process
    import wandb

    # The console could hold users' text, and the system monitor asks cloud metadata services.
    private = wandb.Settings(
        console="off", disable_git=True, x_disable_meta=True, x_disable_stats=True, silent=True
    )
    name = f"{job.upstream} to {job.downstream}" if job.downstream else stage
    try:
        run = wandb.init(
            mode=wanted.mode,
            project=wanted.project,
            entity=wanted.entity,
            group=wanted.group or (sweep and sweep["name"]) or None,
            job_type=stage,
            name=f"{name} #{sweep['job']}" if sweep else name,
            dir=job.output_dir,
            config={"stage": stage, **job.to_dict()},
            save_code=False,
            settings=private,
        )
    except wandb.Error as error:
        raise UserError(
            f"wandb did not start: {error}\nTry `wandb login`, or wandb.mode=offline."
        ) from None
    exit_code = 1
    try:
        yield partial(_log, run, job, wanted.log_text)
        exit_code = 0
    finally:  # otherwise the sweep's next job would be handed this run
        run.finish(exit_code)


def _log(run: Any, job: Settings, log_text: bool, result: Result) -> None:
    import wandb

    # Of two fine-tunings the later wins: the upstream's belongs to the job that adapted to it.
    curves = {step.split()[0]: epochs for step, epochs in result.get("training", {}).items()}
    for kind, history in curves.items():
        run.define_metric(f"{kind}/*", step_metric=f"{kind}/epoch")
        for epoch in history:
            run.log(flatten({kind: epoch}, "/"))
    scores = {name: result[name] for name in SUMMARY if name in result}
    systems = result.get("systems", {})
    run.summary.update(flatten(scores | systems, "/"))
    if systems:
        rows = [
            [name, *map(flatten(record, "/").get, TABLE_COLUMNS)]
            for name, record in systems.items()
        ]
        run.log({"results": wandb.Table(["system", *TABLE_COLUMNS], rows)})
    if systems and log_text and job.output_dir:
        lines = (job.output_dir / HYPOTHESES).read_text("utf-8").split("\n")[:-1]
        run.log({"hypotheses": wandb.Table(["line", "text"], list(enumerate(lines, 1)))})
