import fcntl
import json
import os
import re
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from knnmt_exp import pipeline
from knnmt_exp.artifacts import checksums
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory import erasing, exported
from knnmt_exp.memory import memory as growing
from knnmt_exp.memory.exported import ExportedMemory
from knnmt_exp.memory.index import IndexPlan, IndexSettings
from knnmt_exp.memory.lists.layout import no_key
from knnmt_exp.memory.texts import Edited, Texts, erase_texts
from tests import memories, tiny
from tests.stores import HEADER, clustered, store_of

NEW = [Pair(f"{source} again", f"{target} wieder") for source, target in tiny.pairs(9, seed=7)]
OLD = [Pair(*pair) for pair in tiny.pairs(30, seed=0)]


@pytest.fixture
def path(configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "ours")))
    return tmp_path / "ours"


@pytest.fixture
def engine(configure, path):
    return pipeline.engine(configure(store=str(path)))


def opened(path):
    return ExportedMemory(Path(path), IndexSettings(), CPU)


def remove(memory, *pairs):
    return memory.remove(
        lambda store: (each for p in pairs for each in store.like(p.source) if each.pair == p)
    )


def everything(store):
    """Each row that a search can find, as its pair without a date, position and token."""
    found = store.search(torch.zeros(1, tiny.WIDTH), len(store) + 1)
    ids, tokens = found.ids[found.valid].tolist(), found.tokens[found.valid].tolist()
    rows = zip(map(store.origin, ids), tokens, strict=True)
    return sorted((pair._replace(date=""), position, token) for (pair, position), token in rows)


def expected(model, pairs):
    encoded = model.tokenizer.encode_targets([pair.target for pair in pairs])
    return sorted(
        (pair, *row) for pair, ids in zip(pairs, encoded, strict=True) for row in enumerate(ids)
    )


def content(path):
    return b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())


def killed(work, at):
    """Whether `work` was killed, in a child, before its `at`-th change to the disk."""

    def dying(real):
        def call(*arguments, **options):
            if len(calls) == at:
                os.kill(os.getpid(), signal.SIGKILL)
            calls.append(real)
            return real(*arguments, **options)

        return call

    if (child := os.fork()) == 0:
        calls, status = [], 1
        Path.rename, Path.replace = dying(Path.rename), dying(Path.replace)
        shutil.rmtree, erasing.erase_texts = dying(shutil.rmtree), dying(erasing.erase_texts)
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def scores(result):
    """Without what depends on where the store lies, and on the clock."""
    unsteady = {"recipe": None, "efficiency": None}
    return {name: record | unsteady for name, record in result["systems"].items()}


def test_a_store_works_elsewhere_without_its_cache_or_corpus(path, configure, tmp_path, root):
    from_cache = pipeline.evaluate(configure())
    shutil.rmtree(tmp_path / "cache")
    for file in (root / "it").glob("train.*"):
        file.unlink()
    moved = path.rename(tmp_path / "moved")
    assert scores(pipeline.evaluate(configure(store=str(moved)))) == scores(from_cache)


@pytest.mark.parametrize("system", ["knn", "knn_finetuned"])
def test_a_store_needs_no_other_setting(system, configure, tmp_path, root):
    for file in root.glob("it/*.de"):
        file.rename(file.with_suffix(".pt-BR"))
    own = {"model": {"prefix": "pt. ", "key_layer": "decoder_output"}, "data": {"tgt": "pt-BR"}}
    pipeline.datastore(configure(**own, system=system, export=str(tmp_path / "ours")))
    built = pipeline.translator(configure(**own, system=system))
    shutil.rmtree(tmp_path / "cache")
    alone = {"store": tmp_path / "ours", "cache_dir": tmp_path / "cache"}
    model = pipeline.translator(pipeline.Settings.from_dict(alone)).model
    assert (model.fingerprint, model.direction) == (built.model.fingerprint, built.model.direction)
    for changed in ({"data": {"tgt": "de"}}, {"model": {"prefix": "de. "}}):
        with pytest.raises(UserError, match="belongs to"):
            pipeline.engine(pipeline.Settings.from_dict(alone | changed))


def test_each_row_keeps_what_the_model_made_of_it(configure):
    store, model = pipeline.datastore(configure()), pipeline.translator(configure()).model
    (source,), (target,) = (
        model.tokenizer.encode_sources([OLD[3].source]),
        model.tokenizer.encode_targets([OLD[3].target]),
    )
    network = tiny.hf.AutoModelForSeq2SeqLM.from_pretrained(model.name)
    log_probs = network(torch.tensor([source]), labels=torch.tensor([target])).logits[0]
    log_probs, rows = log_probs.log_softmax(1).detach().numpy(), store.rows_of([3])
    found = {name: values[rows] for name, values in store.columns.items()}
    assert found["best"].tolist() == log_probs.argmax(1).tolist()
    np.testing.assert_allclose(found["best_confidence"], log_probs.max(1), atol=1e-3)
    np.testing.assert_allclose(found["confidence"], log_probs[range(len(rows)), target], atol=1e-3)
    assert store.sentences.sources[3] == source


def test_a_pair_keeps_its_details_and_a_context_hides_only_its_own(engine, path):
    door, state = Pair("open", "offen", "door"), Pair("open", "auf", "state", 1, "2020-01-02")
    tagged = Pair("a dog", "ein hund", tagged_source="a ⟦1⟧dog", tagged_target="ein ⟦1⟧hund")
    assert [engine.add([pair]) for pair in (door, state, tagged)] == [1, 1, 1]
    store = opened(path).store
    assert (store.matches("open"), store.matches("a dog")) == ([state, door], [tagged])
    engine.add([Pair("open", "frei")])
    assert engine.memory.store.matches("open") == [Pair("open", "frei")]


def test_additions_are_found_and_leave_the_exported_part_alone(engine, path, monkeypatch):
    monkeypatch.setattr(growing, "SMALL", 0)
    first = engine.memory.store.shards[0]
    assert [engine.add([pair]) for pair in [*NEW, NEW[0]]] == [1] * 9 + [0]
    store = opened(path).store
    assert everything(store) == expected(engine.model, OLD + NEW)
    assert engine.memory.store.shards[0].index is first.index
    assert 2 <= len(store.shards) <= 4


def test_added_keys_are_those_of_a_rebuild(engine, configure, tmp_path):
    engine.add(NEW)
    train = tiny.write_pairs(tmp_path / "new", [pair[:2] for pair in NEW])
    rebuilt = pipeline.datastore(configure(data={"train": str(train)}))
    assert (engine.memory.store.shards[1].entries.keys == rebuilt.keys).all()


def test_hidden_rows_do_not_use_up_the_neighbours(engine):
    engine.add([Pair(OLD[0].source, "a")])
    store = engine.memory.store
    found = store.search(store.shards[0].entries.keys_at(slice(3)), 4)
    assert found.valid.all()
    assert OLD[0] not in [store.origin(i)[0] for i in found.ids.flatten().tolist()]


def test_an_open_store_misses_later_additions_and_loses_what_is_erased(engine, path):
    earlier = opened(path).store
    everything(earlier)
    engine.add(NEW)
    remove(engine.memory, OLD[1])
    assert everything(earlier) == expected(engine.model, [OLD[0], *OLD[2:]])
    assert earlier.matches(OLD[1].source) == earlier.matches(NEW[0].source) == []


def test_threads_translate_while_others_correct(engine, path):
    sources = [pair.source for pair in OLD[:3]] + ["the small old dog sees"]

    def work(pair):
        assert engine.accept(*pair[:2])
        return [each.text for each in engine.translate([pair.source, *sources])][:4]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, NEW))
    assert found == [[pair.target for pair in (new, *OLD[:3])] for new in NEW]
    assert everything(opened(path).store) == expected(engine.model, OLD + NEW)


def test_a_post_editor_starts_from_a_store_and_leaves_it_alone(path, configure, tmp_path):
    editor, before = pipeline.post_editor(configure(store=str(path))), content(path)
    assert editor.translate(OLD[0].source) == OLD[0].target
    editor.accept(OLD[0].source, "anders")
    assert (editor.translate(OLD[0].source), content(path)) == ("anders", before)
    editor.save(tmp_path / "edits")
    pipeline.engine(configure(store=str(path))).load(tmp_path / "edits")
    assert [pair.target for pair in opened(path).store.matches(OLD[0].source)] == ["anders"]
    with pytest.raises(UserError, match="not a store"):
        pipeline.post_editor(configure(store=str(tmp_path / "nowhere")))


def test_removing_a_pair_of_files_undoes_adding_it(path, cli, tmp_path):
    tiny.write_pairs(tmp_path / "fix", [(OLD[0].source, "anders")])
    assert cli("stage=add", "store=ours", "input=fix.en")[1] == "ours: 1 added, 31 stored\n"
    assert cli("stage=remove", "store=ours", "input=fix.en")[1] == "ours: 1 removed, 30 stored\n"


def test_a_removed_sentence_leaves_no_text_tokens_or_keys(engine, path, cli, tmp_path):
    engine.add(NEW)
    number = max(range(30), key=lambda i: len(OLD[i].source))
    entries, gone = engine.memory.store.shards[0].entries, [OLD[number], NEW[-1]]
    rows, tokens = entries.rows_of([number]), entries.sentences
    traces = [entries.keys[rows[-1]], entries.values[rows], np.int32(tokens.sources[number])]
    traces = [each.tobytes() for each in traces] + [s.encode() for pair in gone for s in pair[:2]]
    assert all(trace in content(path) for trace in traces)
    memories.saved(tmp_path / "gone.txt", f"{gone[0].source}\nsecret\n{gone[1].target}\n")
    status, out, _ = cli("stage=remove", "store=ours", "input=gone.txt")
    assert (status, out) == (0, "ours: 2 removed, 1 not found, 37 stored\n")
    kept = [pair for pair in OLD + NEW if pair not in gone]
    assert everything(opened(path).store) == expected(engine.model, kept)
    assert not any(trace in content(path) for trace in traces)
    assert b"secret" not in content(tmp_path / "outputs")
    assert "holds nothing" in cli("stage=remove", "store=ours", "input=gone.txt")[2]


def test_erased_text_leaves_no_copy_in_any_page_of_the_database(tmp_path):
    chance, file = np.random.default_rng(0), tmp_path / "pairs.sqlite"
    texts = [f"<{n}>" * chance.choice([1, 20, 1_500], p=[0.6, 0.38, 0.02]) for n in range(1_500)]
    Texts.create((Edited(Pair(text, text)) for text in texts), file)
    gone = chance.permutation(len(texts))[:1_200]
    for numbers in np.array_split(gone, 12):
        erase_texts(file, numbers.tolist())
    left = file.read_bytes()
    assert {n for n in range(len(texts)) if f"<{n}>".encode() in left}.isdisjoint(gone)
    assert [each.pair.source for _, each in Texts.open(file)] == np.delete(texts, gone).tolist()


def test_erasing_from_the_fast_index_blanks_only_those_codes(tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "PLAN", IndexPlan("lists"))
    monkeypatch.setattr(checksums, "BLOCK", 4_096)
    keys = clustered(900, 32)
    datastore = store_of(tmp_path / "cached", keys, sentence=3)
    exported.PLAN.write(datastore.path, datastore)
    exported.export(tmp_path / "ours", HEADER, datastore, datastore.path, None)
    (lists,), memory = (tmp_path / "ours").glob("*/lists.npy"), opened(tmp_path / "ours")
    before, codes = memory.store.search(keys, 1).ids[:, 0], np.load(lists)
    assert (before == torch.arange(900)).float().mean() > 0.9
    assert remove(memory, Pair("source 5.", "target 5."), Pair("source 299.", "target 299.")) == 2
    index, erased = opened(tmp_path / "ours").store.shards[0].index, [15, 16, 17, 897, 898, 899]
    after, kept = index.search(keys, 1)[1][:, 0], ~np.isin(before, erased)
    assert not np.isin(index.search(keys[erased], 64)[1], erased).any()
    assert torch.equal(after[kept], before[kept])
    changed = np.load(lists).transpose(0, 2, 1)[(np.load(lists) != codes).any(1)]
    assert changed.tolist() == [no_key(32).tolist()] * 6


def test_an_emptied_store_is_the_model_alone_and_takes_pairs_again(engine, path, configure):
    remove(engine.memory, *OLD)
    assert not list(path.glob("part-*"))
    ours, plain = (configure(store=str(path)), configure(system="nmt"))
    assert pipeline.evaluate(ours)["chrf"] == pipeline.evaluate(plain)["chrf"]
    engine.add(NEW)
    assert everything(engine.memory.store) == expected(engine.model, NEW)


def test_a_revised_store_keeps_its_keys_and_adds_the_models_own(configure, tmp_path):
    revised = pipeline.revise(configure(export=str(tmp_path / "revised")))
    engine = pipeline.engine(configure(store=str(tmp_path / "revised")))
    engine.add(NEW)
    remove(engine.memory, *OLD[:20])
    store = engine.memory.store
    assert (store.shards[0].entries.keys == revised.keys[revised.rows_of(range(20, 30))]).all()
    assert store.pair_count == 10 + len(NEW)


def test_a_systems_label_is_true_of_its_store(path, configure, tmp_path):
    pipeline.revise(configure(export=str(tmp_path / "revised")))
    both = {"systems": ["knn", "revised"]}
    from_text = scores(pipeline.compare(configure(**both)))
    for store in (path, tmp_path / "revised"):
        assert scores(pipeline.compare(configure(store=str(store), **both))) == from_text
    assert list(pipeline.evaluate(configure(store=str(store)))["systems"]) == ["revised"]


@pytest.mark.parametrize(
    ("stage", "changes"),
    [
        ("evaluate", {"tune": {"use": True, "decodes": 2}}),
        ("evaluate", {"combiner": {"name": "robust", "epochs": 1}}),
        ("online", {"combiner": {"name": "adaptive", "epochs": 1}, "online": {"from_store": True}}),
    ],
)
def test_what_works_on_a_cached_store_works_on_an_exported_one(stage, changes, path, configure):
    cached, ours = (configure(**changes, store=store) for store in (None, str(path)))
    before = content(path)
    assert scores(pipeline.run(stage, ours)) == scores(pipeline.run(stage, cached))
    assert content(path) == before


def test_a_changed_store_is_never_served_from_the_cache(engine, path, configure, builds):
    for change in (lambda: None, lambda: engine.add(NEW), lambda: remove(engine.memory, OLD[0])):
        change()
        pipeline.evaluate(configure(store=str(path)))
    assert builds["hypotheses"] == 3


@pytest.mark.parametrize("change", ["add", "remove"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_moment_leaves_the_store_as_it_was_or_as_it_should_be(
    engine, path, configure, change
):
    engine.add(NEW[:2])
    before, longest = everything(engine.memory.store), max(OLD, key=lambda pair: len(pair.source))

    def changed(path):
        copy = pipeline.engine(configure(store=str(path)))
        copy.add(NEW[2:]) if change == "add" else remove(copy.memory, longest, *NEW[:2])
        return copy.memory.store

    after, states = everything(changed(shutil.copytree(path, path.with_name("whole")))), []
    while True:
        copy = Path(shutil.copytree(path, f"{path}{len(states)}"))
        if not killed(lambda: changed(copy), len(states)):  # noqa: B023
            break
        states.append(everything(opened(copy).store))
        assert everything(again := changed(copy)) == after
        assert set(copy.glob("part-*")) == {shard.entries.path for shard in again.shards}
        assert (longest.source.encode() in content(copy)) == (change == "add")
    assert before in states and after in states
    assert all(state in (before, after) for state in states)


def test_several_stores_share_one_loaded_model(engine, configure, tmp_path):
    pipeline.datastore(configure(downstream="law", export=str(tmp_path / "law")))
    law = pipeline.engine(configure(store=str(tmp_path / "law")))
    assert engine.model is law.model
    pair = max(OLD, key=lambda pair: len(pair.source))
    assert engine.translate([pair.source])[0][:2] == (pair.target, "memory")
    assert law.translate([pair.source])[0].origin != "memory"


def test_another_model_is_refused_naming_both(path, configure, model_folder, tmp_path):
    other = {"store": str(path), "model": {"name": str(model_folder("t5", 1))}}
    fix = memories.saved(tmp_path / "fix.csv", memories.table([pair[:2] for pair in NEW]))
    both = f"{model_folder('t5')}.*{other['model']['name']}"
    with pytest.raises(UserError, match=both):
        pipeline.engine(configure(**other))
    with pytest.raises(UserError, match=both):
        pipeline.run("add", configure(**other, input=str(fix)))


def test_a_later_format_is_refused(path):
    record = json.loads((path / "memory.json").read_text())
    (path / "memory.json").write_text(json.dumps(record | {"format": 3}))
    with pytest.raises(UserError, match="Upgrade"):
        opened(path)


@pytest.mark.parametrize("always_read", [0, 2**21])
def test_damage_to_any_file_is_named(path, monkeypatch, always_read):
    monkeypatch.setattr(checksums, "ALWAYS_READ", always_read)
    for file in [file for file in path.rglob("*") if file.is_file()]:
        whole = file.read_bytes()
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 0x55]) + whole[middle + 1 :]
        for broken in (flipped, whole[:middle], b""):
            file.write_bytes(broken)
            with pytest.raises(UserError, match="damaged"):
                opened(path)
        file.write_bytes(whole)
        assert opened(path).store.pair_count == 30  # as after a copy that keeps no dates


@pytest.mark.parametrize("stamp", ["1e78", "1" * 30, "NaN", "1.5", '"1"', "null"])
def test_damage_to_a_time_stamp_among_the_checksums_is_named(path, stamp):
    (file,) = path.glob("*/checksums.json")
    file.write_text(re.sub(r'(?<="modified": )\d+', stamp, file.read_text(), count=1))
    with pytest.raises(UserError, match="damaged"):
        opened(path)


def test_only_regular_files_are_locked_and_a_reader_creates_none(path, configure, monkeypatch):
    flock, before = fcntl.flock, set(path.iterdir())

    def as_on_nfs(file, mode):
        descriptor = file if isinstance(file, int) else file.fileno()
        assert stat.S_ISREG(os.fstat(descriptor).st_mode)
        is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        assert is_writable or not mode & fcntl.LOCK_EX
        flock(file, mode)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    engine = pipeline.engine(configure(store=str(path)))
    assert set(path.iterdir()) == before
    assert engine.accept("the dog", "der hund")
    with lock_folder(path), (path / ".lock").open() as file, pytest.raises(BlockingIOError):
        flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_similar_sources_are_those_of_a_full_comparison(engine, monkeypatch):
    monkeypatch.setattr("knnmt_exp.memory.store.COMPARED_AT_ONCE", 4)
    query = OLD[7].source + " the"
    scores = sorted(Levenshtein.normalized_similarity(query, pair.source) for pair in OLD)
    assert [score for _, score in engine.memory.store.similar(query, 3, 0)] == scores[:-4:-1]


def test_a_change_keeps_the_stores_privacy_and_the_users_own_folders(engine, path):
    (path / "memory.json").chmod(0o600)
    (path / "part-0123456789ab.bak").mkdir()
    engine.add(NEW)
    added = engine.memory.store.shards[1].entries.path
    modes = {stat.S_IMODE(file.stat().st_mode) for file in [path / "memory.json", *added.iterdir()]}
    assert modes == {0o600}
    assert (path / "part-0123456789ab.bak").is_dir()


def test_output_cannot_overwrite_the_store(path, cli, tmp_path):
    memories.saved(tmp_path / "in.txt", "the dog\n")
    status, _, err = cli("stage=translate", "store=ours", "input=in.txt", "output=ours/memory.json")
    assert (status, opened(path).store.pair_count) == (1, 30)
    assert "inside the store" in err
