import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from knnmt_exp import pipeline
from knnmt_exp.combiners.adaptive import Adaptive
from knnmt_exp.combiners.base import Knn, mix
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.combiners.gated import Gated
from knnmt_exp.combiners.kmeans import ROUNDS, KMeans, relevant
from knnmt_exp.combiners.kok import Kok
from knnmt_exp.combiners.learned import Evidence
from knnmt_exp.combiners.robust import Robust
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.decoding.stepper import ModelStepper
from knnmt_exp.errors import UserError
from knnmt_exp.memory.growing import GrowingStore
from knnmt_exp.memory.trail import Trail
from tests import tiny
from tests.stores import clustered

MODEL = torch.arange(1.0, 11)[None].div(55).log()
KNN = Knn(k=8, lambda_=0.5, temperature=10, scale=30)


def around_zero(keys, tokens=None, k=None, mean=0.0):
    """The neighbours of the origin among these keys, late in a translation."""
    keys = torch.as_tensor(keys, dtype=torch.float32)
    store = GrowingStore(keys.shape[1], CPU)
    store.add(keys, torch.tensor(tokens or [0] * len(keys), dtype=torch.long))
    found = store.search(torch.zeros(1, keys.shape[1]), k or len(keys))
    return replace(found, trail=Trail(found.distances[:, :1], torch.tensor([[mean]])))


def test_token_zero_counts_among_the_distinct_tokens():
    found = around_zero(torch.arange(8.0)[:, None], [0, 0, 5, 5, 0, 7, 7, 7])
    assert found.distinct().tolist() == [[1, 1, 2, 2, 2, 3, 3, 3]]


@pytest.mark.parametrize(
    ("key", "mean", "expected"),
    [(0.0, 0.0, 0.8), (4.0, 20.0, 0.2943), (8.0, 0.0, 0.0), (2.0, 40.0, 0.2943), (0.0, 99.0, 0.8)],
)
def test_the_gate_falls_with_the_nearest_distance_and_the_mean_so_far(key, mean, expected):
    gated = Gated(0.8, 10, reach=16, drift=20, plausibility=0.5)
    assert gated(around_zero([[key]], mean=mean), MODEL).item() == pytest.approx(expected, abs=1e-4)


def test_a_trail_counts_the_first_distances_more_stepwise_or_at_once():
    nearest = torch.tensor([[1.0], [4], [3]])
    expected = [[4, 4], [7, 5.5], [4, 5]]
    assert torch.cat(Trail.along(nearest), 1).tolist() == expected
    mean = torch.zeros(1, 1)
    stepwise = [torch.cat(Trail.extending(mean, nearest[[i]], i + 1), 1) for i in range(3)]
    assert torch.cat(stepwise).tolist() == expected


def test_each_hypothesis_keeps_its_own_trail(configure):
    translator = pipeline.translator(configure(runtime={"precision": "fp32"}))
    model, seen = translator.model, []
    retrieval = replace(translator.retrieval, combiner=lambda n, _: seen.append(n) or n.softmax(1))
    sources = model.tokenizer.encode_sources([source for source, _ in tiny.pairs(2, seed=3)])
    stepper = ModelStepper(model.decoder.start(sources, 2, 4), retrieval)
    with torch.inference_mode():
        for tokens, parents in ([[0], [0]], [[0, 0], [0, 0]]), ([[5, 6], [7, 8]], [[0, 1], [1, 0]]):
            stepper.candidates(torch.tensor(tokens), 1)
            stepper.reorder(torch.tensor(parents))
        stepper.keep(torch.tensor([1]))
        stepper.candidates(torch.tensor([[9, 9]]), 1)
    first, second, third = (found.trail.latest[:, 0] for found in seen)
    torch.testing.assert_close(seen[2].trail.mean[:, 0], (first[1] + second[[3, 2]] + third) / 3)


def test_the_gate_prefers_a_neighbour_that_the_model_finds_plausible():
    # The model gives tokens 0 and 8 odds of 1 to 9, and the square root of that is 1 to 3.
    shares = Gated(0.8, 10, 16, 20, 0.5)(around_zero([[0.0], [0.0]], [0, 8]), MODEL)
    assert sorted(shares[0].tolist()) == pytest.approx([0.2, 0.6])


def test_kmeans_matches_a_hand_worked_case():
    # The clusters are {-2} and {3, 4}, centred 2 and 3.5 away. At w = 2, 4, 9, 16 become 2, 18, 32.
    shares = KMeans(0.2, 10, w=2)(around_zero([[-2.0], [3], [4]]), MODEL)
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
    assert torch.equal(KMeans(0.3, 7, w=1)(found, MODEL), Fixed(0.3, 7)(found, MODEL))


def constant(layer, outputs):
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(outputs)


def test_adaptive_matches_a_hand_worked_case():
    adaptive = Adaptive(replace(KNN, k=2))
    constant(adaptive.choose[-1], [math.log(p) for p in (0.2, 0.3, 0.5)])
    shares = adaptive(around_zero([[0.0, 0], [1, 3]]), MODEL)
    assert shares[0].tolist() == pytest.approx([0.6655, 0.1345], abs=1e-4)


def test_the_networks_have_their_published_sizes():
    sizes = [
        sum(p.numel() for p in net.parameters())
        for net in (Adaptive(KNN), Robust(KNN, torch.zeros(1), 4))
    ]
    assert sizes == [709, 652]


def test_robust_matches_a_hand_worked_case():
    robust = Robust(replace(KNN, k=2), confidence=torch.tensor([0.0, -1.0]), width=2)
    constant(robust.of_retrieval[-1], [math.log(3), 0.0])  # sharpness 0.1
    constant(robust.of_model, [0.0])  # so lambda is 3 / 4
    constant(robust.of_neighbour[0], [0.0] * 4)
    constant(robust.of_neighbour[2], [0.0])
    robust.of_neighbour[0].weight.data[0, 0] = robust.of_neighbour[2].weight.data[0, 0] = 1
    weights = torch.tensor([0, math.tanh(-1) - 0.1 * 10]).exp()
    shares = robust(around_zero([[0.0, 0], [1, 3]]), MODEL)
    torch.testing.assert_close(shares[0], 0.75 * weights / weights.sum())


def test_robust_plants_a_missing_label_first_and_only_early_in_training():
    robust, found = (
        Robust(replace(KNN, k=3), torch.zeros(3), 1),
        around_zero([[1.0], [2], [3]], [4, 5, 6]),
    )
    evidence = Evidence(found, -torch.ones(1, 3), -torch.ones(1, 3), MODEL[:, :8])

    def perturbed(label, step):
        return robust.perturbed(evidence, torch.tensor([label]), torch.tensor([-7.0]), step)

    planted = perturbed(9, 0)
    assert planted.neighbours.tokens.tolist() == [[9, 4, 5]]
    assert planted.now.tolist() == planted.then.tolist() == [[-7, -1, -1]]
    assert planted.neighbours.distances[0].tolist() == pytest.approx([0, 1, 4], abs=0.2)
    assert perturbed(5, 0).neighbours.tokens.tolist() == [[4, 5, 6]]
    assert torch.equal(perturbed(9, 10**6).neighbours.distances, found.distances)


def test_kok_weights_distances_forwards_and_counts_backwards():
    found = around_zero(torch.arange(1.0, 9)[:, None], [0, 0, 5, 5, 0, 7, 7, 7])
    weights = torch.tensor([1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128, 1 / 256, 1 / 256])
    counts = torch.tensor([1, 1, 2, 2, 2, 3, 3, 3])
    expected = torch.cat([weights * torch.arange(1, 9) ** 2, weights.flip(0) * counts])
    torch.testing.assert_close(Kok(KNN, GrowingStore(16, CPU)).look(found)[0], expected)


def test_kok_trusts_retrieval_as_often_as_it_beat_the_model():
    kok, found = Kok(replace(KNN, k=2), GrowingStore(4, CPU)), around_zero([[1.0], [2]], [3, 3])
    kok.learn(found, torch.tensor([3]), torch.tensor([-1.0]))
    assert kok(found, MODEL).sum() == 0  # fewer than k cases
    kok.learn(found, torch.tensor([4]), torch.tensor([-1.0]))
    assert kok(found, MODEL).sum().item() == pytest.approx(0.5)
    assert kok(around_zero([[11.0], [12]], [3, 3]), MODEL).sum() == 0  # beyond tau


def trusting_kok():
    policy = GrowingStore(16, CPU)
    policy.add(torch.zeros(8, 16), torch.ones(8))
    return Kok(KNN, policy)


COMBINERS = {
    "gated": lambda: Gated(0.9, 10, 100, 100, 0.15),
    "kmeans": lambda: KMeans(0.5, 10, 2),
    "adaptive": lambda: Adaptive(KNN),
    "robust": lambda: Robust(KNN, -torch.ones(3), 4),
    "kok": trusting_kok,
}


@pytest.mark.parametrize("name", COMBINERS)
@pytest.mark.parametrize("entries", [0, 1, 3])
@torch.no_grad()
def test_every_combiner_survives_a_tiny_store(name, entries):
    found = around_zero(torch.eye(4)[:entries], [2] * entries, k=8)
    shares = COMBINERS[name]()(found, MODEL)
    assert (shares[0, entries:] == 0).all()
    assert (shares[0, :entries] > 0).all()
    probs = mix(MODEL.clone(), found, shares).exp()
    assert probs.sum().item() == pytest.approx(1)
    assert entries or torch.allclose(probs, MODEL.exp())


# Robust's training loss starts low, since it plants the labels at first.
@pytest.mark.parametrize(("name", "loss"), [("adaptive", "train_loss"), ("robust", "dev_loss")])
def test_a_learned_combiner_trains_on_original_and_revised_keys(name, loss, configure, builds):
    settings = configure(
        combiner={"name": name, "epochs": 4, "lr": 0.03}, systems=["knn", "revised"]
    )
    result = pipeline.compare(settings)
    curves = [epochs for step, epochs in result["training"].items() if step.startswith("combiner")]
    assert len(curves) == 2
    assert all(epochs[-1][loss] < epochs[0][loss] for epochs in curves)
    assert builds["confidence"] == (name == "robust")  # one number a row serves both stores


def test_a_learned_combiner_never_sees_the_stores_own_sentences(configure, root, caplog):
    combiner = {"name": "adaptive", "epochs": 1}
    with pytest.raises(UserError, match="not in the store"):
        pipeline.train_combiner(configure(combiner=combiner, data={"dev": str(root / "it/train")}))
    tiny.write_pairs(root / "it" / "dev", tiny.pairs(34, seed=0)[28:])  # train is the first 30
    settings = configure(combiner=combiner)
    pipeline.train_combiner(settings)
    assert "2 sentence(s) are in the store" in caplog.text
    (features,) = settings.cache_dir.glob("features/*/features.safetensors")
    assert load_file(features)["sentences"].unique().tolist() == [2, 3, 4, 5]
