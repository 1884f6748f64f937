import numpy as np
import pytest
import sacrebleu

from knnmt_exp.errors import UserError
from knnmt_exp.scoring.retrieval import accuracy, content_words
from knnmt_exp.scoring.surface import Scored, bleu, chrf, paired_bootstrap
from tests import tiny

REFERENCES = [f"{target} {source}" for source, target in tiny.pairs(60, seed=0)]


def spoiled(every):
    return [line[::-1] if i % every == 0 else line for i, line in enumerate(REFERENCES)]


def test_scores_equal_sacrebleu_and_carry_its_signatures():
    output = spoiled(3)
    ours = bleu(output, REFERENCES, "de"), chrf(output, REFERENCES)
    assert ours[0].score == sacrebleu.corpus_bleu(output, [REFERENCES]).score
    assert ours[1].score == sacrebleu.corpus_chrf(output, [REFERENCES]).score
    assert "tok:13a" in ours[0].signature
    assert "tok:zh" in bleu(output, REFERENCES, "zh").signature
    assert "tok:char" in bleu(output, REFERENCES, "jpn_Jpan").signature
    assert "tok:13a" in bleu(output, REFERENCES, "jav_Latn").signature


def test_three_outputs_and_two_references_are_an_error():
    with pytest.raises(UserError, match="3 translations and 2 references"):
        bleu(["a", "b", "c"], ["a", "b"], "de")


def test_identical_systems_do_not_differ():
    system = bleu(spoiled(3), REFERENCES, "de")
    assert paired_bootstrap(system, system) == {"difference": 0, "p_value": 1}


def test_a_clear_difference_is_significant_and_signed():
    good, bad = (bleu(spoiled(every), REFERENCES, "de") for every in (20, 2))
    better, worse = paired_bootstrap(good, bad), paired_bootstrap(bad, good)
    assert better["difference"] == -worse["difference"] == good.score - bad.score > 0
    assert better["p_value"] == worse["p_value"] < 0.01


@pytest.mark.parametrize(("standard_errors", "expected"), [(0.5, 0.617), (1.96, 0.05)])
def test_the_p_value_agrees_with_a_z_test(standard_errors, expected):
    noise = np.random.default_rng(0).normal(size=(400, 1))
    gains = (noise - noise.mean()) / noise.std() + standard_errors / 20
    found = paired_bootstrap(Scored("", gains), Scored("", np.zeros_like(gains)))
    assert found["p_value"] == pytest.approx(expected, abs=0.03)


def test_retrieval_accuracy_with_and_without_stop_words():
    content = content_words(["Der", "Patient", "und", "Tablette", ""], "de-DE")
    correct = np.array([True, True, True, False, True])
    assert accuracy(correct, content) == {"all": 80, "content": 50}
    assert accuracy(correct, content_words(["a"], "tlh")) == {"all": 80, "content": None}
