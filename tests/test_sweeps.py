"""What a sweep builds, and that launchers and kills do not change its table."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from joblib.externals.loky import get_reusable_executor

from knnmt_exp import pipeline
from knnmt_exp.cli.launching import free_slot, share_of_machine
from knnmt_exp.compute.runtime import RuntimeSettings
from tests import tiny

GRID = ("sweep=grid", "upstream=news,it,law", "downstream=it,law", "reviser.method=paper")


def results(folder):
    paths = sorted(Path(folder).rglob("result.json"), key=lambda path: int(path.parent.name))
    return [json.loads(path.read_text()) for path in paths]


def scores(folder):
    def untimed(systems):
        return {name: record | {"efficiency": None} for name, record in systems.items()}

    return [
        (result["upstream"], result["downstream"], untimed(result.get("systems", {})))
        for result in results(folder)
    ]


def test_a_sweep_builds_only_what_its_axis_touches(cli, builds):
    assert cli("systems=[knn,revised]", "split=dev", "combiner=fixed")[0] == 0
    builds.clear()
    assert cli("sweep=lambda", "knn.lambda=0.3,0.5", "combiner=fixed")[0] == 0
    assert builds == {"hypotheses": 2}  # 0.5 was decoded above
    for sweep in (("sweep=alpha", "reviser.alpha=1,2"), ("-m", "split=dev", "seed=1,2")):
        builds.clear()
        assert cli(*sweep, "combiner=fixed", "systems=[knn,revised]")[0] == 0
        assert builds == {
            "reviser": 1,
            "amount": 1,
            "transformed": 1,
            "index": 1,
            "hypotheses": 1,
            "accuracy": 1,
        }


def test_the_grid_fine_tunes_each_model_once_and_skips_the_diagonal(cli, builds):
    status, listed, _ = cli(*GRID, "dry_run=true")
    assert (status, builds) == (0, {})
    assert len({line for line in listed.splitlines() if line.startswith("build   model")}) == 4
    assert cli(*GRID)[0] == 0
    assert builds["model"] == 4  # it, law, it then law, law then it
    statuses = [result["status"] for result in results("multirun/grid")]
    assert statuses == ["done", "done", "skipped", "done", "done", "skipped"]
    listed = cli(*GRID, "upstream=law", "dry_run=true")[1]
    assert "cached" in listed
    assert "build " not in listed


@pytest.mark.parametrize(
    ("method", "models"), [("contrastive", 0), ("same_token", 0), ("paper", 1), ("released", 1)]
)
def test_only_the_published_revisers_need_a_fine_tuned_model(configure, builds, method, models):
    settings = configure(reviser={"method": method})
    original, revised = pipeline.datastore(settings), pipeline.revise(settings)
    assert builds["model"] == models
    assert (revised.keys != original.keys).any()


CHANGES = [
    ({"seed": 2}, "model"),
    ({"finetune": {"label_smoothing": 0}}, "model"),
    ({"model": {"key_layer": "decoder_output"}}, "keys"),
    ({"model": {"prefix": "a "}}, "tokens"),
    ({"runtime": {"precision": "bf16"}}, "keys"),
    ({"data": {"max_train": 20}}, "tokens"),
    ({"index": {"factory": "Flat"}}, "index"),
    ({"index": {"probes": 3}}, "neighbours"),
    ({"mining": {"k": 2}}, "neighbours"),
    ({"mining": {"r": 100}}, "pairs"),
    ({"reviser": {"lr": 0.1}}, "reviser"),
    ({"knn": {"temperature": 3}}, "accuracy"),
    ({"search": {"length_penalty": 0.6}}, "hypotheses"),
]


def test_a_changed_setting_file_or_model_is_never_served_from_the_cache(
    configure, root, model_folder, tmp_path
):
    def to_build(**changes):
        steps = pipeline.plan("evaluate", configure(**paper, **changes))
        return {name.split()[0] for name, cached in steps if not cached}

    paper = {"system": "revised", "reviser.method": "paper"}
    pipeline.evaluate(configure(**paper))
    for changes, kind in CHANGES:
        assert kind in to_build(**changes), changes
    model = shutil.copytree(model_folder("t5"), tmp_path / "moved")
    moved = {
        "model": {"name": str(model)},
        "data": {"root": str(shutil.copytree(root, tmp_path / "d"))},
    }
    assert to_build(**moved, mining={"r": 30.0}, runtime={"threads": 1}) == set()
    shutil.copy(model_folder("t5", seed=1) / "model.safetensors", model)
    assert "keys" in to_build(**moved)
    tiny.write_pairs(root / "it" / "test", tiny.pairs(6, seed=50))
    assert to_build() == {"tokens", "hypotheses", "coverage"}
    tiny.write_pairs(root / "it" / "train", tiny.pairs(30, seed=51))
    assert {"keys", "model", "transformed"} <= to_build()


def command(arguments, *overrides):
    return [sys.executable, "-m", "knnmt_exp", *arguments(*overrides)]


def test_a_sweep_killed_half_way_gives_the_same_table(cli, arguments, tmp_path):
    sweep = (
        *GRID,
        "upstream=news,it",
        "downstream=law",
        "finetune.epochs=4",
        "finetune.dropout=true",
    )
    assert cli(*sweep, "cache_dir=calm", "output_dir=alone")[0] == 0
    with subprocess.Popen(command(arguments, *sweep), stdout=subprocess.DEVNULL) as process:
        while not (results("multirun") and list(tmp_path.glob("cache/model/*.resume/last.ckpt"))):
            assert process.poll() is None
            time.sleep(0.005)
        os.kill(process.pid, signal.SIGKILL)
    assert len(results("multirun")) == 1
    assert cli(*sweep, "output_dir=again")[0] == 0
    assert scores("again") == scores("alone")


def test_parallel_jobs_share_one_build(cli, tmp_path):
    sweep = ("-m", "stage=evaluate", "knn.lambda=0.3,0.7", "combiner=fixed", "baseline=knn.k=2")
    assert cli(*sweep, "output_dir=serial")[0] == 0
    for launcher, *options in (("joblib", "hydra.launcher.n_jobs=2"), ("submitit_local",)):
        own = (
            f"hydra/launcher={launcher}",
            f"output_dir={launcher}",
            f"cache_dir={launcher}.cache",
        )
        assert cli(*sweep, *own, *options)[0] == 0
        logs = "".join(log.read_text() for log in tmp_path.glob(f"{launcher}/*/knnmt_exp.log"))
        assert logs.count("Building keys (it train") == 1
        assert logs.count("Building hypotheses") == 4
        assert scores(launcher) == scores("serial")
    get_reusable_executor().shutdown()
    threads = results("joblib")[0]["settings"]["runtime"]["threads"]
    assert 1 <= threads <= max(1, os.cpu_count() // 2)


def test_a_finished_job_frees_its_slot_for_the_next(tmp_path):
    with free_slot(tmp_path, 3) as first:
        with free_slot(tmp_path, 3) as second:
            pass
        with free_slot(tmp_path, 3) as third:
            assert (first, second, third) == (0, 1, 1)


def test_slurms_refusal_is_a_message(cli, tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    status, _, err = cli("-m", "hydra/launcher=submitit_slurm")
    assert status == 1
    assert "invalid partition\nCheck the hydra.launcher settings" in err


def test_a_slurm_job_keeps_to_its_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setattr("torch.get_num_threads", lambda: 64)
    with share_of_machine(SimpleNamespace(mode=None), RuntimeSettings()) as runtime:
        assert runtime.threads == 3
