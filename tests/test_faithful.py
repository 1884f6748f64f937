import json
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from knnmt_exp import pipeline
from knnmt_exp.combiners.faithful import SHIPPED, Faithful
from knnmt_exp.combiners.gated import Gated
from knnmt_exp.combiners.veto import Contrast, veto
from knnmt_exp.decoding import examples
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.entries import BUCKETS
from knnmt_exp.memory.overlap import Overlap, overlap, torch_overlap
from knnmt_exp.nmt.forced import padded
from knnmt_exp.scoring.faithfulness import is_fault, make_probes
from tests import tiny
from tests.stores import KNN, clustered, evidence_of, in_ram

TOKENS = st.lists(st.integers(0, 7), min_size=1, max_size=6)


@given(st.lists(st.integers(0, 7), min_size=12, max_size=12), st.lists(TOKENS, min_size=1))
def test_both_forms_of_overlap_equal_plain_sets(values, sources):
    store = in_ram(clustered(12, 16), values, sentence=3)  # each source equals its target
    found = store.search(clustered(len(sources), 16, seed=1), 4)
    source, best = padded(sources, -1)[0], torch.full((len(sources), 1), 2)
    marked, stored = torch.arange(BUCKETS) == 5, np.reshape(values, (4, 3)).tolist()

    def share(these, those):
        idf = [math.log(6 / (1 + sum(token in each for each in stored))) for token in these]
        return sum(w for w, token in zip(idf, these, strict=True) if token in those) / sum(idf)

    def fields(ours, row):
        theirs = stored[row // 3]
        has = [token in side for side in (ours, theirs) for token in (values[row], 2)]
        return [share(ours, theirs), share(theirs, ours), 3, theirs.count(5) - ours.count(5), *has]

    rows = zip(sources, found.ids.tolist(), strict=True)
    expected = torch.tensor([[fields(ours, row) for row in ids] for ours, ids in rows])
    asked = torch.stack([found.tokens, best.expand(-1, 4)], 2)
    torch.testing.assert_close(torch.stack(overlap(found, source, best, marked), 2), expected)
    on_a_gpu = torch_overlap(found.sources(9).long(), source, store.idf, marked, asked)
    torch.testing.assert_close(on_a_gpu, expected)


@pytest.mark.parametrize(
    ("here", "there", "differences", "expected"),
    [
        (0.3, 0.6, {}, 1),  # within the tolerance
        (0.001, 0.001, {}, 1),  # the domain's wording
        (0.1, 0.4, {}, 0.5**4),
        (0.1, 0.4, {"of_theirs": 0.65}, 0.5**2),
        (0.1, 0.4, {"of_ours": 0.5}, 1),  # no near-copy
        (0.1, 0.4, {"of_ours": 0.5, "token_in_theirs": 1}, 0.5**4),
        (0.1, math.nan, {}, 1),
        (0.5, 0.5, {"token_in_theirs": 1}, 0),
        (0.5, 0.5, {"token_in_theirs": 1, "token_in_ours": 1}, 1),
        (0.1, 0.1, {"best_in_ours": 1}, 0.25),
        (0.1, 0.1, {"best_in_ours": 1, "best_in_theirs": 1}, 1),
        (0.5, 0.5, {"more_marked": -1}, 0),
        (0.5, 0.5, {"more_marked": 1, "of_ours": 0.2}, 1),
    ],
)
def test_the_veto_matches_hand_worked_cases(here, there, differences, expected):
    fields = dict.fromkeys(Overlap._fields, 0) | {"of_ours": 1, "of_theirs": 1} | differences
    sources = Overlap(*(torch.tensor([[float(value)]]) for value in fields.values()))
    here, there, best_here = torch.tensor([here, there, 0.75]).log().view(3, 1, 1)
    seen = Contrast(here, there, torch.tensor([[7]]), best_here, sources)
    assert veto(torch.tensor([[3]]), seen, 2.0).item() == pytest.approx(expected, abs=1e-5)


@torch.no_grad()
def shares(seed=0, units=1.0, shift=None, **knn):
    chance = np.random.default_rng(seed)
    columns = dict.fromkeys(["confidence", "best_confidence"], -chance.random(40))
    columns |= {} if shift is None else {"shift": np.full(40, shift)}
    store = in_ram(clustered(40, 16, seed) * units, chance.integers(10, size=40), 4, **columns)
    knn = replace(KNN, **{"lambda_": 1, "scale": 30 * units**2, "temperature": 9 * units**2} | knn)
    found = store.search(clustered(3, 16, seed + 1) * units, knn.k)
    log_probs = torch.tensor(chance.dirichlet(np.ones(10), 3)).float().log()
    return Faithful().for_store(store, knn).shares(evidence_of(found, log_probs, knn, step=5))


@given(st.integers(0, 1000), st.integers(1, 50))
def test_the_settings_keep_their_meaning_in_any_units(seed, k):
    whole = shares(seed, k=k)
    assert whole.shape == (3, k)
    assert whole.min() >= 0
    assert whole.sum(1).max() <= 1 + 1e-6
    torch.testing.assert_close(shares(seed, k=k, lambda_=0.25), whole / 4)
    torch.testing.assert_close(shares(seed, k=k, units=8), whole)
    assert not shares(seed, k=k, temperature=1e-6)[:, 1:].any()


def test_only_a_key_that_moved_is_judged_otherwise():
    for unmoved in (0, np.nan):  # NaN is that of an added pair
        torch.testing.assert_close(shares(shift=unmoved), shares())
    assert (shares(shift=0.1) - shares()).abs().max() > 1e-3


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size < 100_000


def test_fitting_needs_no_dev_set_and_its_weights_can_be_named(configure, root, monkeypatch):
    for path in (root / "it").glob("dev.*"):
        path.unlink()
    asked, collect = [], examples.collect_features

    def watched(model, retrieval, sources, targets):
        asked.extend(retrieval.store.matches(model.tokenizer.decode(each)) for each in sources)
        return collect(model, retrieval, sources, targets)

    monkeypatch.setattr(examples, "collect_features", watched)
    weights = pipeline.train_combiner(configure(combiner={"epochs": 3})) / "combiner.safetensors"
    assert len(asked) >= 30
    assert not any(asked)  # none of them could find itself
    asked.clear()
    fitted = pipeline.evaluate(configure(combiner={"epochs": 3, "fit": True}, knn={"lambda": 0.5}))
    assert not asked  # nothing was fitted again
    ((first, *_, last),) = fitted["training"].values()
    assert last["train_loss"] < first["train_loss"]
    named = pipeline.translator(configure(combiner={"weights": weights})).retrieval.ready
    torch.testing.assert_close(dict(named._trained.state_dict()), load_file(weights))


def test_mistakes_in_fitting_are_explained(configure, root):
    with pytest.raises(UserError, match="needs 20 pairs, and the store has 5"):
        pipeline.train_combiner(configure(data={"max_train": 5}))
    with pytest.raises(UserError, match="does not hold the weights"):
        pipeline.evaluate(configure(combiner={"weights": next((root / "it").iterdir())}))


DOSE = Pair("The dose is 20 mg a day.", "Die Dosis ist 20 mg am Tag.")
BAN = Pair("The tablets must not be chewed.", "Die Tabletten dürfen nicht gekaut werden.")


def test_probes_change_one_thing_and_know_a_fault():
    probes = {probe.kind: probe for probe in make_probes([DOSE, BAN], "en", "de", seed=0)}
    number, invented, lost = (
        probes[kind] for kind in ("numbers_lost", "negations_invented", "negations_lost")
    )
    assert number[2:4] == tuple(text.replace("20", number.number) for text in DOSE[:2])
    assert invented[2:4] == ("The tablets must be chewed.", "Die Tabletten dürfen gekaut werden.")
    assert lost.source == "The dose is not 20 mg a day."
    assert all(is_fault(probe, probe.stored.target, "de") for probe in probes.values())
    right = [(number, number.target), (invented, invented.target), (lost, "Keine 20 mg.")]
    assert not any(is_fault(probe, text, "de") for probe, text in right)
    assert is_fault(number, f"1{number.number} mg", "de")
    assert [probe.kind for probe in make_probes([DOSE, BAN], "en", "xx", 0)] == ["numbers_lost"]


def test_a_store_with_nothing_to_change_is_refused(configure, root):
    tiny.write_pairs(root / "it" / "train", [("a b", "c d")])
    with pytest.raises(UserError, match="no sentence of 5 to 24 words"):
        pipeline.run("faithfulness", configure())


STORED = [
    DOSE,
    BAN,
    Pair("Tighten the screw to 25 Nm.", "Schraube mit 25 Nm anziehen."),
    Pair("The link expires after 24 hours.", "Der Link läuft nach 24 Stunden ab."),
    Pair("The backup was created successfully.", "Die Sicherung wurde erfolgreich erstellt."),
]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """t5-small and a few stored pairs."""
    folder = tmp_path_factory.mktemp("real")
    (folder / "memory.tsv").write_text("".join(f"{p.source}\t{p.target}\n" for p in STORED))
    values = {"data": {"train": folder / "memory.tsv"}, "cache_dir": folder, "output_dir": folder}
    return SimpleNamespace(
        folder=folder, settings=lambda **more: pipeline.Settings.from_dict(values | more)
    )


def test_the_stage_finds_a_blind_memorys_faults_and_none_in_the_default(real):
    blind = pipeline.run("faithfulness", real.settings(combiner="fixed", knn={"lambda": 0.95}))
    assert blind["probes"] == {"numbers_lost": 3, "negations_invented": 1, "negations_lost": 2}
    assert all(blind["faults"]["knn"].values())
    lines = map(json.loads, (real.folder / "faults.jsonl").read_text().splitlines())
    assert BAN.target in [line["translation"] for line in lines]
    faults = pipeline.run("faithfulness", real.settings())["faults"]
    assert faults["knn"] == faults["nmt"] == dict.fromkeys(blind["probes"], 0)


@pytest.mark.parametrize("combiner", [Faithful, Gated])
def test_a_near_copy_keeps_its_own_value_and_the_stored_wording(real, combiner):
    translator = pipeline.translator(real.settings(combiner=combiner.name))
    lines = translator.translate(["The link expires after 48 hours.", STORED[2].source])
    assert [line.text for line in lines] == ["Der Link läuft nach 48 Stunden ab.", STORED[2].target]
