"""Decoding speed of each combiner against the fixed one, on a stored datastore."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.harness import publish, race
from knnmt_exp import pipeline
from knnmt_exp.combiners.adaptive import Adaptive
from knnmt_exp.combiners.faithful import Faithful
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.combiners.gated import Gated
from knnmt_exp.combiners.kmeans import Kmeans
from knnmt_exp.combiners.robust import Robust
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes

COMBINERS = (Fixed(), Gated(), Faithful(), Kmeans(), Adaptive(), Robust())


def run(settings: Settings, path: Path, sentences: int, rounds: int) -> None:
    recipes = Recipes(settings)
    translators = {c.name: pipeline.translator(replace(settings, combiner=c)) for c in COMBINERS}
    fixed = translators["fixed"]
    sources = fixed.model.tokenizer.encode_sources(recipes.domain["test"].sources[:sentences])
    fixed.generate(sources[:48])  # packs the weights, which counts as loading
    times = race(
        {name: partial(each.generate, sources) for name, each in translators.items()}, rounds
    )
    rows = [
        {"combiner": name, "seconds": time, "speed against fixed": times["fixed"] / time}
        for name, time in times.items()
    ]
    caption = f"{len(sources)} test sentences of {recipes.domain.name}, medians of {rounds} rounds."
    publish(path, caption, recipes.runtime, rows)
