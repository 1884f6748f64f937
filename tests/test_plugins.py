"""Users' own methods, and the manual's examples of them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from knnmt_exp import pipeline
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.combiners.learned import Learned
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline import stages
from knnmt_exp.transforms.base import Change, Transform
from tests import tiny
from tests.test_report import table_rows
from tests.test_wandb import inspect, runs

ROOT = Path(__file__).parent.parent
OWN = ("--config-dir=conf", "combiner=example")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The user's folder, which `python -m` puts on the path."""
    shutil.copytree(ROOT / "examples" / "own_combiner", tmp_path, dirs_exist_ok=True)
    manual = (ROOT / "docs" / "plugins.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\S+\.(?:py|yaml))\n(.*?)```", manual, re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_the_example_is_tested_against_tuned_knn_mt_and_reaches_the_report_and_wandb(folder, cli):
    assert len((folder / "example.py").read_text().splitlines()) <= 30
    tuned = ("systems=[nmt,knn]", "tune.use=true", "tune.decodes=2", "wandb.mode=offline")
    swept = ("combiner.power=0,4", "baseline=combiner=fixed", "sweep_name=mine")
    status, out, err = cli("-m", *OWN, *tuned, *swept)
    assert status == 0, err
    assert "baseline: knn combiner=fixed" in out
    results = [json.loads(file.read_text()) for file in sorted(folder.rglob("result.json"))]
    assert results[0]["chrf"] != results[1]["chrf"]
    assert "p_value" in results[0]["systems"]["nmt"]["against_knn"]["bleu"]
    config = json.loads(inspect(runs(folder)[1], "--summary"))["config"]
    assert config["combiner"] == {"_target_": "example.Example", "name": "example", "power": 4}
    assert cli("stage=report", "output_dir=report")[0] == 0
    assert [row[:3] for row in table_rows(Path("report/tables/mine.md"))] == [
        ["NMT", "–", "–"],
        ["kNN-MT", "0", "example"],
        ["kNN-MT", "–", "fixed"],
        ["kNN-MT", "4", "example"],
    ]
    latex = Path("report/tables/mine-summary.tex").read_text()
    assert all(
        text in latex for text in ("tokens/s", "worse than kNN-MT, combiner=fixed", "tune.use=true")
    )
    assert Path("report/figures/mine-speed.pdf").exists()


def test_an_edit_is_never_served_from_the_cache(folder, cli, arguments, builds):
    def translations():
        sys.modules.pop("example", None)
        sys.modules.pop("constants", None)
        assert cli(*OWN, "stage=evaluate", "output_dir=out")[0] == 0
        return Path("out/hypotheses.txt").read_text()

    code = (folder / "example.py").read_text().replace("* weights\n", "* weights * SHARE\n")
    (folder / "example.py").write_text(f"from constants import SHARE\n{code}")
    (folder / "constants.py").write_text("SHARE = 1")
    first = translations()
    assert (translations(), builds["hypotheses"]) == (first, 1)
    (folder / "constants.py").write_text("SHARE = 0")
    assert translations() != first
    (folder / "example.py").write_text(code.replace("SHARE", "1"))
    command = [
        sys.executable,
        "-m",
        "knnmt_exp",
        *arguments(*OWN, "stage=evaluate", "output_dir=o"),
    ]
    assert "Building hypotheses" in subprocess.run(command, capture_output=True, text=True).stderr
    assert Path("o/hypotheses.txt").read_text() == first


def test_the_manuals_retriever_and_transforms_run(folder, cli):
    def translations(*overrides):
        status, _, err = cli("--config-dir=conf", "stage=evaluate", "output_dir=out", *overrides)
        assert status == 0, err
        return Path("out/hypotheses.txt").read_text()

    model_alone, plain = translations("system=nmt"), translations("combiner=fixed")
    assert translations("combiner=fixed", "retriever=near", "retriever.radius=1e9") == plain
    assert translations("combiner=fixed", "retriever=near", "retriever.radius=-1") == model_alone
    assert (
        translations("combiner=fixed", "compression=surprising", "compression.below=0.01") != plain
    )
    smaller = ("--config-dir=conf", "compression=surprising", "compression.below=0.01")
    assert cli(*smaller, "stage=datastore", "export=ours")[0] == 0
    (part,) = folder.glob("ours/part-*")
    assert 0 < np.exp(np.load(part / "confidence.npy")).max() < 0.01
    tiny.write_pairs(folder / "fix", [("a day", "ein tag")])
    assert cli("stage=add", "store=ours", "input=fix.en")[1] == "ours: 1 added, 31 stored\n"


class Doubled(Transform):
    needs = ("store", "model")

    def apply(self, entries, store, model):
        assert (len(store), model.width) == entries.keys.shape
        return Change(columns={"keys": 2 * entries.keys, "weight": np.full(len(entries), 3.0)})


def test_a_reviser_of_ones_own_makes_the_revised_system(configure):
    settings = configure(reviser={"_target_": f"{__name__}.Doubled"})
    revised = pipeline.revise(settings)
    assert (revised.keys == 2 * pipeline.datastore(settings).keys).all()
    assert (revised.header.transforms, revised.columns["weight"][0]) == ({"reviser": "doubled"}, 3)


class Bias(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.own_weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, features):
        return self.own_weight.sigmoid() * (-features["distances"]).softmax(1)


class OneWeight(Learned):
    def network(self, knn, width):
        return Bias()


def test_a_third_learned_combiner_trains_its_own_network(configure):
    settings = configure(combiner={"_target_": f"{__name__}.OneWeight", "epochs": 2})
    weights = pipeline.translator(settings).retrieval.combiner._trained.state_dict()
    assert list(weights) == ["own_weight"]
    assert weights["own_weight"] != 0


class Misshapen(Fixed):
    def shares(self, evidence):
        return super().shares(evidence).sum(1)


@pytest.mark.parametrize(
    ("combiner", "message"),
    [
        ({"_target_": "nowhere.Mine"}, "cannot import nowhere.Mine"),
        ({"_target_": "pathlib.Path"}, "should be a subclass"),
        ({"_target_": "knnmt_exp.combiners.base.Combiner"}, "should define shares"),
        ({"name": "fixd"}, "fixed, gated"),
        ({"name": "kmeans", "w": 0}, "combiner.w=0"),
        ({"_target_": f"{__name__}.Misshapen"}, "shares of shape"),
    ],
)
def test_a_mistake_in_a_method_is_named(combiner, message, configure):
    with pytest.raises(UserError, match=message):
        pipeline.evaluate(configure(combiner=combiner))


def test_a_stage_is_one_file(cli, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "development.md").read_text()
    (tmp_path / "count.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    monkeypatch.setattr(stages, "__path__", [*stages.__path__, str(tmp_path)])
    assert cli("stage=count")[:2] == (0, "30 pairs\n")
    assert "would ignore export" in cli("stage=count", "export=x")[2]
