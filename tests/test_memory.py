import json
import shutil
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from knnmt_exp import pipeline
from knnmt_exp.combiners.base import Knn, mix
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.errors import UserError
from knnmt_exp.memory import scale
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.index import IndexPlan
from knnmt_exp.memory.memory import Memory
from tests.stores import clustered, content_of, evidence_of, in_ram, indexed, mixture, store_of

MODEL = torch.tensor([[0.1, 0.2, 0.3, 0.4]])


def mixed(store, queries, k=8, lambda_=0.5, temperature=10):
    knn, log_probs = Knn(k, lambda_, temperature, 1), MODEL.log().repeat(len(queries), 1)
    evidence = evidence_of(store.search(queries, k), log_probs, knn, step=1)
    return mixture(evidence, Fixed().shares(evidence))


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_the_best_of_the_mixture_are_those_of_the_whole_vocabulary(seed, count):
    chance = torch.Generator().manual_seed(seed)
    log_probs, shares = torch.randn(3, 20, generator=chance), torch.rand(3, 5, generator=chance) / 5
    store = in_ram(clustered(9, 4, seed), torch.randint(6, (9,), generator=chance))
    evidence = evidence_of(store.search(clustered(3, 4), 5), log_probs.log_softmax(1), step=1)
    dense = (1 - shares.sum(1, keepdim=True)) * log_probs.softmax(1)
    expected = dense.scatter_add(1, evidence.neighbours.tokens, shares).log().topk(count)
    found = mix(evidence.prediction, evidence.neighbours, shares, count)
    torch.testing.assert_close(found, tuple(expected))


def test_a_weighted_row_counts_as_that_many_also_beside_rows_with_no_weight():
    memory = Memory(in_ram([[1.0]], [2], weight=[3]), CPU)
    memory.append(content_of([[-1.0]], [0]))
    found = mixed(memory.store, torch.zeros(1, 1), lambda_=1)
    assert found[0].tolist() == pytest.approx([0.25, 0, 0.75, 0])


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_a_growing_memory_equals_one_store(sizes):
    keys, queries = clustered(3 * sum(sizes), 8), clustered(9, 8, seed=1)
    base, *added = torch.arange(len(keys)).split([3 * size for size in sizes])
    memory = Memory(in_ram(keys[base], base, sentence=3), CPU)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("knnmt_exp.memory.memory.SMALL", 10)
        for rows in added:
            memory.append(content_of(keys[rows], rows, sentence=3))
    found, truth = (
        memory.store.search(queries, 3),
        torch.cdist(queries, keys).topk(3, largest=False),
    )
    assert torch.equal(found.ids, truth.indices)
    assert torch.equal(found.tokens, truth.indices)
    assert torch.equal(found.keys(), keys[truth.indices])
    for row, prefix, source in zip(
        found.ids[0].tolist(),
        found.prefixes(2)[0].tolist(),
        found.sources(4)[0].tolist(),
        strict=True,
    ):
        first = row - row % 3
        assert prefix == [-1, -1, *range(first, row)][-2:]
        assert source == [first, first + 1, first + 2, -1]


def test_a_growing_scale_is_known_from_one_sentence_and_follows_the_keys():
    assert [in_ram([[n], [5 * n]]).scale for n in (1.0, 8.0)] == [0.27 * 4, 0.27 * 4 * 64]


def test_the_mixture_matches_a_hand_worked_case(tmp_path):
    # Squared distances 0, 1 and 4 at T = 1 give weights 0.7214, 0.2654 and 0.0132.
    store = indexed(store_of(tmp_path, [[0.0], [1.0], [-2.0], [9.0]], [2, 0, 2, 1]))
    expected = [0.4 * 0.1 + 0.6 * 0.2654, 0.4 * 0.2, 0.4 * 0.3 + 0.6 * 0.7346, 0.4 * 0.4]
    found = mixed(store, torch.zeros(1, 1), k=3, lambda_=0.6, temperature=1)
    assert found[0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("factory", ["exact", "Flat"])
@pytest.mark.parametrize("entries", [1, 3])
def test_missing_neighbours_get_no_weight(tmp_path, factory, entries):
    store = store_of(tmp_path, torch.eye(4)[:entries], [2] * entries)
    found = mixed(indexed(store, factory=factory), torch.ones(1, 4))
    torch.testing.assert_close(found, (MODEL + torch.tensor([0, 0, 1, 0])) / 2)


@pytest.mark.parametrize("lambda_", [0.5, 1])
def test_an_empty_store_gives_the_base_model(tmp_path, lambda_):
    store = indexed(store_of(tmp_path, torch.empty(0, 4)))
    torch.testing.assert_close(mixed(store, torch.ones(1, 4), lambda_=lambda_), MODEL)


@pytest.mark.parametrize("factory", ["exact", "Flat"])
def test_identical_neighbours_are_at_distance_zero_alone_and_in_a_batch(tmp_path, factory):
    key = (300 * clustered(1, 64)).half().float()
    store = indexed(store_of(tmp_path, key.repeat(8, 1), [1] * 8), factory=factory)
    queries = torch.cat([key, key + 0.01, 300 * clustered(500, 64)])
    distances = store.search(queries, 8).distances
    assert distances[0].tolist() == [0] * 8
    assert distances[1].tolist() == pytest.approx([64 * 0.01**2] * 8, rel=0.05)
    assert torch.equal(store.search(queries[:1], 8).distances, distances[:1])
    torch.testing.assert_close(mixed(store, queries)[0], torch.tensor([0.05, 0.6, 0.15, 0.2]))


@given(st.lists(st.integers(0, 30), max_size=5), st.integers(1, 12))
def test_exact_search_equals_brute_force_across_blocks(sizes, k):
    keys, queries = clustered(sum(sizes), 8), clustered(5, 8, seed=1)
    index = ExactIndex(keys.half().numpy(), CPU, block_size=16)
    distances, ids = index.search(queries, k)
    found = min(k, len(keys))
    expected = (queries[:, None] - keys).square().sum(2).topk(found, largest=False)
    torch.testing.assert_close(distances[:, :found], expected.values)
    assert torch.equal(index.keys(ids[:, :found]), keys[expected.indices])
    assert (ids[:, found:] == -1).all()


@pytest.mark.parametrize(
    ("index", "least"),
    [
        ({"factory": "lists"}, 0.97),
        ({"factory": "lists", "rescore": 0}, 0.85),
        ({"factory": "PCAR64,IVF64,PQ32x4fs"}, 0.93),
        ({"factory": "IVF32,PQ16", "rescore": 0}, 0.5),
    ],
)
def test_an_index_finds_most_true_neighbours(tmp_path, index, least):
    keys, queries = clustered(3_000, 64), clustered(100, 64, seed=1)
    found = indexed(store_of(tmp_path, keys), **index).search(queries, 8)
    truth = torch.cdist(queries, keys).topk(8, largest=False).indices
    assert (found.ids[:, :, None] == truth[:, None]).any(2).float().mean() >= least
    assert torch.equal(found.keys(), keys[found.ids])


@pytest.mark.parametrize(("count", "width"), [(1, 32), (7, 5), (700, 40), (700, 320)])
def test_the_lists_equal_brute_force_when_nothing_is_skipped(tmp_path, count, width):
    keys, queries = clustered(count, width), clustered(30, width, seed=1)
    store = indexed(store_of(tmp_path, keys), factory="lists", probes=10**6, rescore=count)
    found = store.search(queries, 4)
    truth = torch.cdist(queries.double(), keys.double()).square().topk(min(4, count), largest=False)
    assert found.valid.sum(1).tolist() == [min(4, count)] * 30
    assert torch.equal(found.ids[:, :count], truth.indices)
    torch.testing.assert_close(found.distances[:, :count], truth.values.float())


def test_the_lists_answer_a_query_alike_in_any_batch(tmp_path):
    keys, queries = clustered(500, 64).repeat(6, 1), clustered(50, 64, seed=1)  # with ties
    store = indexed(store_of(tmp_path, keys), factory="lists")
    alone = torch.cat([store.search(query[None], 4).ids for query in queries])
    assert torch.equal(store.search(queries, 4).ids, alone)


def test_short_lists_give_missing_neighbours_not_the_last_entry(tmp_path):
    store = store_of(tmp_path, clustered(64, 8))
    found = indexed(store, factory="IVF32,Flat", probes=1).search(clustered(20, 8, seed=1), 16)
    assert not found.valid.all()
    assert found.softmax(1.0)[~found.valid].sum() == 0
    assert found.distances.max() < 1e3


@pytest.mark.parametrize(
    ("keys", "width", "gpu_bytes", "expected"),
    [
        (4_000, 512, 0, "exact"),
        (160_000, 512, 0, "lists"),
        (16_000_000, 1024, 40e9, "exact"),
        (16_000_000, 1024, 20e9, "IVF8000,SQ8"),
        (16_000_000, 1024, 12e9, "IVF8000,PQ64np"),
    ],
)
def test_the_index_follows_from_the_size(keys, width, gpu_bytes, expected):
    assert IndexPlan("auto", gpu_bytes).factory_for(keys, width) == expected


@pytest.mark.parametrize("factory", ["IVF4096,PQ4", "IVF4,PQ5", "nonsense"])
def test_an_unsuitable_index_is_a_user_error(tmp_path, factory):
    with pytest.raises(UserError, match=f"index.factory={factory} does not suit"):
        indexed(store_of(tmp_path, clustered(50, 8)), factory=factory)


def test_without_faiss_the_message_names_the_extras(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(UserError, match=r"\[cpu\].*\[gpu\]"):
        indexed(store_of(tmp_path, clustered(50, 8)), factory="Flat")


def test_the_scale_skips_the_same_sentence_and_duplicates(tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "MEASURABLE", 2)
    # Sentences (0, 1) and (4, 5): the nearest keys of the other one are 4, 3, 3 and 4 away.
    keys = torch.tensor([[0.0], [1], [4], [5]])
    once = store_of(tmp_path / "once", keys, sentence=2)
    assert once.header.scale == pytest.approx(9 * (4 / 163_840) ** 0.2)
    repeated = store_of(tmp_path / "repeated", torch.tensor([[0.0], [3]]).repeat(4, 1))
    assert repeated.header.scale == pytest.approx(9 * (8 / 163_840) ** 0.2)


def test_the_scale_does_not_depend_on_the_size_of_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "CHUNK", 100)
    keys = torch.randn(20_000, 10, generator=torch.Generator().manual_seed(0))
    scales = [store_of(tmp_path / str(n), keys[:n]).header.scale for n in (500, 2_000, 20_000)]
    assert scales == pytest.approx([scales[1]] * 3, rel=0.15)


def test_sentences_from_one_template_do_not_shrink_the_scale_to_nothing(tmp_path, monkeypatch):
    template = torch.tensor([[0.0], [10], [20]])
    keys = torch.cat([template, template + 1])  # the variance is 80.3, and the nearest key 1 away
    assert store_of(tmp_path / "few", keys, sentence=3).header.scale == pytest.approx(0.27 * 80.3)
    monkeypatch.setattr(scale, "MEASURABLE", 2)
    assert store_of(tmp_path / "many", keys, sentence=3).header.scale == pytest.approx(0.08 * 80.3)


def test_the_scale_follows_the_keys(tmp_path):
    keys = clustered(300, 16)
    one, ten = (store_of(tmp_path / str(n), n * keys, sentence=5).header.scale for n in (1, 10))
    assert ten == pytest.approx(100 * one, rel=0.01)


def test_keys_that_overflow_fp16_are_refused(configure, model_folder, tmp_path):
    folder = shutil.copytree(model_folder("t5"), tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    weights["decoder.block.1.layer.2.layer_norm.weight"] *= 1e6
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match="not finite"):
        pipeline.datastore(configure(model={"name": str(folder)}))


def test_a_store_opens_without_pickles_and_refuses_a_later_format(tmp_path):
    store = store_of(tmp_path, clustered(5, 4))
    assert store.keys.dtype == np.float16
    record = json.loads((tmp_path / "store.json").read_text())
    np.save(tmp_path / "values.npy", np.array([{}] * 5), allow_pickle=True)
    with pytest.raises(ValueError, match="Python objects"):
        Datastore(tmp_path)
    (tmp_path / "store.json").write_text(json.dumps(record | {"format": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        Datastore(tmp_path)
