"""Test BLEU of the main systems over several domains, each against the default."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.harness import Row, changed, publish
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.base import Combiner
from knnmt_exp.combiners.faithful import Faithful
from knnmt_exp.corpus.splits import Split
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.systems import SYSTEMS
from knnmt_exp.scoring.surface import Scored, bleu, paired_bootstrap

DECODES, SENTENCES = 4, 250  # of dev, for each tuned system and domain
DEFAULT = "knn"
ROWS = ("nmt", "finetuned", "fixed_tuned", "robust", "gated", DEFAULT, "revised", "knn_finetuned")


def variant(settings: Settings, row: str, domain: str, left_out: Path | None) -> Settings:
    settings = replace(settings, downstream=domain)
    if row in SYSTEMS:
        return replace(settings, system=row)
    if row == "left_out":
        return replace(settings, combiner=Faithful(weights=left_out / f"{domain}.safetensors"))
    name, _, tuned = row.partition("_")
    settings = replace(settings, combiner=Combiner.chosen(name, Faithful))
    return changed(settings, "tune", use=bool(tuned), decodes=DECODES, sentences=SENTENCES)


def scored(settings: Settings, split: Split) -> Scored:
    step = Recipes(settings).hypotheses(settings.system, split)
    with Cache(settings.cache_dir) as cache:
        cache.prepare(step)
        texts = [line.text for line in cache.load(step)]
    return bleu(texts, step.corpus.targets, settings.data.tgt)


def _pooled(scores: dict[str, Scored]) -> Scored:
    first = next(iter(scores.values()))
    return replace(first, statistics=np.concatenate([each.statistics for each in scores.values()]))


def _table(scores: dict[str, dict[str, Scored]], baseline: str) -> list[Row]:
    means = {row: fmean(each.score for each in found.values()) for row, found in scores.items()}
    table = []
    for row, found in scores.items():
        table.append({"system": row, **{d: each.score for d, each in found.items()}})
        table[-1]["mean"] = means[row]
        if row != baseline:
            test = paired_bootstrap(_pooled(found), _pooled(scores[baseline]))
            table[-1] |= {f"against {baseline}": means[row] - means[baseline], "p": test["p_value"]}
    return table


def run(
    settings: Settings, path: Path, domains: list[str], rows: list[str], left_out: Path | None
) -> None:
    """`left_out` holds the default combiner's weights without each domain, named after it."""

    def scores(rows: list[str], split: Split) -> dict[str, dict[str, Scored]]:
        return {
            row: {each: scored(variant(settings, row, each, left_out), split) for each in domains}
            for row in rows
        }

    rows = list(dict.fromkeys([*rows, DEFAULT, *["left_out"] * bool(left_out)]))
    tables = [_table(scores(rows, "test"), DEFAULT)]
    if settings.data.general:
        tables.append(_table(scores(["nmt", DEFAULT], "general"), "nmt"))
    caption = (
        f"Test BLEU, with p from the paired bootstrap over the pooled test sets; then BLEU on the "
        f"general set, if any. Tuned: {DECODES} decodes of {SENTENCES} dev sentences."
    )
    publish(path, caption, Recipes(settings).runtime, *tables)
