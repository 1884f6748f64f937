"""sacreBLEU and chrF on detokenised text, and the paired bootstrap (Koehn 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.language.codes import short_code
from knnmt_exp.language.rules import rules_for
from knnmt_exp.schema import Auto, settings

SAMPLES = 1_000
SEED = 12345

Tokenizer = Literal[
    "13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab", "flores101", "flores200"
]


@settings
class BleuSettings:
    tokenizer: Tokenizer | Auto = "auto"

    def tokenizer_for(self, language: str) -> str:
        if self.tokenizer != "auto":
            return self.tokenizer
        if short_code(language) == "zh":
            return "zh"
        # Word segmenters are separate packages; characters need none.
        return "char" if rules_for(language).is_unspaced or short_code(language) == "ko" else "13a"


@dataclass(frozen=True)
class Scored:
    """A metric's statistics for each sentence, and how to turn a sum of them into a score."""

    signature: str
    statistics: np.ndarray  # [sentences, statistics]
    metric: Any = None  # a sacrebleu metric; without one, the score is the mean

    @classmethod
    def restored(cls, measure: str, statistics: Sequence[Sequence[float]]) -> "Scored":
        """From saved statistics, in which the tokenizer has already played its part."""
        metric = {"bleu": BLEU, "chrf": CHRF}.get(measure)
        return cls(measure, np.array(statistics), metric() if metric else None)

    @property
    def score(self) -> float:
        return self.of_sum(self.statistics.sum(0))

    def of_sum(self, totals: np.ndarray) -> float:
        if self.metric is None:
            return float(totals[0]) / len(self.statistics)
        return float(self.metric._compute_score_from_stats(totals.tolist()).score)

    @cached_property
    def resampled(self) -> np.ndarray:
        """The scores of bootstrap samples, which hold the same sentences for every system."""
        sentences, random = len(self.statistics), np.random.default_rng(SEED)
        draws = (random.integers(sentences, size=sentences) for _ in range(SAMPLES))
        return np.array([self.of_sum(self.statistics[drawn].sum(0)) for drawn in draws])


def require_aligned(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    """sacrebleu and COMET would both score the shorter list without a word."""
    if len(hypotheses) != len(references) or not references:
        raise UserError(
            f"There are {len(hypotheses)} translations and {len(references)} references. "
            "Scoring needs one translation for each reference."
        )


def bleu_metric(tokenizer: str) -> BLEU:
    try:
        return BLEU(tokenize=tokenizer)
    except (RuntimeError, ImportError, OSError) as error:
        reason = " ".join(str(error).split())
        raise UserError(f"bleu.tokenizer={tokenizer} cannot be loaded: {reason}") from None


def bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Scored:
    return _scored(bleu_metric(BleuSettings().tokenizer_for(language)), hypotheses, [references])


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Scored:
    return _scored(CHRF(), hypotheses, [references])


def on_corpus(metric: Any, hypotheses: Sequence[str], corpus: Corpus) -> Scored:
    """Against all its references. Only the lines with a source and a reference count."""
    require_aligned(hypotheses, corpus.targets)
    filled = corpus.filled_lines()
    kept, *references = ([side[i] for i in filled] for side in (hypotheses, *corpus.references))
    return _scored(metric, kept, references)


def _scored(metric: Any, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> Scored:
    require_aligned(hypotheses, references[0])
    statistics = np.array(metric._extract_corpus_statistics(hypotheses, references))
    return Scored(str(metric.get_signature()), statistics, metric)


def paired_bootstrap(system: Scored, baseline: Scored) -> Mapping[str, float]:
    """The signed difference, and the two-sided p-value of there being none.

    The p-value is how often a resampled difference lies as far from the observed one as zero does.
    """
    difference = system.score - baseline.score
    as_far = np.abs(system.resampled - baseline.resampled - difference) >= abs(difference)
    return {"difference": difference, "p_value": (int(as_far.sum()) + 1) / (SAMPLES + 1)}
