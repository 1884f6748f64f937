"""Reads real offline runs back."""

import json
import subprocess
import sys
from pathlib import Path

from knnmt_exp.cli.stages import dashboard
from knnmt_exp.results import flatten


def inspect(file, *options):
    wandb = [sys.executable, "-m", "wandb", "leet", "inspect", *options, "--json", file]
    return subprocess.check_output(wandb, text=True)


def runs(folder):
    return sorted(Path(folder).glob("**/offline-run-*/*.wandb"))


def test_a_sweep_with_a_failing_job_leaves_four_runs_with_one_failed(cli, root):
    # Both domains work on dev; on test, law's sides differ in length.
    (root / "law" / "test.de").write_text("eins\n")
    sweep = ("-m", "stage=evaluate", "downstream=law,it", "split=test,dev", "sweep_name=pairs")
    status, _, err = cli(*sweep, "wandb.mode=offline")
    assert status == 1
    assert "Traceback" not in err
    assert len(list(Path("multirun").rglob("result.json"))) == 3
    found = [json.loads(inspect(file, "--summary")) for file in runs("multirun")]
    points = [
        (run["config"]["downstream"], run["config"]["split"], run["exit_code"]) for run in found
    ]
    assert points == [("law", "test", 1), ("law", "dev", 0), ("it", "test", 0), ("it", "dev", 0)]
    assert '"pairs"' in inspect(runs("multirun")[0])


def test_a_run_holds_what_the_dashboard_shows_and_no_text(cli):
    assert cli("wandb.mode=offline", "output_dir=run", "finetune.epochs=2")[0] == 0
    result, (file,) = json.loads(Path("run/result.json").read_text()), runs("run")
    run = json.loads(inspect(file, "--summary"))
    assert run["summary"]["revised/chrf"] == result["systems"]["revised"]["chrf"]
    assert {*dashboard.SCORES, dashboard.GAIN, "results"} <= set(run["summary"])
    assert set(dashboard.SWEPT) <= set(flatten(run["config"]))
    records = inspect(file)
    assert all(curve in records for curve in dashboard.CURVES)
    sentence = max(Path("run/hypotheses.txt").read_text().splitlines(), key=len).encode()

    def leaks(folder):
        files = filter(Path.is_file, Path(folder, "wandb").rglob("*"))
        return any(sentence in file.read_bytes() for file in files)

    assert not leaks("run")
    assert (
        cli("wandb.mode=offline", "output_dir=asked", "finetune.epochs=2", "wandb.log_text=true")[0]
        == 0
    )
    assert leaks("asked")


def test_the_dashboard_is_built_offline(cli):
    assert cli("stage=dashboard", "output_dir=out")[0] == 0
    sections = json.loads(Path("out/dashboard.json").read_text())["section"]["panelBankConfig"][
        "sections"
    ]
    kinds = [[panel["viewType"] for panel in section["panels"]] for section in sections]
    assert kinds[:3] == [["Scatter Plot"] * 3, ["Scatter Plot"] * 8, ["Parallel Coordinates Plot"]]
