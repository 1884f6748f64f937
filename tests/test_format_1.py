"""What the first release stored, written here by its own code from the repository's history."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from knnmt_exp import pipeline
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.nmt.tokenizer import UNKNOWN
from tests import tiny
from tests.test_store import OLD, content, everything, expected, killed, opened, remove

RELEASE = "f9b1d4e"
HERE = Path(__file__).parent
FIXED = {"combiner": {"name": "fixed"}, "knn": {"lambda": 0.8, "k": 4}}
CORRECTION, ADDED = Pair(OLD[0].source, "ganz anders"), Pair("the dog again", "das hund wieder")
TOO_LONG = Pair("a " * 600 + "a", "zu lang")
CURRENT = [*OLD[1:], CORRECTION, ADDED]
EDITS = [("the oil", "das Öl"), *tiny.pairs(5, seed=20)]
SOURCES = ["the oil", OLD[0].source, ADDED.source, *(s for s, _ in tiny.pairs(4, seed=20)[1:])]


@pytest.fixture(scope="module")
def released(tmp_path_factory, model_folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "code", filter="data")
    tiny.write_domain(folder / "data" / "it", seed=0)
    for number, pairs in enumerate([[CORRECTION], [ADDED, TOO_LONG]]):
        (folder / f"{number}.tsv").write_text("".join(f"{p.source}\t{p.target}\n" for p in pairs))
    values = {
        "model": {"name": str(model_folder("t5"))},
        "data": {"root": str(folder / "data")},
        "downstream": "it",
        "cache_dir": str(folder / "cache"),
        "runtime": {"device": "cpu", "precision": "fp32"},
        "search": {"beam": 2},
        "finetune": {"epochs": 1},
        "reviser": {"hidden": 16, "lr": 0.01, "batch_size": 32},
    }
    subprocess.run(
        [sys.executable, HERE / "released.py", folder],
        input=json.dumps({"settings": values, "fixed": FIXED, "sources": SOURCES, "edits": EDITS}),
        env=os.environ | {"PYTHONPATH": str(folder / "code")},
        text=True,
        check=True,
    )
    assert json.loads((folder / "added" / "memory.json").read_text())["format"] == 1

    def settings(**changes):
        return pipeline.Settings.from_dict(values | changes)

    return folder, settings, json.loads((folder / "seen.json").read_text())


def texts(translator):
    return [line.text for line in translator.translate(SOURCES)]


@pytest.mark.parametrize("name", ["added", "revised"])
def test_an_exported_store_opens_whole_with_no_other_setting(name, released, tmp_path):
    folder, settings, seen = released
    path = shutil.copytree(folder / name, tmp_path / name)
    keys = content_of_keys(path)
    engine = pipeline.engine(settings(store=path, model={}, **FIXED))
    store = engine.memory.store
    assert texts(engine.translator) == seen[name]
    assert everything(store) == expected(engine.model, CURRENT if name == "added" else OLD)
    assert content_of_keys(path) == keys
    assert ("reviser" in store.header.transforms) == (name == "revised")
    if name == "added":
        assert store.matches(TOO_LONG.source) == [TOO_LONG]
        remove(engine.memory, CORRECTION)
        assert engine.translate(OLD[0].source) == OLD[0].target
        assert CORRECTION.target.encode() not in content(path)


def content_of_keys(path):
    return sorted(Datastore(part).keys.tobytes() for part in path.glob("part-*"))


def test_a_read_only_store_is_left_as_it_is(released, tmp_path, builds):
    folder, settings, seen = released
    path = shutil.copytree(folder / "added", tmp_path / "added")
    for file in [path, *path.rglob("*")]:
        file.chmod(0o555 if file.is_dir() else 0o444)
    before = content(path)
    for _ in range(2):
        engine = pipeline.engine(settings(store=path, cache_dir=tmp_path / "cache", **FIXED))
        assert texts(engine.translator) == seen["added"]
    with pytest.raises(UserError, match="added is read-only"):
        engine.accept("the dog", "der hund")
    assert (content(path), builds) == (before, {"converted": 1})


def test_a_dry_run_converts_nothing(released):
    folder, settings, _ = released
    before = content(folder / "added")
    assert "conversion" in pipeline.plan("translate", settings(store=folder / "added"))[0][0]
    assert content(folder / "added") == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_during_the_conversion_loses_nothing(released, tmp_path):
    folder, settings, _ = released
    model, formats = pipeline.translator(settings(system="nmt")).model, []
    while True:
        path = shutil.copytree(folder / "added", tmp_path / str(len(formats)))
        if not killed(lambda: pipeline.engine(settings(store=path)), len(formats)):  # noqa: B023
            break
        formats.append(json.loads((path / "memory.json").read_text())["format"])
        memory = pipeline.engine(settings(store=path)).memory
        assert everything(opened(path).store) == expected(model, CURRENT)
        remove(memory, ADDED)
        assert ADDED.target.encode() not in content(path)
    assert set(formats) == {1, 2}


@pytest.mark.parametrize("name", ["fixed", "kok"])
def test_a_post_editors_file_translates_as_it_did_and_saves_again(name, released, tmp_path):
    folder, settings, seen = released
    wanted = settings(**FIXED | {"combiner": {"name": name}})
    editor, again = pipeline.post_editor(wanted), pipeline.post_editor(wanted)
    editor.load(folder / f"{name}.safetensors")
    editor.save(tmp_path / "memory")
    again.load(tmp_path / "memory")
    assert [pair.target for pair in again.memory.store.pairs()] == [target for _, target in EDITS]
    then = [text.replace("Ö", "").replace(UNKNOWN, "").split() for text in seen[name]]
    assert [text.split() for text in texts(again.translator)] == then
    literal = pipeline.post_editor(settings(**tiny.MEMORY_ALONE))
    literal.load(tmp_path / "memory")
    assert literal.translate("the oil") == "das Öl"


def test_a_fine_tuned_model_is_not_trained_again(released, builds):
    pipeline.evaluate(released[1](system="knn_finetuned"))
    assert builds["keys"] > 0
    assert builds["model"] == 0


def test_a_cached_datastore_and_a_result_still_open(released, tmp_path):
    folder, settings, seen = released
    old, new = Datastore(seen["datastore"]), pipeline.datastore(settings())
    assert old.values.tolist() == new.values.tolist()
    assert old.origin(40) == new.origin(40)
    pipeline.run("report", settings(report={"runs": folder / "runs"}, output_dir=tmp_path))
    bleu = json.loads((folder / "runs" / "first" / "result.json").read_text())["bleu"]
    assert f"{bleu:.2f}" in (tmp_path / "tables" / "first.md").read_text()
