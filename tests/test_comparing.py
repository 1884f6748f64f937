"""Baselines, several references, and what a result says of how it was made."""

import json
import subprocess
import sys

import pytest

from knnmt_exp import pipeline
from knnmt_exp.artifacts.files import file_sizes
from knnmt_exp.errors import UserError
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.scoring.analysis import best_matches, match_bands, word_accuracy, words
from knnmt_exp.scoring.surface import chrf, paired_bootstrap
from tests import tiny

PAIRS = tiny.pairs(6, seed=0)  # which the store holds


def test_a_baseline_is_what_its_settings_give_alone(configure, root, tmp_path, builds):
    ours = configure(combiner={"name": "kmeans"}, knn={"k": 4}, output_dir=str(tmp_path / "run"))
    changes = {"combiner": "fixed", "knn": {"lambda": 0.1}}
    result = pipeline.evaluate(pipeline.Settings.from_dict(ours.to_dict() | {"baseline": changes}))
    builds.clear()
    alone = pipeline.evaluate(configure(combiner={"name": "fixed"}, knn={"k": 4, "lambda": 0.1}))
    assert not builds
    knn, baseline = result["systems"].values()
    assert (baseline["chrf"], baseline["efficiency"]) == (
        alone["chrf"],
        alone["systems"]["knn"]["efficiency"],
    )
    assert knn["differs"] == {"combiner": "kmeans", "knn.lambda": "auto"}
    assert baseline["differs"] == {"combiner": "fixed", "knn.lambda": "0.1"}
    references = (root / "it" / "test.de").read_text().splitlines()
    files = (tmp_path / "run" / f"hypotheses.{name}.txt" for name in result["systems"])
    expected = paired_bootstrap(*(chrf(f.read_text().splitlines(), references) for f in files))
    assert knn["against_baseline"]["chrf"] == expected
    assert expected["difference"] != 0
    assert list(pipeline.evaluate(configure(baseline="nmt"))["systems"]) == ["knn", "nmt"]
    several = {"systems": ["nmt", "knn_finetuned"], "combiner": {"name": "fixed"}}
    records = pipeline.compare(configure(**several, baseline={"knn": {"lambda": 0.1}}))["systems"]
    assert ["differs" in record for record in records.values()] == [False, True, True]


def test_a_result_says_what_each_auto_became_and_what_the_store_costs(configure, tmp_path):
    settings = configure(combiner={"name": "fixed"}, export=str(tmp_path / "store"))
    store = pipeline.datastore(settings)
    result = pipeline.compare(configure(combiner={"name": "fixed"}, systems=["nmt", "knn"]))
    resolved, cost = result["resolved"], result["systems"]["knn"]["efficiency"]
    assert resolved["knn"] == {"k": 8, "lambda": 0.5, "temperature": 0.3 * store.header.scale}
    assert (resolved["index"]["factory"], resolved["bleu"]["tokenizer"]) == ("exact", "13a")
    assert resolved["model"]["commit"] == find_checkpoint(settings.model.name).id
    assert "auto" not in json.dumps(resolved)
    assert cost["keys"] == len(store)
    assert 1 < cost["store_bytes"] / sum(file_sizes(store.path).values()) < 1.1  # and its index
    assert cost["seconds"] * cost["tokens_per_second"] >= result["evaluated"]["sentences"]
    assert result["systems"]["nmt"]["efficiency"]["store_bytes"] == 0
    exported = pipeline.evaluate(configure(store=str(settings.export)))["systems"]["knn"]
    assert exported["efficiency"]["keys"] == len(store)
    assert exported["efficiency"]["store_bytes"] == pytest.approx(cost["store_bytes"], rel=0.1)


def test_a_revised_store_is_never_scored_under_two_labels(cli):
    assert cli("stage=revise", "export=revised")[0] == 0
    status, _, err = cli("-m", "stage=evaluate", "store=revised", "system=knn,revised")
    assert status == 1
    assert "Sweeping system" in err


def scored(configure, test, **settings):
    search = {"max_length_ratio": 2}
    data = {"test": str(test)}
    return pipeline.evaluate(configure(data=data, search=search, **tiny.MEMORY_ALONE, **settings))


def test_a_line_with_no_reference_is_not_scored(configure, tmp_path):
    pairs = [*PAIRS[:2], (PAIRS[2][0], ""), PAIRS[3]]
    (tmp_path / "table.tsv").write_text("en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in pairs))
    for test in (tiny.write_pairs(tmp_path / "plain", pairs), tmp_path / "table.tsv"):
        result = scored(configure, test)
        assert (result["evaluated"]["sentences"], result["chrf"]) == (3, 100)


def test_several_references_score_as_the_sacrebleu_command(configure, tmp_path):
    first = [target if n % 2 else f"{target} am" for n, (_, target) in enumerate(PAIRS)]
    second = [f"zu {target}" if n % 3 else target for n, (_, target) in enumerate(PAIRS)]
    stem = tiny.write_pairs(
        tmp_path / "two", zip([source for source, _ in PAIRS], first, strict=True)
    )
    alone = scored(configure, stem)
    (tmp_path / "two.de.1").write_text("\n".join(second) + "\n")
    result = scored(configure, stem, output_dir=str(tmp_path), bleu={"tokenizer": "intl"})
    files = [f"{stem}.de", f"{stem}.de.1", "-i", f"{tmp_path}/hypotheses.txt"]
    options = ["-m", "bleu", "chrf", "-tok", "intl", "-w", "6", "-f", "json"]
    command = [sys.executable, "-m", "sacrebleu", *files, *options]
    printed = subprocess.check_output(command, stdin=subprocess.DEVNULL)
    for name, theirs in zip(("bleu", "chrf"), json.loads(printed), strict=True):
        assert result[name] == pytest.approx(theirs["score"], abs=1e-6)
        assert result["signatures"][name] == theirs["signature"]
        assert alone[name] < result[name] < 100


def test_a_tokenizer_that_is_not_installed_is_named_before_any_work(configure, builds, monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ko_mecab.MeCab", None)
    with pytest.raises(UserError, match=r"bleu.tokenizer=ko-mecab.*sacrebleu\[ko\]"):
        pipeline.evaluate(configure(bleu={"tokenizer": "ko-mecab"}))
    assert not builds


def test_fuzzy_matches_are_counted_in_words():
    stored = ["Take one tablet daily.", "Open the file"]
    sources = ["take one tablet daily", "Take two tablets daily!", "Open the big file", "Hello"]
    matches = best_matches(sources, stored, "en")
    assert matches == [100, 50, 75, 0]
    assert match_bands(matches) == {"0-29": [3], "50-74": [1], "75-99": [2], "100": [0]}
    assert (words("打开，文件。", "zh"), words("नमस्ते दुनिया।", "hi")) == (
        [*"打开文件"],
        ["नमस्ते", "दुनिया"],
    )


def test_word_accuracy_matches_a_hand_worked_case():
    stored = {"die": 150, "tablette": 1}
    accuracy, counts = word_accuracy(["Die die Pille."], ["Die Tablette wirkt."], stored, "de")
    assert accuracy == {"0": 0, "1": 0, "100+": pytest.approx(200 / 3)}  # precision 1/2, recall 1
    assert counts == {"0": 1, "1": 1, "100+": 1}
