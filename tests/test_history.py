"""Which of several translations counts, whenever and however they reach a store."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import permutations
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory import exported, history
from knnmt_exp.memory import memory as growing
from knnmt_exp.memory.datastore import write_datastore
from knnmt_exp.memory.entries import Header
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.store import Store
from knnmt_exp.memory.texts import Edited
from tests import memories
from tests.memories import saved
from tests.stores import HEADER, content_of
from tests.test_store import OLD, opened

SOURCE = "the dog"


def encode(pairs, edition=0):
    """One row for each pair, all with the same key."""
    content = content_of(torch.zeros(len(pairs), 4))
    header = Header(HEADER.key_space, scale=1.0)
    return replace(content, header=header, pairs=[Edited(pair, edition) for pair in pairs])


def built(pairs):
    entries = encode(list(pairs)).in_ram()
    return Memory(Store.of(entries, ExactIndex(entries.keys, CPU), CPU), CPU)


def on_disk(folder, pairs):
    (folder / "cached").mkdir()
    entries = write_datastore(folder / "cached", encode(pairs))
    exported.PLAN.write(entries.path, entries)
    exported.export(folder / "store", entries.header, entries, entries.path, None)
    return opened(folder / "store")


def dated(target, date="", context=""):
    return Pair(SOURCE, target, context, date=date)


def targets(memory, source=SOURCE):
    return [pair.target for pair in memory.store.matches(source)]


def retrieved(store):
    neighbours = store.search(torch.zeros(1, 4), len(store) + 1)
    return [store.origin(row)[0] for row in neighbours.ids[neighbours.valid].tolist()]


def hour(number):
    """In a zone that makes the order of the texts differ from that of the times."""
    moment = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    return moment.astimezone(timezone(timedelta(hours=number * 7 % 23 - 11)))


WORDINGS = st.tuples(st.sampled_from("ab"), st.sampled_from("wxyz"))
HOURS = st.integers(0, 90)  # the store is built at hour 50, and changed every other hour


def files(hours):
    return st.dictionaries(WORDINGS, hours, min_size=1, max_size=3)


@settings(max_examples=25)
@given(
    files(st.integers(0, 50)) | files(st.none()),
    st.lists(
        st.tuples(st.just("import"), files(HOURS) | files(st.none()))
        | st.tuples(st.sampled_from(["correct", "remove"]), files(st.none()))
        | st.tuples(st.just("repeat"), st.integers(0, 8)),
        min_size=4,
        max_size=9,
    ),
)
def test_any_imports_corrections_and_removals_leave_what_a_plain_list_would(
    tmp_path_factory, first, changes
):
    def pairs_of(file):
        dates = ("" if at is None else hour(at).isoformat() for at in file.values())
        return [Pair(*wording, date=date) for wording, date in zip(file, dates, strict=True)]

    memory, imports = on_disk(tmp_path_factory.mktemp("model"), pairs_of(first)), [first]
    # Each entry is (hour made, step, hour stated, line, source, target).
    listed = [(-1 if at is None else at, 0, 0, n, *w) for n, (w, at) in enumerate(first.items())]
    for step, (change, file) in enumerate(changes, 1):
        now = 50 + 2 * step
        if change == "repeat":
            change, file = "import", imports[file % len(imports)]
        if change == "remove":
            memory.remove(
                lambda store, file=file: (
                    stored for s in "ab" for stored in store.like(s) if stored.pair[:2] in file
                )
            )
            listed = [entry for entry in listed if entry[4:] not in file]
        else:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(growing, "_now", lambda now=now: hour(now))
                memory.add(pairs_of(file), encode, as_corrections=change == "correct")
            imports += [file] if change == "import" else []
            known = [entry[4:] for entry in listed] if change == "import" else []
            last_line = {source: (source, target) for source, target in file}
            for line, (wording, at) in enumerate(file.items()):
                if wording not in known and (at is not None or wording in last_line.values()):
                    made = now if at is None else min(at, now)
                    listed.append((made, step, at or 0, line, *wording))

        current = []
        for source in "ab":
            rivals = sorted(entry for entry in listed if entry[4] == source)
            while rivals:  # the newest, and whatever was built with it and is not yet superseded
                current.insert(0, rivals.pop())
                if current[0][1] or (rivals and rivals[-1][1]):
                    break
            assert targets(memory, source) == [e[5] for e in current if e[4] == source]
        assert sorted(p[:2] for p in retrieved(memory.store)) == sorted(e[4:] for e in current)
    reopened = opened(memory.path)
    rebuilt = built(reopened.store.pairs()) if listed else reopened
    for source in "ab":
        assert targets(reopened, source) == targets(rebuilt, source) == targets(memory, source)


def test_the_latest_time_wins_in_any_zone_and_any_order():
    rivals = [
        dated("first", "2020-03-01T09:00:00+09:00"),
        dated("second", "2020-03-01 01:00"),
        dated("third", "20200301T020000Z"),
        dated("last", "2020-02-29T22:00:00-05:00"),
    ]
    for order in list(permutations(rivals))[::3]:
        at_once, one_by_one = built([Pair("a", "b")]), built(order[:1])
        at_once.add(order, encode)
        for pair in order[1:]:
            one_by_one.add([pair], encode)
        assert targets(at_once) == targets(one_by_one) == ["last"]
        assert targets(built(order)) == ["first", "second", "third", "last"]


@pytest.mark.parametrize("future", ["2999-01-01", "9999-12-31T23:59:59-12:00"])
def test_a_date_in_the_future_beats_nothing_that_comes_later(future):
    memory = built([dated("built", future)])
    memory.add([dated("corrected")], encode, as_corrections=True)
    assert targets(memory) == ["corrected"]
    memory.add([dated("imported", future)], encode)
    memory.add([dated("undated")], encode)
    assert targets(memory) == ["undated"]


@pytest.mark.parametrize("date", ["yesterday", "2015-13-45", "0000-00-00", "31.12.2015"])
def test_an_unreadable_date_is_named_and_does_not_beat_a_correction(date, caplog):
    memory = built([dated("built")])
    memory.add([dated("imported", date)], encode)
    assert targets(memory) == ["imported"] and "not ISO 8601" in caplog.text
    memory.add([dated("corrected")], encode, as_corrections=True)
    memory.add([dated("imported later", date)], encode)
    assert targets(memory) == ["corrected"]


def test_confirming_a_wording_protects_it_and_a_clock_may_go_back(monkeypatch):
    memory = built([dated("right", "2010-01-01")])
    memory.add([dated("right")], encode, as_corrections=True)
    memory.add([dated("wrong", "2015-01-01")], encode)
    assert targets(memory) == ["right"]
    monkeypatch.setattr(growing, "_now", lambda: hour(0))
    memory.add([dated("better")], encode, as_corrections=True)
    assert targets(memory) == ["better"]


def test_an_import_without_contexts_brings_back_no_wording_that_had_one():
    memory = built([dated("old", context="menu")])
    memory.add([dated("new")], encode, as_corrections=True)
    assert (memory.add([dated("old")], encode), targets(memory)) == (0, ["new"])
    memory.add([dated("in a menu", context="menu"), dated("elsewhere")], encode)
    assert targets(memory) == ["in a menu", "elsewhere"]


def test_many_superseded_rows_do_not_crowd_out_the_current_one():
    memory = built([Pair("a", "b")])
    memory.add([dated(f"wording {n}", hour(n).isoformat()) for n in range(200)], encode)
    neighbours = memory.store.search(torch.zeros(1, 4), 2)
    pairs = [memory.store.origin(row)[0] for row in neighbours.ids[neighbours.valid].tolist()]
    assert sorted(pair.target for pair in pairs) == ["b", "wording 199"]


def test_one_source_under_many_contexts_takes_linear_work(configure, tmp_path, monkeypatch):
    """Counts the comparisons of text, which a slow machine does not change."""
    calls, slot_of = [], history.Slot.of
    monkeypatch.setattr(history.Slot, "of", lambda pair: calls.append(0) or slot_of(pair))
    memory, count = on_disk(tmp_path, [Pair("a", "b")]), 2_000
    pairs = [Pair("Cancel", "Abbrechen", f"dialog {n}") for n in range(count)]
    started = time.process_time()
    assert [memory.add(pairs, encode), memory.add(pairs, encode)] == [count, 0]
    units = "".join(f'msgctxt "{p.context}"\nmsgid "Cancel"\nmsgstr "Abbrechen"\n\n' for p in pairs)
    job = configure(store=str(memory.path), input=str(saved(tmp_path / "de.po", units)))
    assert pipeline.run("remove", job)["pairs"] == {"removed": count, "stored": 1}
    assert len(calls) < 20 * count and time.process_time() - started < 10


def test_a_weekly_import_never_undoes_a_correction(cli, tmp_path):
    unit = memories.tmx_unit(en=SOURCE, de="die fahrkarte")
    unit = unit.replace("<tu>", '<tu changedate="20150101T000000Z">')
    saved(tmp_path / "weekly.tmx", memories.tmx_of(unit))
    saved(tmp_path / "fix.tsv", f"en\tde\n{SOURCE}\tder vorgang\n")

    def after(*command):
        status, _, err = cli(*command, "store=st")
        assert status == 0, err
        return targets(opened(tmp_path / "st")), "corrections=true" in err

    assert cli("stage=datastore", "data.train=weekly.tmx", "export=st")[0] == 0
    assert after("stage=add", "input=weekly.tmx") == (["die fahrkarte"], False)
    assert after("stage=add", "input=fix.tsv") == (["der vorgang"], False)
    assert after("stage=add", "input=weekly.tmx") == (["der vorgang"], True)
    assert after("stage=add", "input=weekly.tmx", "corrections=true") == (["die fahrkarte"], False)
    assert after("stage=remove", "input=weekly.tmx") == (["der vorgang"], False)


def test_saved_corrections_keep_their_time(configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "st")))
    wanted = configure(store=str(tmp_path / "st"))
    editor, reloaded, engine = (
        pipeline.post_editor(wanted),
        pipeline.post_editor(wanted),
        pipeline.engine(wanted),
    )
    editor.accept(SOURCE, "montag")
    editor.add([dated("vor jahren", "2015-01-01")])
    editor.save(tmp_path / "edits")
    reloaded.load(tmp_path / "edits")
    reloaded.add([dated("auch alt", "2016-01-01")])
    assert reloaded.translate(SOURCE) == "montag"
    engine.accept(SOURCE, "dienstag")
    engine.load(tmp_path / "edits")
    assert engine.translate(SOURCE) == "dienstag"


@pytest.mark.parametrize("changes", [{"compression": {"name": "plac"}}, {"system": "nmt"}])
def test_an_engine_that_searches_a_copy_of_the_store_refuses_corrections(
    changes, configure, tmp_path
):
    pipeline.datastore(configure(export=str(tmp_path / "st")))
    engine = pipeline.engine(configure(store=str(tmp_path / "st"), **changes))
    assert engine.translate([OLD[0].source])[0].text
    with pytest.raises(UserError, match="would not count"):
        engine.accept(SOURCE, "der hund")


EARLIER_RELEASE = """
import json, sys
from knnmt_exp import pipeline
values = json.load(sys.stdin)
pipeline.datastore(pipeline.Settings.from_dict(values | {"export": "st"}))
settings = pipeline.Settings.from_dict(values | {"store": "st"})
for wording in ("zuerst", "danach"):
    pipeline.engine(settings).accept("the dog", wording)
editor = pipeline.post_editor(settings)
editor.accept("the day", "gespeichert")
editor.save("edits")
"""


def test_undated_additions_of_the_earlier_release_beat_old_imports(configure, root, tmp_path):
    here = Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", "ab12991"], cwd=here, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as code:
        code.extractall(tmp_path / "code", filter="data")
    values = {"model": {"name": configure().model.name}, "data": {"root": str(root)}}
    subprocess.run(
        [sys.executable, "-c", EARLIER_RELEASE],
        input=json.dumps(values | {"downstream": "it", "runtime": {"precision": "fp32"}}),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "code")},
        text=True,
        check=True,
    )
    engine = pipeline.engine(configure(store=str(tmp_path / "st")))
    assert engine.memory.store.pair_count == len(OLD) + 2
    engine.load(tmp_path / "edits")
    engine.add([dated("alt", "2015-01-01"), Pair("the day", "alt", date="2015-01-01")])
    assert engine.add([dated("zuerst")]) == 0
    assert [targets(engine.memory, s) for s in (SOURCE, "the day")] == [["danach"], ["gespeichert"]]
    engine.add([dated("heute", datetime.now(UTC).isoformat())])
    assert targets(engine.memory) == ["heute"]
