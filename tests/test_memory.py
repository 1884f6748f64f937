import json
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.combiners.base import mix
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.errors import UserError
from knnmt_exp.memory import scale
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.index import IndexPlan
from tests.stores import clustered, retriever_of, store_of

MODEL = torch.tensor([[0.1, 0.2, 0.3, 0.4]])


def mixed(retriever, queries, k=8, lambda_=0.5, temperature=10):
    neighbours, log_probs = retriever.search(queries, k), MODEL.log().repeat(len(queries), 1)
    return mix(log_probs, neighbours, Fixed(lambda_, temperature)(neighbours, log_probs)).exp()


def test_the_mixture_matches_a_hand_worked_case(tmp_path):
    # Squared distances 0, 1 and 4 at T = 1 give weights 0.7214, 0.2654 and 0.0132.
    retriever = retriever_of(store_of(tmp_path, [[0.0], [1.0], [-2.0], [9.0]], [2, 0, 2, 1]))
    expected = [0.4 * 0.1 + 0.6 * 0.2654, 0.4 * 0.2, 0.4 * 0.3 + 0.6 * 0.7346, 0.4 * 0.4]
    found = mixed(retriever, torch.zeros(1, 1), k=3, lambda_=0.6, temperature=1)
    assert found[0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("factory", ["exact", "Flat"])
@pytest.mark.parametrize("entries", [1, 3])
def test_missing_neighbours_get_no_weight(tmp_path, factory, entries):
    store = store_of(tmp_path, torch.eye(4)[:entries], [2] * entries)
    found = mixed(retriever_of(store, factory=factory), torch.ones(1, 4))
    torch.testing.assert_close(found, (MODEL + torch.tensor([0, 0, 1, 0])) / 2)


@pytest.mark.parametrize("lambda_", [0.5, 1])
def test_an_empty_store_gives_the_base_model(tmp_path, lambda_):
    retriever = retriever_of(store_of(tmp_path, torch.empty(0, 4)))
    torch.testing.assert_close(mixed(retriever, torch.ones(1, 4), lambda_=lambda_), MODEL)


@pytest.mark.parametrize("factory", ["exact", "Flat"])
def test_identical_neighbours_are_at_distance_zero_alone_and_in_a_batch(tmp_path, factory):
    key = (300 * clustered(1, 64)).half().float()
    retriever = retriever_of(store_of(tmp_path, key.repeat(8, 1), [1] * 8), factory=factory)
    queries = torch.cat([key, key + 0.01, 300 * clustered(500, 64)])
    distances = retriever.search(queries, 8).distances
    assert distances[0].tolist() == [0] * 8
    assert distances[1].tolist() == pytest.approx([64 * 0.01**2] * 8, rel=0.05)
    assert torch.equal(retriever.search(queries[:1], 8).distances, distances[:1])
    torch.testing.assert_close(mixed(retriever, queries)[0], torch.tensor([0.05, 0.6, 0.15, 0.2]))


@given(st.lists(st.integers(0, 30), max_size=5), st.integers(1, 12))
def test_exact_search_equals_brute_force_however_the_keys_arrive(sizes, k):
    keys, queries = clustered(sum(sizes), 8), clustered(5, 8, seed=1)
    index = ExactIndex(8, CPU, block_size=16)
    for part in keys.split(sizes) if sizes else []:
        index.add(part)
    distances, ids = index.search(queries, k)
    found = min(k, len(keys))
    expected = (queries[:, None] - keys).square().sum(2).topk(found, largest=False)
    torch.testing.assert_close(distances[:, :found], expected.values)
    assert torch.equal(index.keys(ids[:, :found]), keys[expected.indices])
    assert (ids[:, found:] == -1).all()


@pytest.mark.parametrize(
    ("index", "least"),
    [({"factory": "PCAR64,IVF64,PQ32x4fs"}, 0.93), ({"factory": "IVF32,PQ16", "rescore": 0}, 0.5)],
)
def test_faiss_finds_most_true_neighbours(tmp_path, index, least):
    keys, queries = clustered(3_000, 64), clustered(100, 64, seed=1)
    found = retriever_of(store_of(tmp_path, keys), **index).search(queries, 8)
    truth = torch.cdist(queries, keys).topk(8, largest=False).indices
    assert (found.ids[:, :, None] == truth[:, None]).any(2).float().mean() >= least
    assert torch.equal(found.keys(), keys[found.ids])


def test_short_lists_give_missing_neighbours_not_the_last_entry(tmp_path):
    store = store_of(tmp_path, clustered(64, 8))
    found = retriever_of(store, factory="IVF32,Flat", probes=1).search(clustered(20, 8, seed=1), 16)
    assert not found.valid.all()
    assert found.softmax(1.0)[~found.valid].sum() == 0
    assert found.distances.max() < 1e3


@pytest.mark.parametrize(
    ("keys", "width", "gpu_bytes", "expected"),
    [
        (8_000, 512, 0, "exact"),
        (160_000, 512, 0, "PCAR256,IVF800,PQ128x4fs"),
        (16_000_000, 1024, 0, "PCAR512,IVF8000,PQ256x4fs"),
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
        retriever_of(store_of(tmp_path, clustered(50, 8)), factory=factory)


def test_without_faiss_the_message_names_the_extras(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(UserError, match=r"\[cpu\].*\[gpu\]"):
        retriever_of(store_of(tmp_path, clustered(50, 8)), factory="Flat")


def test_the_scale_skips_the_same_sentence_and_duplicates(tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "MEASURABLE", 2)
    # Sentences (0, 1) and (4, 5): the nearest keys of the other one are 4, 3, 3 and 4 away.
    keys = torch.tensor([[0.0], [1], [4], [5]])
    once = store_of(tmp_path / "once", keys, sentence=2)
    assert once.scale == pytest.approx(9 * (4 / 163_840) ** 0.2)
    repeated = store_of(tmp_path / "repeated", torch.tensor([[0.0], [3]]).repeat(4, 1))
    assert repeated.scale == pytest.approx(9 * (8 / 163_840) ** 0.2)


def test_the_scale_does_not_depend_on_the_size_of_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "CHUNK", 100)
    keys = torch.randn(20_000, 10, generator=torch.Generator().manual_seed(0))
    scales = [store_of(tmp_path / str(n), keys[:n]).scale for n in (500, 2_000, 20_000)]
    assert scales == pytest.approx([scales[1]] * 3, rel=0.15)


def test_sentences_from_one_template_do_not_shrink_the_scale_to_nothing(tmp_path, monkeypatch):
    template = torch.tensor([[0.0], [10], [20]])
    keys = torch.cat([template, template + 1])  # the variance is 80.3, and the nearest key 1 away
    assert store_of(tmp_path / "few", keys, sentence=3).scale == pytest.approx(0.27 * 80.3)
    monkeypatch.setattr(scale, "MEASURABLE", 2)
    assert store_of(tmp_path / "many", keys, sentence=3).scale == pytest.approx(0.08 * 80.3)


def test_the_scale_follows_the_keys(tmp_path):
    keys = clustered(300, 16)
    one, ten = (store_of(tmp_path / str(n), n * keys, sentence=5).scale for n in (1, 10))
    assert ten == pytest.approx(100 * one, rel=0.01)


def test_keys_that_overflow_fp16_are_refused(tmp_path):
    with pytest.raises(UserError, match="not finite"):
        store_of(tmp_path, [[1e6]])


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
