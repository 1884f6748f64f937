import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import CPU, Runtime
from knnmt_exp.decoding.examples import untaught
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.datastore import write_datastore
from knnmt_exp.memory.store import Store
from knnmt_exp.memory.texts import Edited
from knnmt_exp.transforms.revision import contrastive
from knnmt_exp.transforms.revision.contrastive import MinedLinks, retrieval_loss
from knnmt_exp.transforms.revision.mining import MinedPairs, SelfJoin, write_neighbours
from knnmt_exp.transforms.revision.network import Counterparts, Reviser, TrainedReviser
from knnmt_exp.transforms.revision.shifts import shifts_by_frequency
from tests import tiny
from tests.stores import clustered, content_of, indexed, store_of


def mined(store, k, r=100):
    write_neighbours(store.path, indexed(store), k, Runtime())
    contrastive.write_contrastive_pairs(store.path, SelfJoin(store.path), store, r)
    return MinedPairs(store.path), MinedLinks(store.path)


def test_the_pairs_and_limits_match_a_hand_worked_case(tmp_path):
    # Three sentences of two rows. Each row's two nearest: 1 2, 0 2, 1 0, 4 2, 3 2, 4 3.
    store = store_of(tmp_path, [[0.0], [1], [3], [10], [12], [30]], [7, 7, 7, 8, 8, 9], sentence=2)
    pairs, links = mined(store, 2)
    assert pairs.rows.tolist() == [0, 1, 2, 3, 4]
    assert pairs.mean_queries[:, 0].tolist() == [3, 3, 0.5, 12, 10]
    assert links.limits.tolist() == [1.5, 1, 1.5, 3.5, 4.5, 0]
    batch = links.of(np.array([2, 3]), store)
    assert batch.owners.tolist() == [0, 0, 0, 1, 1]
    assert batch.queries[:, 0].tolist() == [0, 1, 12, 12, 30]
    assert batch.right.tolist() == [True, True, False, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_what_moving_one_key_does_to_knn_mt(tmp_path, seed):
    values = np.random.default_rng(seed).integers(0, 3, 24)
    confidence = -np.linspace(0, 5, 24)
    store = store_of(tmp_path, clustered(24, 4, seed=seed), values, 3, confidence=confidence)
    pairs, links = mined(store, 23)
    keys, scale = store.keys_at(slice(None)), store.header.scale
    elsewhere = np.arange(24)[:, None] // 3 != np.arange(24) // 3
    of_model = torch.tensor(store.columns["confidence"]).exp()

    def loss(moved):
        scores = -torch.cdist(keys, moved).square() / (0.3 * scale)
        weights = scores.masked_fill(torch.tensor(~elsewhere), -torch.inf).softmax(1)
        of_neighbours = (weights * torch.tensor(values[:, None] == values)).sum(1)
        return -(0.9 * of_neighbours + 0.1 * of_model).log().sum()

    shifts = 0.1 * scale**0.5 * torch.randn(24, 4, generator=torch.Generator().manual_seed(seed))
    alone = [loss(keys + shifts * (torch.arange(24) == row)[:, None]) for row in pairs.rows]
    found = retrieval_loss(keys, shifts, links.of(np.arange(24), store), scale)
    assert float(found) == pytest.approx(float(torch.stack(alone).mean() - loss(keys)), abs=2e-4)
    assert abs(float(found)) > 2e-3


@settings(max_examples=8)
@given(st.integers(0, 1_000), st.sampled_from([2, 8]), st.sampled_from([30, 100]))
def test_however_wild_the_network_a_stored_state_finds_its_own_token(tmp_path_factory, seed, k, r):
    values = np.random.default_rng(seed).integers(0, 4, 60)
    store = store_of(tmp_path_factory.mktemp("store"), clustered(60, 4, seed=seed), values, 3)
    pairs, links = mined(store, k, r)
    torch.manual_seed(seed)
    network, keys = Reviser(8, 8, 4), store.keys_at(slice(None))
    for parameter in network.down.parameters():
        torch.nn.init.normal_(parameter, std=100)
    data = Counterparts([store], [torch.randn(4, 4)])
    change = TrainedReviser(network, data, Runtime(), links).change()
    revised = change.applied_to(store, store.header).in_ram()
    moved = revised.keys_at(slice(None))
    distances = torch.cdist(keys, moved)
    rivals = distances.masked_fill(torch.tensor(values[:, None] == values), torch.inf).amin(1)
    assert (distances.diagonal() <= rivals + 0.02).all()  # fp16 rounds
    assert (moved != keys).any(1).nonzero()[:, 0].tolist() == pairs.rows.tolist()
    expected = (moved - keys).square().sum(1) / store.header.scale
    np.testing.assert_allclose(revised.columns["shift"], expected, rtol=1e-5)


def test_shifts_by_frequency_match_a_hand_worked_case(tmp_path):
    values, keys = [1] * 30 + [2] * 10, torch.arange(40.0)[:, None]
    original = store_of(tmp_path / "original", keys, values)
    revised = store_of(tmp_path / "revised", keys + 2 * (keys >= 35), values)
    rare, common = shifts_by_frequency(original, revised, np.arange(24, 40))
    shift = pytest.approx(2 / original.header.scale)
    assert rare == {"frequency": "1 to 29", "keys": 25, "trained": 100, "shift": shift}
    assert common == {"frequency": "30 to 299", "keys": 75, "trained": 20, "shift": 0}


def test_held_out_pairs_take_their_twins_with_them_and_are_never_queries(tmp_path):
    content = content_of(clustered(1_200, 4), np.arange(1_200) % 5, sentence=2)
    twins = [Edited(Pair(f"source {number // 2}", f"target {number}")) for number in range(600)]
    store = write_datastore(tmp_path, replace(content, pairs=twins))
    asked, hidden = contrastive.hold_out(store)
    assert len({number // 2 for number in asked}) == len(asked) == 45
    assert set(hidden) == {twin for number in asked for twin in (number, number ^ 1)}
    assert mined(store, 4)[1].held_out.tolist() == asked
    queries = set(store.columns["pair"][np.load(tmp_path / "link_queries.npy")])
    assert queries == set(range(600)) - set(hidden)

    data = Counterparts([store], [torch.ones(5, 4)])
    change = TrainedReviser(Reviser(8, 8, 4), data, Runtime(), MinedLinks(tmp_path)).change()
    revised = Store.of(change.applied_to(store, store.header).in_ram(), None, CPU)
    assert untaught(revised) == [twins[number].pair for number in hidden]


def test_a_store_too_small_to_judge_keeps_its_keys_and_says_so(cli, configure):
    status, out, err = cli("stage=revise", "reviser.amount=auto")
    assert (status, "leaves the keys as they are: too few pairs" in err) == (0, True)
    before, after = re.search(r"dev: (\S+) before, (\S+) after", out).groups()
    assert before == after
    settings = configure(reviser={"amount": "auto"})
    original, revised = pipeline.datastore(settings), pipeline.revise(settings)
    assert (revised.keys == original.keys).all()
    assert revised.columns.keys() == original.columns.keys()


@pytest.mark.parametrize(("helps", "expected"), [(None, 0), (1, 0.5), (2, 1)])
def test_the_keys_move_as_far_as_translates_held_out_pairs_best(
    configure, root, monkeypatch, helps, expected
):
    tiny.write_domain(root / "it", 0, train=220)
    references, stores = dict(tiny.pairs(220, 0)), []

    def translate(translator, sources):
        stores.append(translator.retrieval.store)
        assert not any(stores[-1].matches(source) for source in sources)
        is_good = len(stores) - 1 == helps
        return [SimpleNamespace(text=references[source] if is_good else "") for source in sources]

    monkeypatch.setattr(Translator, "translate", translate)
    settings = configure(reviser={"amount": "auto", "lr": 0.01, "batch_size": 64})
    result = pipeline.run("revise", settings)
    trials = result["revision"]["amount"]["trials"]
    assert [trial["amount"] for trial in trials] == [0, 0.5, 1]
    assert result["resolved"]["reviser"]["amount"] == expected
    original, revised = pipeline.datastore(settings), pipeline.revise(settings)
    judged = stores[helps or 0]
    assert (revised.keys == judged.shards[0].entries.keys).all()
    assert (revised.keys != original.keys).any() == bool(expected)

    # The scale follows the held-out states' nearest distance, here by brute force.
    pair = original.columns["pair"]
    held_out = np.isin(pair, list(judged.shards[0].hidden))
    before, after = (
        (
            torch.cdist(original.keys_at(held_out), store.keys_at(~held_out)).amin(1).median() ** 2
        ).clamp_min(original.header.scale / 2)
        for store in (original, revised)
    )
    assert revised.header.scale == pytest.approx(
        original.header.scale * float(after / before), rel=1e-3
    )


def test_another_amount_trains_nothing_again(configure, builds):
    stores = [pipeline.revise(configure(reviser={"amount": amount})) for amount in (1, 0.5)]
    assert builds["reviser"] == 1
    assert stores[0].columns["shift"].sum() > 2 * stores[1].columns["shift"].sum() > 0
