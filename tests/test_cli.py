import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from knnmt_exp import pipeline
from knnmt_exp.artifacts.drafts import draft_path
from knnmt_exp.cli.arguments import quote_text
from knnmt_exp.cli.composing import composed as composed_job
from knnmt_exp.cli.composing import stage_of
from knnmt_exp.cli.effects import require_effects
from knnmt_exp.cli.launching import asked_for
from knnmt_exp.cli.main import CONF
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.stage import stage_names
from knnmt_exp.results import flatten


def composed(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        values = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
    return Settings.from_dict({n: values[n] for n in values if n in Settings.__annotations__})


def test_help_from_a_built_wheel_names_every_stage_without_torch(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CONF.parent, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    assert (tmp_path / "knnmt_exp" / "report" / "page.html").exists()
    asked = [sys.executable, "-X", "importtime", "-m", "knnmt_exp"]
    done = subprocess.run(
        [*asked, "--help"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert all(stage in done.stdout for stage in [*stage_names(), "dashboard"])
    assert " hydra" in done.stderr
    assert " torch" not in done.stderr
    paths = subprocess.check_output(
        [*asked, "--info", "searchpath"], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    assert str(tmp_path / "knnmt_exp" / "conf").encode() in paths


def test_the_command_line_and_python_have_the_same_defaults():
    assert composed() == Settings()


@pytest.mark.parametrize(
    ("upstream", "downstream", "expected"),
    [
        ("news", "it", (8, 0.7, 10, 2.0)),
        ("law", "koran", (8, 0.8, 100, 0.4)),
        ("news", "law", (4, 0.8, 10, 2.0)),
        ("it", "medical", (4, 0.8, 10, 0.4)),
    ],
)
def test_the_paper_preset(upstream, downstream, expected):
    paper = composed(
        "experiment=paper", "data.root=x", f"upstream={upstream}", f"downstream={downstream}"
    )
    assert (paper.knn.k, paper.knn.lambda_, paper.knn.temperature, paper.reviser.alpha) == expected
    assert (
        flatten(paper.to_dict()).items()
        >= {
            "model.name": "facebook/wmt19-de-en",
            "model.key_layer": "decoder_output",
            "data.src": "de",
            "mining.r": 30,
            "reviser.hidden": 8192,
            "reviser.epochs": 100,
            "reviser.lr": 5e-5,
            "index.factory": "IVF4096,PQ64",
        }.items()
    )


def test_an_ablation_overrules_the_setting_that_it_removes(cli):
    def planned(ablation):
        return cli(f"ablation={ablation}", "reviser.alpha=0.4", "mining.r=20", "dry_run=true")[1]

    assert "r=20, alpha=0.4)" in planned("none")
    assert "r=100, alpha=0.4)" in planned("no_filtering")
    assert "r=20, alpha=0)" in planned("no_consistency")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep=lambda knn.lambda=0.3,0.5 combiner=adaptive", "Sweeping knn.lambda would give"),
        ("sweep=alpha reviser.alpha=1,2 ablation=no_consistency", "Sweeping reviser.alpha"),
        ("-m stage=evaluate index.factory=exact index.probes=1,2", "Sweeping index.probes"),
        ("-m stage=evaluate seed=1,2", "nothing in these jobs is trained"),
        ("-m combiner=fixed knn.k=8 tune.use=true", "would overrule knn.k"),
        ("combiner=fixed tune.use=true knn.k=2", "would overrule knn.k"),
        ("combiner=adaptive split=dev", "trained on dev, and would be scored"),
        ("-m sweep=alpha,k", "sweep=alpha, then sweep=k"),
        ("-m combiner=fixed,kmeans combiner.w=2", 'baseline="combiner=NAME"'),
        ("experiment=paper downstream=other", "knn.k=8 knn.lambda="),
        ("baseline=kNN", "should be one of nmt"),
        ("baseline=knn.lamda=1", "Is it knn.lambda?"),
        ("baseline=downstream=law", "other text"),
        ("baseline=bleu.tokenizer=char", "Take bleu out"),
    ],
)
def test_what_would_mislead_is_refused_before_any_work(cli, builds, command, message):
    status, _, err = cli(*command.split())
    assert (status, builds) == (1, {})
    assert message in err
    assert not re.search("Traceback|Error executing|HYDRA_FULL", err)


@pytest.mark.parametrize("blocked", ["outputs", "run/knnmt_exp.log/x"])
def test_a_run_folder_that_cannot_be_written_gives_a_message(cli, tmp_path, blocked):
    """Permissions do not stop root, so something else is in the way."""
    (tmp_path / blocked).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / blocked).touch()
    status, _, err = cli("stage=cache", *([] if blocked == "outputs" else ["output_dir=run"]))
    assert status == 1 and "output_dir=" in err and "Traceback" not in err


def test_a_run_deletes_the_drafts_that_a_killed_run_left_in_its_folder(cli, tmp_path):
    earlier = tmp_path / "outputs" / "2020-01-02_03-04-05.678901"
    earlier.mkdir(parents=True)
    draft_path(earlier / "result.json").touch()
    assert cli("stage=cache")[0] == 0 and not [*earlier.iterdir()]


def test_our_indexes_are_swept_and_faiss_strings_stay_whole():
    swept = quote_text(["-m", "index.factory=exact,auto,IVF4,Flat,lists"])
    assert swept[1] == "index.factory=exact,auto,'IVF4,Flat',lists"


def test_the_model_alone_needs_no_demo_corpus(cli, root):
    (root / "it" / "test.de").rename(root / "it" / "test.th")
    alone = ("data.root=null", "downstream=null", "system=nmt", "model.prefix=a")
    status, out, err = cli("stage=evaluate", *alone, f"data.test={root}/it/test", "data.tgt=th")
    assert status == 0, err
    assert "tok:char" in out
    assert "-> demo" not in out


def test_a_dry_run_writes_no_dashboard(cli):
    assert cli("stage=dashboard", "dry_run=true", "output_dir=out")[0] == 1
    assert not Path("out/dashboard.json").exists()


@pytest.mark.parametrize("sweep", sorted(path.stem for path in CONF.glob("sweep/*.yaml")))
def test_each_axis_of_a_named_sweep_has_an_effect(sweep, arguments, root):
    shutil.copytree(root / "medical", root / "koran")
    own = "downstream:" in (CONF / "sweep" / f"{sweep}.yaml").read_text()
    typed = [each for each in arguments(f"sweep={sweep}") if not (own and "downstream=" in each)]
    with initialize_config_dir(str(CONF), version_base="1.3"):
        launch = composed_job(typed).hydra
        require_effects(launch)
        last = [
            f"{key}={[*each.sweep_string_iterator()][-1]}"
            for key, each in asked_for(launch).items()
            if each.is_sweep_override()
        ]
        job, _ = stage_of(composed_job([*typed, *last]), [*typed, *last])
    assert last
    assert job.is_skipped or "hypotheses" in job.dry_run()


def test_the_default_stage_prints_only_the_table(cli):
    status, out, err = cli()
    assert status == 0
    rows = [line.split()[0] for line in out.splitlines()[5:10]]
    assert rows == ["nmt", "finetuned", "knn", "knn_finetuned", "revised"]
    assert "Building" in err
    assert "Building" not in out
    assert len(list(Path("outputs").glob("*/hypotheses.txt"))) == 1


@pytest.mark.parametrize("stage", ["datastore", "finetune", "mine", "train_reviser", "revise"])
def test_each_stage_says_where_its_artefact_is(cli, stage):
    status, out, _ = cli(f"stage={stage}")
    assert status == 0
    assert Path(out.rpartition(": ")[2].strip(), "manifest.json").exists()


def test_tune_prints_its_choice_as_overrides(cli):
    status, out, _ = cli("stage=tune", "tune.decodes=2")
    assert status == 0
    assert cli("stage=evaluate", *out.split("Best on dev: ")[1].splitlines()[0].split())[0] == 0


def test_the_cache_is_listed_and_pruned(cli):
    cli("stage=datastore")
    assert "keys" in cli("stage=cache")[1]
    assert "0 artefact(s)" in cli("stage=prune")[1]
    assert "3 artefact(s)" in cli("stage=prune", "prune.days=0")[1]
    assert "0 artefact(s)" in cli("stage=cache")[1]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stage=evalute", "'evaluate'"),
        ("system=kNN", "'knn_finetuned'"),
        ("knn.lambda=1.5", "knn.lambda=1.5: should be less than or equal to 1"),
        ("knn.temperature=0", "should be greater than 0, or should be 'auto'"),
        ("knn.k=1000", "256"),
        ("knn.lamda=1", "Is it knn.lambda?"),
        ("downstream=lwa", "it, law, medical"),
        ("upstream=lwa", "Set upstream="),
        ("data.root=???", "data.root="),
        ("data.tgt=fr", "test.fr is missing"),
        ("data.encoding=klingon", "unknown encoding"),
        ("model.name=./no/such/folder", "is not a folder"),
        ("runtime.device=cuda:63", "runtime.device=auto"),
        ("cache_dir=data/it/test.de", "test.de"),
        ("output_dir=data/it/test.de", "is a file"),
    ],
)
def test_a_mistake_gets_a_short_message(cli, override, message):
    status, out, err = cli(override)
    assert (status, out) == (1, "")
    assert message in err
    assert not re.search("Traceback|Error executing|HYDRA_FULL", err)


@pytest.mark.parametrize("flags", [(), ("-m",)])
def test_awkward_paths_and_a_faiss_string_work_as_typed(cli, root, flags):
    moved = root.rename(root.with_name("Übersetzungen, v=2"))
    (moved / "it").rename(moved / "bücher")
    for file in moved.glob("bücher/*.de"):
        file.rename(file.with_suffix(".no"))
    awkward = (f"data.root={moved}", "downstream=bücher", "output_dir=Ä, b=c", "cache_dir=ö ,=")
    status, _, err = cli(
        *flags,
        "stage=evaluate",
        *awkward,
        "data.tgt=no",
        "model.prefix=no: ",
        "index.factory=IVF4,Flat",
    )
    assert status == 0, err
    (result,) = Path("Ä, b=c").rglob("result.json")
    settings = json.loads(result.read_text())["settings"]
    assert (settings["data"]["tgt"], settings["index"]["factory"]) == ("no", "IVF4,Flat")


def test_a_tilde_is_the_home_folder(cli, root, monkeypatch):
    monkeypatch.setenv("HOME", str(root.parent))
    assert cli("stage=datastore", "data.root=~/data", "export=~/mine")[0] == 0
    assert (root.parent / "mine" / "memory.json").exists()


@pytest.mark.parametrize(
    ("stage", "changes", "message"),
    [
        ("evalute", {}, "'evaluate'"),
        ("evaluate", {"systems": ["nmt"]}, "would ignore systems.*compare"),
        ("evaluate", {"input": "in.txt"}, "would ignore input.*translate"),
        ("online", {"data": {"general": "talks"}}, "would ignore data.general"),
        ("add", {"output": "out.txt"}, "would ignore output"),
        ("cache", {"store": "ours"}, "would ignore store"),
    ],
)
def test_a_stage_refuses_what_it_would_ignore_from_python_too(stage, changes, message, configure):
    with pytest.raises(UserError, match=message):
        pipeline.run(stage, configure(**changes))


def test_a_named_sweep_can_run_another_stage(cli):
    assert cli("sweep=k", "knn.k=4", "stage=evaluate", "dry_run=true")[0] == 0


def test_an_unquoted_no_in_yaml_shows_the_spelling_that_works():
    with pytest.raises(UserError, match='in quotes, as in "no"'):
        Settings.from_dict(OmegaConf.to_container(OmegaConf.create("data: {tgt: no}")))
