"""Scoring systems side by side."""

import logging
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import Translation
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.steps.comet import CometStep
from knnmt_exp.pipeline.systems import System
from knnmt_exp.results import BASELINE, Result
from knnmt_exp.scoring.surface import Scored, bleu, chrf, paired_bootstrap

Lines = dict[str, list[Translation]]  # by system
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
    documents: NotRequired[dict[str, dict[str, float]]]
    downstream: NotRequired[str]


def evaluation_steps(recipes: Recipes, systems: Sequence[System]) -> list[Step[Any]]:
    corpus = recipes.domain[recipes.settings.split]
    steps: list[Step[Any] | None] = [recipes.upstream.tokens(corpus)]
    for system in systems:
        steps += [recipes.hypotheses(system), recipes.accuracy(system)]
    if recipes.domain.has("general"):
        steps += [recipes.hypotheses(system, "general") for system in ("nmt", *systems)]
    return [step for step in steps if step]


def evaluate_systems(
    recipes: Recipes, cache: Cache, systems: Sequence[System]
) -> tuple[Scores, Lines]:
    """The record of the systems' scores, and their translations."""
    settings = recipes.settings
    lines: Lines = {system: cache.load(recipes.hypotheses(system)) for system in systems}
    headline = recipes.chosen if recipes.chosen in systems else systems[-1]
    corpus, stored = recipes.domain[settings.split], recipes.stored_sources()
    result = side_by_side(recipes, cache, corpus, lines, headline, stored)
    for system in systems:
        if retrieval := recipes.system(system).retrieval:
            result["systems"][system]["knn"] = retrieval.resolved(cache)
        if accuracy := recipes.accuracy(system):
            result["systems"][system]["retrieval_accuracy"] = cache.load(accuracy)
    if recipes.domain.has("general"):
        for name, scores in _general(recipes, cache, systems).items():
            result["systems"][name]["general"] = scores
    return result, lines


def _general(recipes: Recipes, cache: Cache, systems: Sequence[System]) -> dict[str, Result]:
    """BLEU outside the domain, and what each system loses there against the upstream model."""

    def scored(system: System) -> Scored:
        step = recipes.hypotheses(system, "general")
        texts = [line.text for line in cache.load(step)]
        return bleu(texts, step.corpus.targets, recipes.settings.data.tgt)

    base, found = scored("nmt"), {system: scored(system) for system in systems}
    return {
        system: {"bleu": each.score, "against_nmt": paired_bootstrap(each, base)}
        for system, each in found.items()
    }


def side_by_side(
    recipes: Recipes,
    cache: Cache,
    corpus: Corpus,
    lines: Lines,
    headline: str,
    stored: Sequence[str],
) -> Scores:
    """Score the translations, and test each system against kNN-MT."""
    texts = {system: [line.text for line in lines[system]] for system in lines}
    scores = _scores(recipes, cache, corpus, texts)
    records: dict[str, dict[str, Any]] = {}
    for system in lines:
        record = records[system] = {name: scored.score for name, scored in scores[system].items()}
        record["cut_short"] = cut_short = sum(line.cut_short for line in lines[system])
        if cut_short:
            log.warning(
                "%s: %d translation(s) reached the length limit (search.max_length_ratio).",
                system,
                cut_short,
            )
        if BASELINE in lines and system != BASELINE:
            record["against_knn"] = {
                name: paired_bootstrap(scored, scores[BASELINE][name])
                for name, scored in scores[system].items()
            }
    result: Scores = {
        "split": recipes.settings.split,
        "system": headline,
        "bleu": records[headline]["bleu"],
        "chrf": records[headline]["chrf"],
        "signatures": {name: scored.signature for name, scored in scores[headline].items()},
        "systems": records,
        "evaluated": _describe(recipes, cache, corpus, stored),
    }
    if "comet" in records[headline]:
        result["comet"] = records[headline]["comet"]
    return result


def _scores(
    recipes: Recipes, cache: Cache, corpus: Corpus, texts: dict[str, list[str]]
) -> dict[str, dict[str, Scored]]:
    """Always against the raw references: the tokenizer may have lost characters of them."""
    settings, references = recipes.settings, corpus.targets
    scores = {
        system: {"bleu": bleu(text, references, settings.data.tgt), "chrf": chrf(text, references)}
        for system, text in texts.items()
    }
    if settings.comet.enabled:
        outputs = tuple(Corpus.of(system, corpus.sources, text) for system, text in texts.items())
        step = CometStep.of(corpus, outputs, settings.comet, recipes.runtime.on_gpu)
        for system, row in zip(texts, cache.load(step), strict=True):
            scores[system]["comet"] = Scored(settings.comet.model, row[corpus.filled_lines(), None])
    return scores


def _describe(
    recipes: Recipes, cache: Cache, corpus: Corpus, stored: Sequence[str]
) -> dict[str, Any]:
    sentences = len(corpus.filled_lines())
    overlap = sum(corpus.seen_in(stored))
    if overlap:
        log.warning(
            "%d of the %d sources of %s are also in train, which flatters every adapted system.",
            overlap,
            sentences,
            corpus.name,
        )
    unknown = cache.load(recipes.upstream.tokens(corpus)).summary["unknown_share"]
    return {"sentences": sentences, "overlap": overlap, "unknown_share": unknown}
