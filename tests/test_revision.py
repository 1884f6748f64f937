import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.training.loop import fit
from knnmt_exp.training.reviser import ReviserLearner
from knnmt_exp.transforms.reviser import Revision
from knnmt_exp.transforms.revision import mining
from knnmt_exp.transforms.revision.mining import MinedPairs, write_neighbours, write_pairs
from knnmt_exp.transforms.revision.network import (
    Counterparts,
    Reviser,
    TrainedReviser,
    revision_loss,
)
from knnmt_exp.transforms.revision.released import write_released_pairs
from tests.stores import clustered, indexed, store_of


def self_join(store, k, same_token=False):
    write_neighbours(store.path, indexed(store), k, Runtime(), same_token)
    return np.load(store.path / "neighbours.npy")


def test_mining_matches_a_hand_worked_case(tmp_path):
    values = [7, 7, 7, 8, 9]
    downstream = store_of(tmp_path / "down", [[0.0], [1], [3], [10], [12]], values)
    upstream = store_of(tmp_path / "up", [[100.0], [200], [300], [400], [500]], values)
    neighbours = self_join(downstream, 2)
    assert neighbours.tolist() == [[1, 2], [0, 2], [1, 0], [4, 2], [3, 2]]
    # Count is 2, 2, 4, 1, 1 and Freq is 3, 3, 3, 1, 1, so the ratios are .67, .67, 1.33, 1, 1.
    write_pairs(tmp_path, neighbours, upstream, r=60)
    pairs = MinedPairs(tmp_path)
    assert pairs.rows.tolist() == [2, 3, 4]
    assert pairs.mean_queries[:, 0].tolist() == [(100 + 200 + 400 + 500) / 4, 500, 400]


def test_same_token_mining_keeps_the_querys_token_from_other_sentences(tmp_path):
    # Three sentences of two rows. Rows 0 and 1 share a token, but also a sentence.
    store = store_of(tmp_path, [[0.0], [1], [3], [10], [12], [30]], [7, 7, 7, 8, 8, 9], sentence=2)
    neighbours = self_join(store, 2, same_token=True)
    assert neighbours.tolist() == [[-1, 2], [-1, 2], [1, 0], [4, -1], [3, -1], [-1, -1]]
    write_pairs(tmp_path, neighbours, store, r=100)
    assert MinedPairs(tmp_path).mean_queries[:, 0].tolist() == [3, 3, 0.5, 12, 10]


def test_the_released_pairs_match_a_hand_worked_case(tmp_path):
    values = [7, 7, 7, 8, 8]
    downstream = store_of(tmp_path / "down", [[0.0], [1], [3], [10], [12]], values)
    upstream = store_of(tmp_path / "up", [[100.0], [200], [300], [400], [500]], values)
    # The hits are 2, 2, 4, 1, 1, so their shares of their token's are .25, .25, .5, .5, .5.
    write_released_pairs(tmp_path, self_join(downstream, 2), upstream, downstream, r=40)
    pairs = MinedPairs(tmp_path)
    assert pairs.rows.tolist() == [1, 0, 4, 2]
    assert pairs.mean_queries[:, 0].tolist() == [300, 300, 400, 400]
    assert pairs.margins.tolist() == [4, 9, 4, 49]


def test_a_key_is_never_its_own_neighbour_even_among_duplicates(tmp_path):
    neighbours = self_join(store_of(tmp_path, torch.ones(12, 4)), 3)
    assert (neighbours >= 0).all()
    assert (neighbours != np.arange(12)[:, None]).all()


def test_a_store_of_one_key_has_nothing_to_mine(tmp_path):
    store = store_of(tmp_path, [[1.0]])
    with pytest.raises(UserError, match="nothing to mine"):
        write_pairs(tmp_path, self_join(store, 8), store, 30)


@given(st.integers(0, 1_000), st.sampled_from([10, 30, 100]))
def test_streamed_pairs_equal_a_plain_loop(seed, r):
    chance = np.random.default_rng(seed)
    neighbours, values = chance.integers(-1, 25, (40, 3)), chance.integers(0, 5, 40)
    queries = {row: np.nonzero(neighbours == row)[0] for row in range(40) if row in neighbours}
    ranked = sorted(queries, key=lambda row: -len(queries[row]) / sum(values == values[row]))
    kept = sorted(ranked[: -(-len(ranked) * r // 100)])
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setattr(mining, "CHUNK", 7)
        patch.setattr(mining, "PAIRS_A_CHUNK", 4)
        store = store_of(Path(name), clustered(40, 4), values)
        write_pairs(Path(name), neighbours, store, r)
        pairs = MinedPairs(Path(name))
        assert pairs.rows.tolist() == kept
        expected = [store.keys[queries[row]].astype(float).mean(0) for row in kept]
        np.testing.assert_allclose(pairs.mean_queries, expected, atol=4e-3)


@pytest.mark.parametrize("alpha", [0, 0.4, 2])
def test_the_loss_has_its_minimum_where_the_formula_says(alpha):
    keys, queries = clustered(5, 8), clustered(5, 8, seed=1)
    best = ((queries - keys) / (1 + alpha)).requires_grad_()
    loss = revision_loss(keys, best, queries, alpha)
    loss.backward()
    assert best.grad.abs().max() < 1e-6
    assert loss < revision_loss(keys, best + 0.01, queries, alpha)


def test_the_loss_of_a_hand_worked_pair():
    key, shift, query = torch.tensor([[[1.0, 0]], [[1.0, 2]], [[5.0, 6]]])
    assert revision_loss(key, shift, query, alpha=2) == (9 + 16) + 2 * (1 + 4)
    assert [revision_loss(key, shift, query, 2, margin) for margin in (20, 30)] == [15, 10]


@pytest.mark.parametrize("models", [1, 2])
def test_a_trained_reviser_moves_each_key_to_that_minimum(tmp_path, models):
    values = np.arange(64) % 4
    keys, offsets = clustered(64, 8), torch.randn(4, 8, generator=torch.Generator().manual_seed(0))
    stores = [store_of(tmp_path / name, keys, values) for name in ("up", "down")]
    data = Counterparts(stores[:models], [100 * offsets] * models)
    np.save(tmp_path / "rows.npy", np.arange(64))
    np.save(tmp_path / "margins.npy", np.zeros(64, np.float32))
    np.save(tmp_path / "mean_queries.npy", (keys + offsets[values]).numpy())
    settings = Revision(method="same_token", alpha=1, hidden=64, lr=6e-3, batch_size=8)
    learner = ReviserLearner(data, MinedPairs(tmp_path), settings, seed=0)
    fit(learner, 25, 1, Runtime(), tmp_path / "checkpoints")
    learner.reviser.save(tmp_path)
    (revised,) = TrainedReviser(Reviser.load(tmp_path), data, Runtime()).keys()
    np.testing.assert_allclose(revised, keys + offsets[values] / 2, atol=0.1)
