import json
import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest

from knnmt_exp import pipeline
from knnmt_exp.errors import UserError
from knnmt_exp.scoring.comet import CometSettings, comet_scores

HERE = Path(__file__).parent
ENVIRONMENT = HERE.parent / ".venv-comet" / "bin"


def test_a_missing_comet_fails_before_decoding(cli, builds):
    status, _, err = cli("comet.enabled=true")
    assert (status, builds) == (1, {})
    assert "make comet" in err


def test_a_missing_checkpoint_is_not_taken_for_a_hub_name(configure, builds):
    with pytest.raises(UserError, match=r"gone\.ckpt is missing"):
        pipeline.compare(
            configure(comet={"enabled": True, "command": "true", "model": "gone.ckpt"})
        )
    assert not builds


def test_comet_is_never_given_lists_of_different_lengths():
    with pytest.raises(UserError, match="3 translations and 2 references"):
        comet_scores(CometSettings(command="true"), ["a", "b"], [["a", "b", "c"]], ["a", "b"])


def test_a_failing_comet_is_a_user_error():
    with pytest.raises(UserError, match="COMET could not score"):
        comet_scores(CometSettings(command="false"), ["a"], [["a"]], ["a"])


STAND_IN = """
from types import SimpleNamespace
def download_model(name):
    return f"{name}.ckpt"
def load_from_checkpoint(path):
    assert path == "Unbabel/wmt22-comet-da.ckpt"
    def predict(samples, **options):
        return SimpleNamespace(scores=[float(s["src"] + s["mt"] + s["ref"]) for s in samples])
    return SimpleNamespace(predict=predict)
"""


def test_comets_own_parser_is_never_run(tmp_path):
    venv.create(tmp_path, symlinks=True)
    (next(tmp_path.glob("lib/*/site-packages")) / "comet.py").write_text(STAND_IN)
    command = tmp_path / "bin" / "comet-score"
    command.write_text("#!/bin/sh\nexit 1\n")
    command.chmod(0o755)
    found = comet_scores(CometSettings(command=str(command)), "12", ["34", "56"], "78")
    assert found.tolist() == [[137, 248], [157, 268]]


@pytest.mark.comet
def test_saved_outputs_are_scored_later_by_the_real_package(configure, root, tmp_path, builds):
    systems = {"systems": ["nmt", "knn"], "output_dir": str(tmp_path)}
    pipeline.compare(configure(**systems))
    sources, references = (
        (root / f"it/test.{side}").read_text().splitlines() for side in ("en", "de")
    )
    samples = [
        {"src": source, "mt": output, "ref": reference}
        for system in ("nmt", "knn")
        for source, output, reference in zip(
            sources,
            (tmp_path / f"hypotheses.{system}.txt").read_text().splitlines(),
            references,
            strict=True,
        )
    ]
    script = [ENVIRONMENT / "python", HERE / "tiny_comet.py", tmp_path / "comet"]
    printed = subprocess.check_output(script, input=json.dumps(samples), text=True)
    nmt, knn = np.reshape(json.loads(printed.splitlines()[-1]), (2, -1)).mean(1)

    builds.clear()
    checkpoint = str(tmp_path / "comet" / "checkpoints" / "model.ckpt")
    comet = {"enabled": True, "model": checkpoint, "command": str(ENVIRONMENT / "comet-score")}
    result = pipeline.compare(configure(**systems, comet=comet))
    assert builds == {"comet": 1}
    assert result["signatures"]["comet"] == checkpoint
    assert abs(nmt - knn) > 2e-3
    assert result["comet"] == pytest.approx(knn, abs=5e-4)
    against = result["systems"]["nmt"]["against_knn"]["comet"]
    assert against["difference"] == pytest.approx(nmt - knn, abs=5e-4)
    assert 0 < against["p_value"] <= 1
