import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp import pipeline
from knnmt_exp.combiners import kok
from knnmt_exp.combiners.adaptive import Adaptive, MetaK
from knnmt_exp.combiners.faithful import Faithful
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.combiners.gated import Gated, trail
from knnmt_exp.combiners.kmeans import ROUNDS, Kmeans, relevant
from knnmt_exp.combiners.robust import Calibration, Robust
from knnmt_exp.decoding import forcing
from knnmt_exp.decoding.stepper import ModelStepper
from knnmt_exp.errors import UserError
from tests import tiny
from tests.stores import KNN, clustered, evidence_of, in_ram, mixture

MODEL = torch.arange(1.0, 11)[None].div(55).log()


def around_zero(keys, tokens=None, k=None, **columns):
    """The neighbours of the origin among these keys."""
    keys = torch.as_tensor(keys, dtype=torch.float32)
    store = in_ram(keys, tokens or [0] * len(keys), **columns)
    return store.search(torch.zeros(1, keys.shape[1]), k or len(keys))


def shares_of(combiner, found, mean=0.0, **knn):
    return combiner.shares(
        evidence_of(found, MODEL, replace(KNN, **knn), trail=torch.tensor([[mean]]))
    )


def test_token_zero_counts_among_the_distinct_tokens():
    found = around_zero(torch.arange(8.0)[:, None], [0, 0, 5, 5, 0, 7, 7, 7])
    assert found.distinct().tolist() == [[1, 1, 2, 2, 2, 3, 3, 3]]


@pytest.mark.parametrize(
    ("key", "mean", "expected"),
    [(0.0, 0.0, 0.8), (4.0, 20.0, 0.2943), (8.0, 0.0, 0.0), (2.0, 40.0, 0.2943), (0.0, 99.0, 0.8)],
)
def test_the_gate_falls_with_the_nearest_distance_and_the_mean_so_far(key, mean, expected):
    shares = shares_of(Gated(reach=16, drift=20), around_zero([[key]]), mean, lambda_=0.8, scale=1)
    assert shares.item() == pytest.approx(expected, abs=2e-4)


def test_a_trail_counts_the_first_distances_more():
    state, found = {}, []
    for step, key in enumerate([[1.0, 0, 0], [2, 0, 0], [1, 1, 1]], 1):
        evidence = evidence_of(around_zero([key]), MODEL, replace(KNN, scale=1), step, **state)
        found.append(torch.cat(trail(evidence), 1)[0].tolist())
        state = evidence.state
    assert found == [[4, 4], [7, 5.5], [4, 5]]


def test_each_hypothesis_keeps_its_own_source_prefix_and_state(configure):
    translator, seen = pipeline.translator(configure()), []

    class Summing(Fixed):
        def shares(self, evidence):
            state, latest = evidence.state, evidence.prefix[:, -1:].sum(1)
            state["sum"] = state.get("sum", 0) + latest
            seen.append((evidence.source.tolist(), evidence.prefix.tolist(), state["sum"].tolist()))
            return super().shares(evidence)

    model, sources = translator.model, [[5, 6, 1], [7, 1]]
    hypotheses = replace(translator.retrieval, combiner=Summing()).start(model, sources)
    with torch.inference_mode():
        stepper = ModelStepper(model.decoder.start(sources, 2, 4), hypotheses)
        for tokens, parents in ([[0], [0]], [[0, 0], [0, 0]]), ([[5, 6], [7, 8]], [[0, 1], [1, 0]]):
            stepper.candidates(torch.tensor(tokens), 3)
            stepper.reorder(torch.tensor(parents))
        stepper.keep(torch.tensor([1]))
        stepper.candidates(torch.tensor([[9, 11]]), 3)
    assert seen[2] == ([[7, 1, -1]] * 2, [[8, 9], [7, 11]], [17, 18])


def test_the_gate_prefers_a_neighbour_that_the_model_finds_plausible():
    # The model gives tokens 0 and 8 odds of 1 to 9, and the square root of that is 1 to 3.
    shares = shares_of(Gated(plausibility=0.5), around_zero([[0.0], [0.0]], [0, 8]), lambda_=0.8)
    assert sorted(shares[0].tolist()) == pytest.approx([0.2, 0.6])


def test_kmeans_matches_a_hand_worked_case():
    # The clusters are {-2} and {3, 4}, centred 2 and 3.5 away. At w = 2, 4, 9, 16 become 2, 18, 32.
    shares = shares_of(Kmeans(w=2), around_zero([[-2.0], [3], [4]]), lambda_=0.2)
    weights = torch.tensor([-0.2, -1.8, -3.2]).exp()
    torch.testing.assert_close(shares[0], 0.2 * weights / weights.sum())


def test_the_nearest_key_can_be_in_the_farther_cluster():
    # The first key is nearest, at 2.5, but the other two are centred only 2.25 away.
    found = around_zero([[2.5, 0], [-2.25, 1.5], [-2.25, -1.75]])
    assert relevant(found).tolist() == [[False, True, True]]


def test_identical_keys_are_one_cluster():
    assert relevant(around_zero([[3.0, 1]] * 4)).all()


@given(st.integers(0, 10_000), st.integers(2, 8))
def test_batched_two_means_equals_lloyds_algorithm(seed, count):
    found = around_zero(torch.randn(count, 5, generator=torch.Generator().manual_seed(seed)), k=8)
    keys = found.keys()[0, :count].double()
    centres = keys[list(divmod(int(torch.cdist(keys, keys).argmax()), count))]
    for _ in range(ROUNDS):
        clusters = torch.cdist(keys, centres).argmin(1)
        centres = torch.stack([keys[clusters == i].mean(0) for i in (0, 1)])
    assert (
        relevant(found)[0, :count].tolist() == (clusters == centres.norm(dim=1).argmin()).tolist()
    )


def test_w_of_one_equals_fixed_exactly():
    found = around_zero(clustered(8, 16))
    assert torch.equal(shares_of(Kmeans(w=1), found), shares_of(Fixed(), found))


def constant(layer, outputs):
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(outputs)


def test_adaptive_matches_a_hand_worked_case():
    adaptive = MetaK(replace(KNN, k=2))
    constant(adaptive.choose[-1], [math.log(p) for p in (0.2, 0.3, 0.5)])
    shares = shares_of(Adaptive().with_network(adaptive), around_zero([[0.0, 0], [1, 3]]))
    assert shares[0].tolist() == pytest.approx([0.6655, 0.1345], abs=1e-4)


def test_the_networks_have_their_published_sizes():
    sizes = [sum(p.numel() for p in net.parameters()) for net in (MetaK(KNN), Calibration(KNN, 4))]
    assert sizes == [709, 652]


def test_robust_matches_a_hand_worked_case():
    robust = Calibration(replace(KNN, k=2), width=2)
    constant(robust.of_retrieval[-1], [math.log(3), 0.0])  # sharpness 0.1
    constant(robust.of_model, [0.0])  # so lambda is 3 / 4
    constant(robust.of_neighbour[0], [0.0] * 4)
    constant(robust.of_neighbour[2], [0.0])
    robust.of_neighbour[0].weight.data[0, 0] = robust.of_neighbour[2].weight.data[0, 0] = 1
    weights = torch.tensor([0, math.tanh(-1) - 0.1 * 10]).exp()
    shares = shares_of(
        Robust().with_network(robust), around_zero([[0.0, 0], [1, 3]], confidence=[0, -1])
    )
    torch.testing.assert_close(shares[0], 0.75 * weights / weights.sum())


def test_robust_plants_a_missing_label_first_and_only_early_in_training():
    network, found = Calibration(replace(KNN, k=3), 1), around_zero([[1.0], [2], [3]], [4, 5, 6])
    both = dict.fromkeys(["confidence", "stored_confidence"], -torch.ones(1, 3))
    features = Robust().features(evidence_of(found, MODEL)) | both

    def perturbed(label, progress):
        batch = features | {
            "labels": torch.tensor([label]),
            "label_log_probs": torch.tensor([-7.0]),
        }
        return Robust().perturbed(network, batch, progress)

    planted = perturbed(9, 0)
    assert planted["tokens"].tolist() == [[9, 4, 5]]
    assert planted["confidence"].tolist() == planted["stored_confidence"].tolist() == [[-7, -1, -1]]
    assert planted["distances"][0].tolist() == pytest.approx([0, 1, 4], abs=0.2)
    assert perturbed(5, 0)["tokens"].tolist() == [[4, 5, 6]]
    assert torch.equal(perturbed(9, 100)["distances"], found.distances)


def test_kok_weights_distances_forwards_and_counts_backwards():
    found = around_zero(torch.arange(1.0, 9)[:, None], [0, 0, 5, 5, 0, 7, 7, 7])
    weights = torch.tensor([1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128, 1 / 256, 1 / 256])
    counts = torch.tensor([1, 1, 2, 2, 2, 3, 3, 3])
    expected = torch.cat([weights * torch.arange(1, 9) ** 2, weights.flip(0) * counts])
    torch.testing.assert_close(kok.features(found, KNN)[0], expected)


def test_kok_trusts_retrieval_as_often_as_it_beat_the_model():
    knn, found = replace(KNN, k=2), around_zero([[1.0], [2]], [3, 3])
    rows = {"keys": np.zeros((2, 1)), "values": np.array([3, 4]), "confidence": -np.ones(2)}
    (cases,) = kok.Kok().remember(rows, found.store, knn).values()

    def trust(cases, found):
        ready = kok.Kok().for_store(in_ram(torch.zeros(len(cases), 1), kok_2=cases), knn)
        return shares_of(ready, found, k=2).sum().item()

    assert trust(cases[:1], found) == 0  # fewer than k cases
    assert trust(cases, found) == pytest.approx(0.5)
    assert trust(cases, around_zero([[11.0], [12]], [3, 3])) == 0  # beyond tau


COMBINERS = {
    "faithful": lambda: Faithful().for_store(in_ram(torch.zeros(1, 1)), KNN),
    "gated": Gated,
    "kmeans": Kmeans,
    "adaptive": lambda: Adaptive().with_network(MetaK(KNN)),
    "robust": lambda: Robust().with_network(Calibration(KNN, 4)),
    "kok": lambda: kok.Kok().for_store(in_ram(torch.zeros(8, 1), kok_8=np.ones((8, 17))), KNN),
}


@pytest.mark.parametrize("name", COMBINERS)
@pytest.mark.parametrize("entries", [1, 3])
@torch.no_grad()
def test_every_combiner_survives_a_tiny_store(name, entries):
    found = around_zero(torch.eye(4)[:entries], [2] * entries, k=8)
    shares = shares_of(COMBINERS[name](), found)
    assert (shares[0, entries:] == 0).all()
    assert (shares[0, :entries] > 0).all()
    probs = mixture(evidence_of(found, MODEL), shares)
    assert probs.sum().item() == pytest.approx(1)
    nothing = replace(found, valid=found.valid & False, distances=0 * found.distances)
    assert (shares_of(COMBINERS[name](), nothing) == 0).all()


# Robust's training loss starts low, since it plants the labels at first.
@pytest.mark.parametrize(("name", "loss"), [("adaptive", "train_loss"), ("robust", "dev_loss")])
def test_a_learned_combiner_trains_on_original_and_revised_keys(name, loss, configure):
    settings = configure(
        combiner={"name": name, "epochs": 4, "lr": 0.03}, systems=["knn", "revised"]
    )
    result = pipeline.compare(settings)
    curves = [epochs for step, epochs in result["training"].items() if step.startswith("combiner")]
    assert len(curves) == 2
    assert all(epochs[-1][loss] < epochs[0][loss] for epochs in curves)


def test_a_learned_combiner_never_sees_the_stores_own_sentences(
    configure, root, caplog, monkeypatch
):
    combiner = {"name": "adaptive", "epochs": 1}
    with pytest.raises(UserError, match="not in the store"):
        pipeline.train_combiner(configure(combiner=combiner, data={"dev": str(root / "it/train")}))
    tiny.write_pairs(root / "it" / "dev", tiny.pairs(34, seed=0)[28:])  # train is the first 30
    read, follow = [], forcing.follow
    monkeypatch.setattr(forcing, "follow", lambda *given: read.append(given) or follow(*given))
    pipeline.train_combiner(configure(combiner=combiner))
    assert "2 sentence(s) are in the store" in caplog.text
    ((model, _, _, targets, _),) = read
    assert [*map(model.tokenizer.decode, targets)] == [t for _, t in tiny.pairs(34, seed=0)[30:]]
