"""sacreBLEU and chrF on detokenised text, and the paired bootstrap (Koehn 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from knnmt_exp.errors import UserError
from knnmt_exp.scoring.languages import short_code

SAMPLES = 1_000
SEED = 12345


@dataclass(frozen=True)
class Scored:
    """A metric's statistics for each sentence, and how to turn a sum of them into a score."""

    signature: str
    statistics: np.ndarray  # [sentences, statistics]
    metric: Any = None  # a sacrebleu metric; without one, the score is the mean

    @property
    def score(self) -> float:
        return self.of_sum(self.statistics.sum(0))

    def of_sum(self, totals: np.ndarray) -> float:
        if self.metric is None:
            return float(totals[0]) / len(self.statistics)
        return float(self.metric._compute_score_from_stats(totals.tolist()).score)


def require_aligned(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    """sacrebleu and COMET would both score the shorter list without a word."""
    if len(hypotheses) != len(references) or not references:
        raise UserError(
            f"There are {len(hypotheses)} translations and {len(references)} references. "
            "Scoring needs one translation for each reference."
        )


def bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Scored:
    # Japanese and Korean word segmenters are separate packages; characters need none.
    tokenizer = {"zh": "zh", "ja": "char", "ko": "char"}.get(short_code(language), "13a")
    return _scored(BLEU(tokenize=tokenizer), hypotheses, references)


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Scored:
    return _scored(CHRF(), hypotheses, references)


def _scored(metric: Any, hypotheses: Sequence[str], references: Sequence[str]) -> Scored:
    require_aligned(hypotheses, references)
    statistics = np.array(metric._extract_corpus_statistics(hypotheses, [references]))
    return Scored(str(metric.get_signature()), statistics, metric)


def paired_bootstrap(system: Scored, baseline: Scored) -> Mapping[str, float]:
    """The signed difference, and the two-sided p-value of there being none.

    The p-value is how often a resampled difference lies as far from the observed one as zero does.
    """
    difference = system.score - baseline.score
    sentences, random = len(baseline.statistics), np.random.default_rng(SEED)
    as_far = 0
    for _ in range(SAMPLES):
        counts = np.bincount(random.integers(sentences, size=sentences), minlength=sentences)
        ours, theirs = (side.of_sum(counts @ side.statistics) for side in (system, baseline))
        as_far += abs(ours - theirs - difference) >= abs(difference)
    return {"difference": difference, "p_value": (as_far + 1) / (SAMPLES + 1)}
