import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.store import OwnedStore
from knnmt_exp.memory.index import IndexSettings
from tests import memories, tiny

NEW = [(f"{source} again", f"{target} wieder") for source, target in tiny.pairs(9, seed=7)]


@pytest.fixture
def store(configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "ours")))
    return OwnedStore(tmp_path / "ours")


@pytest.fixture
def model(configure):
    return pipeline.translator(configure(system="nmt")).model


def corpus(pairs):
    return Corpus.of("new", *zip(*pairs, strict=True))


def everything(store):
    """Each row that a search can find, as its pair, position and token."""
    retriever, rows = store.retriever(IndexSettings(), CPU), sum(map(len, store.parts))
    found = retriever.search(torch.zeros(1, tiny.WIDTH), rows + 1)
    ids, tokens = found.ids[found.valid].tolist(), found.tokens[found.valid].tolist()
    return sorted(
        (store.origin(i)[0][:2], store.origin(i)[1], t) for i, t in zip(ids, tokens, strict=True)
    )


def expected(model, pairs):
    encoded = model.tokenizer.encode_targets([target for _, target in pairs])
    return sorted(
        (pair, *row) for pair, ids in zip(pairs, encoded, strict=True) for row in enumerate(ids)
    )


def test_a_store_works_elsewhere_without_its_cache_or_corpus(store, configure, tmp_path, root):
    from_cache = pipeline.evaluate(configure())
    shutil.rmtree(tmp_path / "cache")
    for file in (root / "it").glob("train.*"):
        file.unlink()
    moved = store.path.rename(tmp_path / "moved")
    assert pipeline.evaluate(configure(store=str(moved)))["chrf"] == from_cache["chrf"]
    record = json.loads((moved / "memory.json").read_text())
    assert (record["format"], record["owner"]["model"]) == (1, configure().model.name)


def test_additions_are_found_and_leave_the_exported_part_alone(store, model):
    pairs, first = [pair[:2] for pair in store.pairs], store.parts[0].path
    assert [store.add(model, corpus([pair])) for pair in [*NEW, NEW[0]]] == [1] * 9 + [0]
    store = OwnedStore(store.path)
    assert everything(store) == expected(model, pairs + NEW)
    assert store.parts[0].path == first and len(store.parts) <= 4


def test_added_keys_are_those_of_a_rebuild(store, model, configure, tmp_path):
    store.add(model, corpus(NEW))
    train = tiny.write_pairs(tmp_path / "new", NEW)
    assert (
        store.parts[1].keys == pipeline.datastore(configure(data={"train": str(train)})).keys
    ).all()


def test_a_correction_hides_the_old_translation_until_it_is_removed(store, model):
    pairs = [pair[:2] for pair in store.pairs]
    corrected = (pairs[0][0], "ganz anders")
    store.add(model, corpus([corrected]))
    assert everything(store) == expected(model, [corrected, *pairs[1:]])
    store.remove(lambda pair: pair.target == "ganz anders")
    assert everything(store) == expected(model, pairs)


def test_hidden_rows_do_not_use_up_the_neighbours(store, model):
    store.add(model, corpus([(store.pairs[0].source, "a")]))
    stale = OwnedStore(store.path)
    store.remove(lambda pair: pair == store.pairs[1])
    found = stale.retriever(IndexSettings(), CPU).search(store.parts[0].keys_at(slice(3)), 4)
    assert found.valid.all()
    assert store.pairs[0] not in [stale.origin(i)[0] for i in found.ids.flatten().tolist()]


def test_removing_a_pair_of_files_undoes_adding_it(store, cli, tmp_path):
    tiny.write_pairs(tmp_path / "fix", [(store.pairs[0].source, "anders")])
    assert cli("stage=add", "store=ours", "input=fix.en")[1] == "ours: 1 added, 31 stored\n"
    assert cli("stage=remove", "store=ours", "input=fix.en")[1] == "ours: 1 removed, 30 stored\n"


def test_a_removed_sentence_leaves_no_text_tokens_or_keys(store, model, cli, tmp_path):
    store.add(model, corpus(NEW))
    pairs = [pair[:2] for pair in store.pairs]
    longest = max(range(30), key=lambda i: len(pairs[i][0]))
    part, gone = store.parts[0], [pairs[longest], pairs[-1]]
    last_key = np.array(part.keys[part.offsets[longest + 1] - 1])
    memories.saved(tmp_path / "gone.txt", f"{gone[0][0]}\n{gone[1][1]}\n")
    status, out, _ = cli("stage=remove", "store=ours", "input=gone.txt")
    assert (status, out) == (0, "ours: 2 removed, 37 stored\n")
    assert everything(OwnedStore(store.path)) == expected(
        model, [p for p in pairs if p not in gone]
    )
    content = b"".join(file.read_bytes() for file in store.path.rglob("*") if file.is_file())
    assert not any(text.encode() in content for pair in gone for text in pair)
    assert last_key.tobytes() not in content
    assert "holds nothing" in cli("stage=remove", "store=ours", "input=gone.txt")[2]


def test_an_emptied_store_is_the_model_alone_and_takes_pairs_again(store, model, configure):
    store.remove(lambda _: True)
    ours, plain = (configure(store=str(store.path)), configure(system="nmt"))
    assert pipeline.evaluate(ours)["chrf"] == pipeline.evaluate(plain)["chrf"]
    store.add(model, corpus(NEW))
    assert everything(store) == expected(model, NEW)


def test_a_revised_store_keeps_its_keys_and_adds_the_models_own(configure, model, tmp_path):
    revised = pipeline.revise(configure(export=str(tmp_path / "revised")))
    store = OwnedStore(tmp_path / "revised")
    store.add(model, corpus(NEW))
    store.remove(lambda pair: pair == store.pairs[0])
    assert (store.parts[0].keys == revised.keys[revised.offsets[1] :]).all()
    assert len(store.pairs) == 29 + len(NEW)


@pytest.mark.parametrize("change", ["add", "remove"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_rename_leaves_the_store_as_it_was_or_as_it_should_be(store, model, change):
    store.add(model, corpus(NEW[:2]))
    before, unwanted = everything(store), (store.pairs[0], store.pairs[-1])

    def changed(path):
        copy = OwnedStore(path)
        copy.add(model, corpus(NEW[2:])) if change == "add" else copy.remove(unwanted.__contains__)
        return copy

    def killed(path, at):
        def dying(real):
            def call(*arguments, **options):
                if len(calls) == at:
                    os.kill(os.getpid(), signal.SIGKILL)
                calls.append(real)
                return real(*arguments, **options)

            return call

        if (child := os.fork()) == 0:
            calls = []
            Path.rename, Path.replace = dying(Path.rename), dying(Path.replace)
            shutil.rmtree = dying(shutil.rmtree)
            try:
                changed(path)
            finally:
                os._exit(0)
        return os.waitpid(child, 0)[1] != 0

    after = everything(changed(shutil.copytree(store.path, store.path.with_name("whole"))))
    states = []
    while killed(path := shutil.copytree(store.path, f"{store.path}{len(states)}"), len(states)):
        states.append(everything(OwnedStore(path)))
        assert everything(again := changed(path)) == after
        assert set(again.path.glob("part-*")) == {part.path for part in again.parts}
    assert before in states and after in states
    assert all(state in (before, after) for state in states)


def test_several_stores_share_one_loaded_model(store, configure, tmp_path):
    pipeline.datastore(configure(downstream="law", export=str(tmp_path / "law")))
    it, law = (pipeline.engine(configure(store=str(tmp_path / name))) for name in ("ours", "law"))
    assert it.translator.model is law.translator.model
    source, target, _ = max(store.pairs, key=lambda pair: len(pair.source))
    assert it.translate([source])[0][:2] == (target, "memory")
    assert law.translate([source])[0].origin != "memory"


def test_another_model_is_refused_naming_both(store, configure, model_folder, tmp_path):
    other = {"store": str(store.path), "model": {"name": str(model_folder("t5", 1))}}
    fix = memories.saved(tmp_path / "fix.csv", memories.table(NEW))
    both = f"{store.owner.model}.*{other['model']['name']}"
    with pytest.raises(UserError, match=both):
        pipeline.engine(configure(**other))
    with pytest.raises(UserError, match=both):
        pipeline.run("add", configure(**other, input=str(fix)))


def test_a_later_format_or_a_missing_part_is_refused(store):
    contents = store.path / "memory.json"
    record = json.loads(contents.read_text())
    contents.write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(UserError, match="Upgrade"):
        OwnedStore(store.path)
    contents.write_text(json.dumps(record))
    (store.parts[0].path / "pairs.jsonl").unlink()
    with pytest.raises(UserError, match="damaged"):
        OwnedStore(store.path)
