"""Smaller stores, on keys placed by hand and then through the pipeline."""

import math

import numpy as np
import pytest
import torch

from knnmt_exp import pipeline
from knnmt_exp.errors import UserError
from knnmt_exp.memory.scale import typical_distance
from knnmt_exp.memory.scanning import nearest_others
from knnmt_exp.transforms.greedy_merge import GreedyMerge, merged
from knnmt_exp.transforms.plac import Plac
from knnmt_exp.transforms.projection import Projection, loss
from tests import tiny
from tests.stores import in_ram


def applied(transform, store):
    entries = store.shards[0].entries
    return transform.apply(entries, store=store).applied_to(entries, entries.header).in_ram()


def on_a_line(*places):
    return [[place, 0.0] for place in places]


def test_a_row_is_never_its_own_neighbour_even_among_equal_keys():
    store = in_ram(on_a_line(0, 0, 0, 5))
    near = nearest_others(store, store.shards[0].entries, np.arange(4), 4)
    assert [sorted(row) for row in near[:, :2].tolist()[:3]] == [[1, 2], [0, 2], [0, 1]]
    assert near[:, 2:].tolist()[:3] == [[3, -1]] * 3


def test_plac_drops_only_known_rows_with_known_neighbours():
    # The model errs at 20, which is among the two nearest to 21 and 23.
    keys, values = on_a_line(0, 1, 3, 20, 21, 23), [1, 2, 3, 4, 5, 6]
    store = in_ram(keys, values, best=[1, 2, 3, 9, 5, 6])
    assert applied(Plac(share=0.9, neighbours=2), store).values.tolist() == [4, 5, 6]
    assert applied(Plac(share=0.9, neighbours=1), store).values.tolist() == [4, 5]
    capped = applied(Plac(share=0.4, neighbours=2), store).values.tolist()
    assert (len(capped), capped[1:]) == (4, [4, 5, 6])


def test_a_row_absorbs_only_lone_neighbours_and_only_while_it_is_left():
    near = np.array([[1, -1], [0, 2], [1, 0], [2, -1]])
    assert merged(near, np.array([0, 1, 2, 3])).tolist() == [2, 0, 0, 2]
    assert merged(near, np.array([1, 0, 2, 3])).tolist() == [0, 3, 0, 1]


def test_merged_rows_keep_their_tokens_weight():
    store = in_ram(on_a_line(0, 0, 0, 9, 10), [7, 7, 7, 7, 8])
    entries = applied(
        GreedyMerge(neighbours=1, narrower=1), in_ram(on_a_line(0, 1, 9, 10), [7, 7, 7, 8])
    )
    assert (entries.values.tolist(), entries.columns["weight"].tolist()) == ([7, 7, 8], [2, 1, 1])
    weights = applied(GreedyMerge(narrower=1), store).columns["weight"]
    assert (len(weights) < 5, weights.sum()) == (True, 5)


def test_the_projections_loss_by_hand():
    queries, keys = torch.tensor([[0.0], [9.0]]), torch.tensor([[0.0], [1.0], [2.0]])
    right, barred = torch.tensor([[1, 1, 0], [0, 0, 1]]), torch.tensor([[1, 0, 0], [1, 1, 1]])
    expected = -math.log(math.exp(-1 / 2) / (math.exp(-1 / 2) + math.exp(-4 / 2))) / 2
    assert float(loss(queries, keys, right.bool(), barred.bool(), 2)) == pytest.approx(expected)


def test_a_learned_projection_finds_what_pca_throws_away():
    chance = torch.Generator().manual_seed(0)
    values = torch.randint(2, (600,), generator=chance)
    keys = torch.randn(600, 16, generator=chance) * torch.tensor([2.0] * 15 + [0.1])
    keys[:, 15] += 2.0 * values  # the one dimension that tells the token varies the least
    store = in_ram(keys, values)

    def accuracy(steps):
        narrow = applied(Projection(narrower=2, steps=steps, lr=0.05), store)
        scales = [
            typical_distance(e.keys, e.columns["pair"]) for e in (narrow, store.shards[0].entries)
        ]
        assert (narrow.width, scales[0]) == (8, pytest.approx(scales[1], rel=0.02))
        projected = narrow.header.key_space.project(keys)
        torch.testing.assert_close(projected, narrow.keys_at(slice(None)), atol=0.02, rtol=0.01)
        nearest = torch.cdist(projected, projected).fill_diagonal_(torch.inf).argmin(1)
        return (values[nearest] == values).float().mean()

    assert accuracy(0) < 0.7 < 0.95 < accuracy(40)


@pytest.mark.parametrize("name", ["plac", "greedy_merge", "projection"])
def test_a_compressed_store_is_revised_exported_and_added_to(name, configure, tmp_path):
    steps = {"steps": 3, "narrower": 2} if name == "projection" else {}
    ours, wanted = tmp_path / "ours", {"compression": {"name": name, **steps}, "system": "revised"}
    entries = pipeline.revise(configure(**wanted, export=str(ours)))
    assert entries.header.transforms == {"reviser": "revision", "compression": name}
    assert entries.width == {"plac": 32, "greedy_merge": 8, "projection": 16}[name]
    settings = configure(store=str(ours), **tiny.MEMORY_ALONE, search={"max_length_ratio": 2})
    assert pipeline.engine(settings).accept("a day", "ein tag")
    translator = pipeline.translator(settings)
    assert len(translator.retrieval.store) == len(entries) + len("▁ein▁tag") - 1
    assert translator.translate(["a day"])[0].text == "ein tag"


def test_a_projected_store_is_scored_and_refuses_corrections_of_another_width(configure, tmp_path):
    narrow = {"compression": {"name": "projection", "steps": 0, "narrower": 1}}
    plain, rotated = (
        pipeline.evaluate(configure(**each))["systems"]["knn"] for each in ({}, narrow)
    )
    assert rotated["retrieval_accuracy"] == pytest.approx(plain["retrieval_accuracy"], abs=2)
    pipeline.engine(configure()).save(tmp_path / "saved")
    with pytest.raises(UserError, match="another compression"):
        pipeline.engine(configure(**narrow)).load(tmp_path / "saved")
