"""Reads real offline runs back."""

import csv
import json
import re
import subprocess
from pathlib import Path
from unittest.mock import Mock, patch

from wandb.cli import leet

from knnmt_exp.cli import tracking
from knnmt_exp.cli.stages import dashboard
from knnmt_exp.report.page import write_report
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.results import flatten


def inspect(file, *options):
    """`wandb leet inspect`, without the seconds that it takes to start Python."""
    with patch.object(leet, "_run_core") as core:
        leet.launch_inspect(str(file), summary="--summary" in options, json_output=True)
    return subprocess.check_output(core.call_args.args[0], text=True)


def runs(folder):
    return sorted(Path(folder).glob("**/offline-run-*/*.wandb"))


def test_failed_and_invalid_jobs_are_marked_in_wandb_and_in_the_report(cli, root):
    (root / "law" / "test.de").write_text("eins\n")  # its sides now differ in length
    sweep = ("-m", "stage=evaluate", "downstream=law,it", "knn.k=999,4", "sweep_name=pairs")
    status, _, err = cli(*sweep, "combiner=fixed", "wandb.mode=offline")
    assert status == 1
    assert not re.search("Traceback|Error executing|HYDRA_FULL", err)
    found = [json.loads(inspect(file, "--summary")) for file in runs("multirun")]
    points = [(r["config"]["downstream"], r["config"]["knn"]["k"], r["exit_code"]) for r in found]
    assert points == [("law", 999, 1), ("law", 4, 1), ("it", 999, 1), ("it", 4, 0)]
    assert '"pairs"' in inspect(runs("multirun")[0])
    page = write_report(ReportSettings(), Path()).read_text()
    rows = csv.DictReader(Path("tables/pairs.csv").read_text().splitlines())
    assert [row["status"] for row in rows] == ["failed", "failed", "failed", "done"]
    assert "knn.k=999: should be less" in page


def test_a_run_holds_what_the_dashboard_shows_and_no_text(cli):
    assert cli("wandb.mode=offline", "output_dir=run", "finetune.epochs=2")[0] == 0
    result, (file,) = json.loads(Path("run/result.json").read_text()), runs("run")
    run = json.loads(inspect(file, "--summary"))
    assert run["summary"]["revised/chrf"] == result["systems"]["revised"]["chrf"]
    assert {*dashboard.SCORES, dashboard.GAIN, "results"} <= set(run["summary"])
    assert run["summary"]["knn/efficiency/keys"] == result["systems"]["knn"]["efficiency"]["keys"]
    assert run["summary"]["resolved/model/commit"] == result["resolved"]["model"]["commit"]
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


def test_any_stages_figures_reach_the_summary_and_its_text_does_not(tmp_path):
    run, counted = Mock(), {"faults": {"knn": {"number": 2}}, "flagged": ["a line"], "output": "x"}
    tracking._log(run, tmp_path, False, {"status": "done", **counted})
    run.summary.update.assert_called_once_with({"status": "done", "faults/knn/number": 2})


def test_the_dashboard_is_built_offline(cli):
    assert cli("stage=dashboard", "output_dir=out")[0] == 0
    sections = json.loads(Path("out/dashboard.json").read_text())["section"]["panelBankConfig"][
        "sections"
    ]
    kinds = [[panel["viewType"] for panel in section["panels"]] for section in sections]
    assert kinds[:3] == [["Scatter Plot"] * 3, ["Scatter Plot"] * 8, ["Parallel Coordinates Plot"]]
