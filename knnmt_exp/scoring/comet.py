"""COMET, run as a program: unbabel-comet's pins keep it out of this environment."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knnmt_exp.errors import UserError
from knnmt_exp.schema import settings
from knnmt_exp.scoring.surface import require_aligned


@settings
class CometSettings:
    enabled: bool = False
    model: str = "Unbabel/wmt22-comet-da"
    command: str = ".venv-comet/bin/comet-score"

    @property
    def checkpoint(self) -> Path | None:
        return Path(self.model) if self.model.endswith(".ckpt") else None


def require_comet(comet: CometSettings) -> None:
    if shutil.which(comet.command) is None:
        raise UserError(
            f"COMET is not installed at {comet.command}. Run `make comet`, or point comet.command= "
            "at a comet-score. With comet.enabled=false the translations can be scored later."
        )
    if comet.checkpoint and not comet.checkpoint.is_file():
        raise UserError(f"comet.model={comet.model} is missing. Name a .ckpt file or a hub model.")


def _program(comet: CometSettings) -> list[str]:
    """Our script, where the command is an environment's own. A wrapper is run as it is."""
    command = Path(shutil.which(comet.command) or comet.command).resolve()
    python = command.with_name("python")
    if command.name == "comet-score" and python.exists():
        return [str(python), "-I", str(Path(__file__).with_name("comet_script.py"))]
    return [comet.command]


def comet_scores(
    comet: CometSettings,
    sources: Sequence[str],
    systems: Sequence[Sequence[str]],
    references: Sequence[str],
    on_gpu: bool = False,
) -> np.ndarray:
    """[systems, sentences] scores from one call, since loading the model is most of its time."""
    require_comet(comet)
    for hypotheses in (sources, *systems):
        require_aligned(hypotheses, references)
    with tempfile.TemporaryDirectory() as name:

        def written(file: str, lines: Sequence[str]) -> str:
            path = Path(name, file)
            path.write_text("".join(" ".join(line.split()) + "\n" for line in lines), "utf-8")
            return str(path)

        files = [written(f"system{i}", hypotheses) for i, hypotheses in enumerate(systems)]
        output = Path(name, "scores.json")
        command = [*_program(comet), "--model", comet.model, "--gpus", str(int(on_gpu)), "--quiet"]
        command += ["-s", written("sources", sources), "-r", written("references", references)]
        command += ["--to_json", str(output), "-t", *files]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode or not output.exists():
            reason = done.stderr.strip().rpartition("\n")[2]
            raise UserError(
                f"COMET could not score with {comet.model}: {reason}\nThe translations are "
                "cached for the next try."
            )
        scored = json.loads(output.read_bytes())
    return np.array([[sentence["COMET"] for sentence in scored[file]] for file in files])
