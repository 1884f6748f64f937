"""Make the wandb dashboard."""

import os
from pathlib import Path
from typing import Any, TypedDict

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import write_text
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import WandbSettings
from knnmt_exp.pipeline.stage import Stage

SWEPT = ("reviser.alpha", "mining.r", "knn.k", "knn.lambda")
SCORES = ("knn/bleu", "revised/bleu")
GAIN = "revised/against_knn/bleu/difference"
CURVES = ("model/train_loss", "model/dev_loss", "reviser/train_loss")


class Made(TypedDict):
    message: str


class Dashboard(Stage[Made]):
    def run(self, cache: Cache) -> Made:
        return {"message": make_dashboard(self.settings.wandb, self.settings.output_dir or Path())}

    def show(self, result: Made) -> str:
        return result["message"]


def workspace(wanted: WandbSettings) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb_workspaces.reports.v2 as panels
    from wandb_workspaces.workspaces import Section, Workspace

    config, summary = panels.Config, panels.SummaryMetric
    grid = [
        panels.ScatterPlot(
            title=name, x=config("upstream"), y=config("downstream"), z=summary(name)
        )
        for name in (GAIN, *SCORES)
    ]
    sweeps = [
        panels.ScatterPlot(
            title=f"{score} against {name}", x=config(name), y=summary(score), running_ymean=True
        )
        for name in SWEPT
        for score in SCORES
    ]
    axes: list[Any] = [
        *map(config, ("upstream", "downstream", *SWEPT)),
        summary("bleu"),
        summary(GAIN),
    ]
    columns = [panels.ParallelCoordinatesPlotColumn(metric=axis) for axis in axes]
    training = [
        panels.LinePlot(title=name, x=f"{name.split('/')[0]}/epoch", y=[name]) for name in CURVES
    ]
    sections: dict[str, list[Any]] = {
        "Upstream by downstream": grid,
        "Sweeps": sweeps,
        "All settings": [panels.ParallelCoordinatesPlot(columns=columns)],
        "Training": training,
    }
    return Workspace(
        name="kNN-MT",
        entity=wanted.entity or "",
        project=wanted.project,
        sections=[Section(name=name, panels=held, is_open=True) for name, held in sections.items()],
    )


def make_dashboard(wanted: WandbSettings, folder: Path) -> str:
    """Publish the dashboard if wandb is online; otherwise only write its specification."""
    if wanted.mode == "online":
        import wandb

        if not wanted.entity:
            raise UserError("Publishing the dashboard needs wandb.entity=YOUR_USER_OR_TEAM.")
        try:
            return f"Published {workspace(wanted).save().url}"
        except wandb.Error as error:
            raise UserError(f"wandb refused the dashboard: {error}\nTry `wandb login`.") from None
    path = folder / "dashboard.json"
    specification = workspace(wanted)._to_model().spec
    write_text(path, specification.model_dump_json(by_alias=True, exclude_none=True, indent=2))
    return f"Saved {path}. To publish it, add wandb.mode=online wandb.entity=YOUR_USER_OR_TEAM."
