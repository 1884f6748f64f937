"""Scoring systems side by side."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from sacrebleu.metrics import CHRF

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.step import fingerprint
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.resolved import as_run
from knnmt_exp.pipeline.steps.comet import CometStep
from knnmt_exp.pipeline.steps.coverage import Coverage
from knnmt_exp.pipeline.steps.decoding import LinesStep
from knnmt_exp.results import BASELINE, Result
from knnmt_exp.scoring.analysis import match_bands, word_accuracy
from knnmt_exp.scoring.documents import by_group
from knnmt_exp.scoring.surface import Scored, bleu_metric, on_corpus, paired_bootstrap

log = logging.getLogger(__name__)


class Scores(TypedDict):
    split: str
    system: str  # the one whose scores stand here
    bleu: float
    chrf: float
    comet: NotRequired[float]
    signatures: dict[str, str]
    systems: dict[str, dict[str, Any]]
    evaluated: dict[str, Any]
    resolved: Result
    baseline: NotRequired[str]  # the one of `systems` that the user named
    documents: NotRequired[dict[str, dict[str, float]]]
    downstream: NotRequired[str]


class Evaluation:
    """Several systems' translations of one text."""

    def __init__(
        self, recipes: Recipes, cache: Cache, corpus: Corpus, steps: Mapping[str, LinesStep]
    ) -> None:
        self._recipes, self._cache, self._corpus, self._steps = recipes, cache, corpus, steps
        self.texts = {name: [line.text for line in cache.load(steps[name])] for name in steps}
        self._filled = corpus.filled_lines()

    @cached_property
    def bleu(self) -> dict[str, Scored]:
        """Always against the raw references: the tokenizer may have lost characters of them."""
        metric = bleu_metric(self._recipes.bleu_tokenizer)
        return {name: on_corpus(metric, text, self._corpus) for name, text in self.texts.items()}

    @cached_property
    def scores(self) -> dict[str, dict[str, Scored]]:
        """By system, then by measure."""
        corpus, comet = self._corpus, self._recipes.settings.comet
        scores = {
            name: {"bleu": self.bleu[name], "chrf": on_corpus(CHRF(), text, corpus)}
            for name, text in self.texts.items()
        }
        if comet.enabled:
            outputs = tuple(Corpus.of(name, corpus.sources, self.texts[name]) for name in scores)
            step = CometStep.of(corpus, outputs, comet, self._recipes.runtime.on_gpu)
            for name, row in zip(scores, self._cache.load(step), strict=True):
                scores[name]["comet"] = Scored(comet.model, row[self._filled, None])
        return scores

    def result(self, headline: str, stored: Corpus | None, baseline: str | None = None) -> Scores:
        """Each system is tested against kNN-MT, and against the baseline if one is named."""
        records = {name: self._record(name) for name in self.scores}
        for field, other in (("against_knn", BASELINE), ("against_baseline", baseline)):
            for name in records.keys() - {other} if other in records else ():
                records[name][field] = {
                    measure: paired_bootstrap(scored, self.scores[str(other)][measure])
                    for measure, scored in self.scores[name].items()
                }
        ours = records[headline]
        result: Scores = {
            "split": self._recipes.settings.split,
            "system": headline,
            "bleu": ours["bleu"],
            "chrf": ours["chrf"],
            "signatures": {name: each.signature for name, each in self.scores[headline].items()},
            "systems": records,
            "evaluated": self._describe(stored),
            "resolved": {"bleu": {"tokenizer": self._recipes.bleu_tokenizer}},
        }
        if "knn" in ours:
            result["resolved"] |= {"knn": ours["knn"], "index": {"factory": ours["index"]}}
        if "comet" in ours:
            result["comet"] = ours["comet"]
        if baseline:
            result["baseline"] = baseline
        return result

    def analyse(self, result: Scores, coverage: Coverage) -> None:
        """Add each system's scores by how well the training text covers a sentence or a word."""
        bands, language = match_bands(coverage.matches), self._recipes.settings.data.tgt
        references = self._scored(self._corpus.targets)
        result["evaluated"]["matches"] = {band: len(lines) for band, lines in bands.items()}
        for name, record in result["systems"].items():
            record["bleu_by_match"] = by_group(self.bleu[name], bands)
            record["word_accuracy"], result["evaluated"]["words"] = word_accuracy(
                self._scored(self.texts[name]), references, coverage.frequencies, language
            )

    def sentences(self) -> Result:
        """The scored lines, with each system's translations and each measure's statistics."""
        return {
            "lines": [line + 1 for line in self._filled],
            "sources": self._scored(self._corpus.sources),
            "references": self._scored(self._corpus.targets),
            "systems": {
                name: {"translations": self._scored(self.texts[name])}
                | {measure: each.statistics.tolist() for measure, each in scores.items()}
                for name, scores in self.scores.items()
            },
        }

    def _scored(self, lines: Sequence[str]) -> list[str]:
        return [lines[line] for line in self._filled]

    def _record(self, name: str) -> Result:
        step = self._steps[name]
        if cut_short := sum(line.cut_short for line in self._cache.load(step)):
            log.warning(
                "%s: %d translation(s) reached the length limit (search.max_length_ratio).",
                name,
                cut_short,
            )
        scores = {measure: scored.score for measure, scored in self.scores[name].items()}
        made = {**as_run(step, self._cache), "recipe": fingerprint(step)}
        return {**scores, "cut_short": cut_short, **made}

    def _describe(self, stored: Corpus | None) -> Result:
        corpus, sentences = self._corpus, len(self._filled)
        seen = corpus.seen_in(stored.sources if stored else ())
        if overlap := sum(seen[line] for line in self._filled):
            log.warning(
                "%d of the %d sources of %s are also in train, which flatters adapted systems.",
                overlap,
                sentences,
                corpus.name,
            )
        tokens = self._cache.load(self._recipes.upstream.tokens(corpus))
        return {
            "sentences": sentences,
            "references": len(corpus.references),
            "digest": digest([self._scored(side) for side in (corpus.sources, *corpus.references)]),
            "overlap": overlap,
            "unknown_share": tokens.summary["unknown_share"],
        }
