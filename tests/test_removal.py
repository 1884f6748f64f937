"""stage=remove: the copies that it erases or names, kills, and a full disk."""

import errno
import json
import os
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

from knnmt_exp import pipeline
from knnmt_exp.formats.pair import Segment
from knnmt_exp.memory import texts
from knnmt_exp.memory.copies import RemovedText
from tests.memories import saved
from tests.test_store import OLD, content, killed, opened

SECRET = max(OLD, key=lambda pair: len(pair.source))


@pytest.fixture
def store(configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "st")))
    saved(tmp_path / "gone.txt", f"{SECRET.source}\n")
    return tmp_path / "st"


def holders(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file for file in files if any(s.encode() in file.read_bytes() for s in SECRET[:2])}


def test_notes_are_erased_and_every_other_copy_is_named(store, cli, configure, tmp_path):
    engine = pipeline.engine(configure(store=str(store)))
    segment = Segment(SECRET.source + " a")
    note = engine.note(segment, engine.translate([SECRET.source])[0]._replace(origin="model"))
    run = tmp_path / "outputs" / "earlier"
    run.mkdir(parents=True)
    notes = saved(run / "provenance.txt", f"title: {note}\nbody: Exact match, 100%.\n")
    result = saved(run / "result.json", json.dumps({"flagged": [f"Check:\n{SECRET.target}"]}))
    saved(run / "knnmt_exp.log", "Nothing of interest.\n")
    assert holders(run) == {notes, result}
    status, _, err = cli("stage=remove", "store=st", "input=gone.txt")
    assert status == 0 and holders(tmp_path / "outputs") == {result}
    assert notes.read_text().endswith("removed.\nbody: Exact match, 100%.\n")
    named = [line for line in err.splitlines() if "Not erased" in line]
    assert len(named) == 2 and "earlier/result.json" in named[0] and "prune.days=0" in named[1]
    assert cli("stage=prune", "prune.days=0")[0] == 0
    assert not holders(tmp_path / "cache") and not holders(store)


@pytest.mark.parametrize(
    ("system", "words"), [("knn_finetuned", "fine-tuned weights"), ("revised", "revised keys")]
)
def test_what_was_trained_on_a_removed_pair_is_named(system, words, configure, tmp_path):
    pipeline.datastore(configure(system=system, export=str(tmp_path / "st")))
    gone = saved(tmp_path / "gone.txt", f"{SECRET.target}\n")
    result = pipeline.run("remove", configure(store=str(tmp_path / "st"), input=str(gone)))
    assert words in result["copies"][-1]


def test_text_is_recognised_when_it_is_cut_short_or_spaced_otherwise():
    long = " ".join(f"word{n}" for n in range(100))
    removed = RemovedText(["Mr  Jones\nis ill.", long, "机密" * 200, "OK"])
    for quoted in ("Mr Jones is ill.", long[:300] + "…", "机密" * 150 + "…"):
        assert removed.is_quoted_in(f"a: Nearest stored pair, 80%: “{quoted}” → “b”")
    assert removed.occurs_in(json.dumps(["Mr Jones\nis ill."]))
    assert not removed.occurs_in("Mr Jones is well. OKAY")
    assert not removed.is_quoted_in("“Press OK”")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_removal_that_is_run_again_finishes_and_says_so(store, configure, tmp_path):
    def removal(copy):
        wanted = {"input": str(tmp_path / "gone.txt"), "output_dir": f"{copy}-runs/one"}
        return pipeline.run("remove", configure(store=str(copy), **wanted))

    for moment in range(20):
        copy = shutil.copytree(store, tmp_path / f"copy{moment}")
        if not killed(lambda copy=copy: removal(copy), moment):
            break
        result = removal(copy)
        assert result["pairs"] == {"removed": 1, "stored": len(OLD) - 1} and result["copies"]
        assert not holders(copy) and not [*tmp_path.rglob("*.tmp-*")]
    assert 4 < moment < 19


def test_a_disk_that_fills_up_gives_a_message_and_the_next_run_finishes(store, cli, monkeypatch):
    connect, before = texts._connect, resource.getrlimit(resource.RLIMIT_FSIZE)

    class Full(sqlite3.Connection):
        def executemany(self, *arguments):
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
            try:
                return super().executemany(*arguments)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, before)

    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    monkeypatch.setattr(texts, "_connect", lambda path: sqlite3.connect(path, factory=Full))
    status, _, err = cli("stage=remove", "store=st", "input=gone.txt")
    assert status == 1 and "pairs.sqlite" in err and "run again" in err
    monkeypatch.setattr(texts, "_connect", connect)
    assert opened(store).store.matches(SECRET.source) == []
    status, out, err = cli("stage=remove", "store=st", "input=gone.txt")
    assert (status, out) == (0, "st: 1 removed, 29 stored\n") and "interrupted" in err
    assert not holders(store)


def test_a_removal_needs_no_room_for_a_second_copy(store, configure, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("knnmt_exp.memory.exported.write_datastore", no_room)
    lines = "".join(f"{pair.source}\n" for pair in [SECRET, *OLD[:20]])
    most = saved(tmp_path / "most.txt", lines)
    assert pipeline.run("remove", configure(store=str(store), input=str(most)))["status"] == "done"
    assert SECRET.source.encode() not in content(store)
