import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu

from knnmt_exp import pipeline
from knnmt_exp.artifacts import budget
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.nmt import model as models
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.steps.tuning import climb
from tests import tiny
from tests.test_store import opened


def own_text(tmp_path, **splits):
    stems = {
        split: str(tiny.write_pairs(tmp_path / split, pairs)) for split, pairs in splits.items()
    }
    return {"downstream": None, "data": {"root": None, **stems}}


def test_the_store_has_a_row_for_each_target_token_whatever_the_batches(
    configure, tmp_path, monkeypatch
):
    text = own_text(tmp_path, train=[("the", "das"), ("", ""), ("water", "sieht."), ("a", "a")])
    together = pipeline.datastore(configure(**text))
    monkeypatch.setattr(models, "length_batches", lambda n, _: [[i] for i, _ in enumerate(n)])
    singly = pipeline.datastore(configure(**text, cache_dir=str(tmp_path / "other")))
    assert len(together) == len(singly) == 4 + 7 + 2
    assert together.values.tolist() == singly.values.tolist()
    np.testing.assert_allclose(together.keys, singly.keys, atol=4e-3)
    lines, positions = together.origin(np.arange(13))
    assert lines.tolist() == [0] * 4 + [2] * 7 + [3] * 2
    assert positions.tolist() == [*range(4), *range(7), *range(2)]


def test_compare_scores_five_systems_and_a_second_run_builds_nothing(configure, tmp_path, builds):
    settings = configure(output_dir=str(tmp_path / "run"))
    result = pipeline.compare(settings)
    assert list(result["systems"]) == ["nmt", "finetuned", "knn", "knn_finetuned", "revised"]
    saved = json.loads((tmp_path / "run" / "result.json").read_text())
    references = (settings.data.root / "it" / "test.de").read_text().splitlines()
    hypotheses = (tmp_path / "run" / "hypotheses.txt").read_text().splitlines()
    assert saved["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score > 0
    assert saved["systems"]["knn"]["knn"]["lambda"] == 1
    revised, knn = saved["systems"]["revised"], saved["systems"]["knn"]
    assert revised["against_knn"]["chrf"]["difference"] == revised["chrf"] - knn["chrf"]
    builds.clear()
    assert pipeline.compare(settings) == result
    pipeline.evaluate(settings)
    assert not list(settings.output_dir.glob("hypotheses.*.txt"))
    assert not builds


def test_retrieval_accuracy_equals_a_brute_force_count(configure):
    settings = configure(knn={"k": 4, "temperature": 3})
    found = pipeline.evaluate(settings)["systems"]["knn"]["retrieval_accuracy"]["all"]
    with Cache(settings.cache_dir) as cache:
        store, dev = (
            cache.load(Recipes(settings).keys("knn", split)) for split in ("train", "dev")
        )
    right = 0
    for query, token in zip(dev.keys.astype(float), dev.values, strict=True):
        distances = ((store.keys - query) ** 2).sum(1)
        nearest = distances.argsort()[:4]
        right += (
            np.bincount(store.values[nearest], np.exp(-distances[nearest] / 3)).argmax() == token
        )
    assert found == pytest.approx(100 * right / len(dev))


def test_a_store_is_refused_by_a_fine_tuned_copy_of_its_model(configure, tmp_path):
    tuned = pipeline.translator(configure(system="finetuned")).model
    for system in ("knn", "revised"):
        upstream = pipeline.translator(configure(system=system))
        with pytest.raises(
            UserError, match=r"belongs to \S+ \(weights .*not to \S+ \+ it \(weights"
        ):
            Translator(tuned, retrieval=upstream.retrieval)


def test_an_exported_store_and_model_outlive_the_cache(configure, tmp_path):
    pipeline.finetune(configure(export=str(tmp_path / "model")))
    pipeline.datastore(configure(system="knn_finetuned", export=str(tmp_path / "store")))
    with pytest.raises(UserError, match="already exists"):
        pipeline.datastore(configure(export=str(tmp_path / "store")))
    with pytest.raises(UserError, match="inside the cache"):
        pipeline.datastore(configure(export=str(tmp_path / "cache" / "store")))
    shutil.rmtree(tmp_path / "cache")
    rebuilt = pipeline.datastore(configure(model={"name": str(tmp_path / "model")}))
    assert opened(tmp_path / "store").store.header == rebuilt.header


def test_a_general_set_is_scored_as_a_test_set_would_be(configure, root):
    other = str(root / "it" / "train")
    general = pipeline.evaluate(configure(data={"general": other}))["systems"]["knn"]["general"]
    alone = pipeline.compare(configure(data={"test": other}, systems=["nmt", "knn"]))
    assert general["bleu"] == alone["bleu"] > 0
    assert general["against_nmt"]["difference"] == alone["bleu"] - alone["systems"]["nmt"]["bleu"]


def test_overlap_with_the_store_is_recorded_and_said(configure, tmp_path, caplog):
    pairs = tiny.pairs(18, seed=3)
    result = pipeline.evaluate(configure(**own_text(tmp_path, train=pairs[:10], test=pairs[8:])))
    assert (result["evaluated"]["overlap"], result["evaluated"]["sentences"]) == (2, 10)
    assert "2 of the 10 sources" in caplog.text


def test_a_ten_sentence_memory_builds_with_the_defaults(tmp_path, model_folder):
    values = own_text(tmp_path, train=tiny.pairs(10, seed=3))
    values |= {"model": {"name": str(model_folder("t5"))}, "cache_dir": tmp_path / "cache"}
    settings = pipeline.Settings.from_dict(values | {"reviser": {"amount": 1}})
    original, revised = pipeline.datastore(settings), pipeline.revise(settings)
    assert revised.values.tolist() == original.values.tolist()
    assert replace(revised.header, transforms={}) == original.header
    assert 0 < np.abs(revised.keys - original.keys).max() < np.inf


def test_five_awkward_lines_give_five_lines_and_nothing_is_cut(configure, monkeypatch):
    translator, seen, generate = pipeline.translator(configure()), [], Translator.generate
    monkeypatch.setattr(
        Translator, "generate", lambda t, ids, *rest: generate(t, seen.extend(ids) or ids, *rest)
    )
    lines = translator.translate(["the house", "", " ", "-", " ".join(["a"] * 600)])
    assert [bool(line.text) for line in lines[:3]] == [True, False, False]
    assert len(lines) == 5
    a = translator.model.tokenizer.raw.convert_tokens_to_ids("▁a")
    assert sum(ids.count(a) for ids in seen) == 600
    assert max(map(len, seen)) <= 256


def test_overlong_pairs_and_cut_translations_are_counted(configure, tmp_path, caplog):
    pairs = tiny.pairs(8, seed=3)
    text = own_text(tmp_path, train=[*pairs[:6], ("a " * 600, "a"), ("a", "")], test=pairs[:2])
    search = {"max_length_ratio": 0, "max_length_extra": 2}
    result = pipeline.evaluate(configure(**text, search=search, **tiny.MEMORY_ALONE))
    assert result["corpora"]["train train"]["dropped"] == {"blank": 1, "too_long": 1}
    assert result["systems"]["knn"]["cut_short"] == 2
    assert "too long" in caplog.text
    assert "length limit" in caplog.text


def test_unknown_tokens_are_reported_and_references_stay_raw(configure, tmp_path):
    pairs = [("the house", "das haus§")]
    result = pipeline.evaluate(
        configure(**own_text(tmp_path, train=pairs, test=pairs), **tiny.MEMORY_ALONE)
    )
    assert result["evaluated"]["unknown_share"] == {"sources": 0, "targets": 1 / 9}
    assert result["chrf"] == sacrebleu.corpus_chrf(["das haus"], [["das haus§"]]).score < 100


def test_a_job_that_cannot_fit_stops_before_training(configure, builds, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=10_000)
    monkeypatch.setattr(budget.shutil, "disk_usage", lambda _: full)
    with pytest.raises(UserError, match=r"needs about [\d.]+[kM]B of disk.*10.0kB free"):
        pipeline.compare(configure())
    assert set(builds) == {"tokens"}


def test_the_disk_estimate_is_close_for_a_store(configure):
    settings = configure()
    store = pipeline.datastore(settings)
    with Cache(settings.cache_dir) as cache:
        estimate = Recipes(settings).keys("knn").cost(cache).disk
    assert estimate == sum(values.nbytes for values in store.columns.values())


def test_threads_do_not_change_the_output(configure):
    translator = pipeline.translator(configure(search={"batch_tokens": 60}))
    sources = [source for source, _ in tiny.pairs(20, seed=9)]
    alone = translator.translate(sources)
    shared = pipeline.translator(configure(search={"batch_tokens": 60}, runtime={"threads": 2}))
    assert shared.translate(sources) == alone


def test_climbing_finds_a_peak_within_its_budget():
    calls = []

    def hill(point):
        calls.append(point)
        return -abs(point[0] - 7) - abs(point[1])

    assert climb(hill, (5, 1), (11, 3), budget=8) == (7, 0)
    assert len(calls) == len(set(calls)) == 8
    assert climb(hill, (0, 0), (2, 1), budget=8) == (1, 0)


def test_tuning_reads_no_test_data_and_evaluate_uses_its_choice(configure, root, tmp_path, builds):
    settings = configure(tune={"decodes": 3, "use": True}, systems=["knn", "revised"])
    hidden = shutil.copytree(root, tmp_path / "hidden", ignore=shutil.ignore_patterns("test.*"))
    blind = replace(settings, data=replace(settings.data, root=hidden))
    choices = {system: pipeline.tune(replace(blind, system=system)) for system in settings.systems}
    assert builds["hypotheses"] == 2 * 3
    for system, record in pipeline.compare(settings)["systems"].items():
        assert tuple(record["knn"].values()) == tuple(vars(choices[system]).values())
    assert builds["hypotheses"] == 2 * 3 + 2


def test_real_t5_small_learns_a_term_from_its_memory(tmp_path):
    things = ["report", "table", "picture", "letter", "list", "map", "note", "page"]
    german = ["den Bericht", "die Tabelle", "das Bild", "den Brief", "die Liste", "die Karte"]
    german += ["die Notiz", "die Seite"]
    pairs = [
        (f"Please save the {thing} in the folder.", f"Bitte sichere {word} im Ablagefach.")
        for thing, word in zip(things, german, strict=True)
    ]
    values = own_text(tmp_path, train=pairs[:5], dev=pairs[5:6], test=pairs[6:])
    values |= {"cache_dir": tmp_path / "cache", "output_dir": tmp_path, "finetune": {"epochs": 1}}
    systems = pipeline.compare(pipeline.Settings.from_dict(values))["systems"]
    outputs = {name: (tmp_path / f"hypotheses.{name}.txt").read_text() for name in systems}
    assert "Ordner" in outputs["nmt"]
    assert outputs["knn"].count("Ablagefach") == outputs["revised"].count("Ablagefach") == 2
    assert systems["knn"]["bleu"] > systems["nmt"]["bleu"] + 10
