"""Test BLEU of the main systems over several domains, and the comparisons between them."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.harness import Row, changed, publish
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.corpus.splits import Split
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.scoring.surface import Scored, bleu, paired_bootstrap

DECODES, SENTENCES = 4, 250  # of dev, for each tuned system and domain
COMPARISONS = [
    ("revised, gated, tuned", "knn, gated, tuned"),
    ("revised, defaults", "knn, defaults"),
    ("knn_finetuned, defaults", "knn, fixed, tuned"),
    ("knn_finetuned, defaults", "finetuned"),
    ("revised, gated, tuned", "knn, fixed, tuned"),
    ("revised, gated, tuned", "finetuned"),
    ("knn, defaults", "knn, fixed, tuned"),
]


def systems(settings: Settings) -> dict[str, Settings]:
    tuned = changed(settings, "tune", use=True, decodes=DECODES, sentences=SENTENCES)
    return {
        "nmt": replace(settings, system="nmt"),
        "finetuned": replace(settings, system="finetuned"),
        "knn, fixed, tuned": replace(tuned, combiner=Fixed()),
        "knn, defaults": settings,
        "knn, gated, tuned": tuned,
        "revised, defaults": replace(settings, system="revised"),
        "revised, gated, tuned": replace(tuned, system="revised"),
        "knn_finetuned, defaults": replace(settings, system="knn_finetuned"),
    }


def scored(settings: Settings, domain: str, split: Split) -> Scored:
    step = Recipes(replace(settings, downstream=domain)).hypotheses(settings.system, split)
    with Cache(settings.cache_dir) as cache:
        cache.prepare(step)
        texts = [line.text for line in cache.load(step)]
    return bleu(texts, step.corpus.targets, settings.data.tgt)


def _pooled(scores: dict[str, Scored]) -> Scored:
    first = next(iter(scores.values()))
    return replace(first, statistics=np.concatenate([each.statistics for each in scores.values()]))


def _row(name: str, scores: dict[str, Scored]) -> Row:
    found = {domain: each.score for domain, each in scores.items()}
    return {"system": name, **found, "mean": fmean(found.values())}


def _compared(ours: str, theirs: str, scores: dict[str, dict[str, Scored]]) -> Row:
    test = paired_bootstrap(_pooled(scores[ours]), _pooled(scores[theirs]))
    mean = _row("", scores[ours])["mean"] - _row("", scores[theirs])["mean"]
    pooled = {"pooled": test["difference"], "p": test["p_value"]}
    return {"system": ours, "against": theirs, "mean difference": mean, **pooled}


def run(settings: Settings, path: Path, domains: list[str]) -> None:
    variants = systems(settings)
    scores = {
        name: {domain: scored(variant, domain, "test") for domain in domains}
        for name, variant in variants.items()
    }
    tables = [
        [_row(name, found) for name, found in scores.items()],
        [_compared(ours, theirs, scores) for ours, theirs in COMPARISONS],
    ]
    if settings.data.general:
        general = (
            _row(name, {domain: scored(variants[name], domain, "general") for domain in domains})
            for name in ("nmt", "knn, defaults")
        )
        tables.append(list(general))
    caption = (
        f"Test BLEU, the paired bootstrap over the pooled test sets, and BLEU on the general set. "
        f"Tuned: {DECODES} decodes of {SENTENCES} dev sentences."
    )
    publish(path, caption, Recipes(settings).runtime, *tables)
