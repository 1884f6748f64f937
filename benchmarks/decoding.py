"""Decoding speed: with retrieval against without, `generate` and CTranslate2."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import baselines
from benchmarks.harness import publish, race
from knnmt_exp import pipeline
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes

OURS = "ours, kNN"


def run(settings: Settings, path: Path, sentences: int, rounds: int, peers: bool) -> None:
    recipes = Recipes(settings)
    knn, checkpoint = pipeline.translator(settings), recipes.upstream.base
    sources = knn.model.tokenizer.encode_sources(recipes.domain["test"].sources[:sentences])
    translators = {OURS: knn, "ours, no retrieval": replace(knn, retrieval=None)}
    for translator in translators.values():
        translator.generate(sources[:8])  # packs the weights, which counts as loading
    contestants = {name: partial(each.generate, sources) for name, each in translators.items()}
    if peers and knn.model.network.config.model_type != "fsmt":  # CTranslate2 cannot convert FSMT
        contestants |= baselines.ctranslate2_runs(checkpoint, knn, sources)
    times = race(contestants, rounds)
    if peers:
        network = baselines.fp32_network(checkpoint, recipes.runtime.device)
        times |= race(
            {"transformers generate, fp32": partial(baselines.generate, network, knn, sources)}, 1
        )
    rows = [
        {"decoder": name, "seconds": time, f"speed of '{OURS}' against it": time / times[OURS]}
        for name, time in times.items()
    ]
    caption = (
        f"{len(sources)} test sentences of {recipes.domain.name}, beam {knn.search.beam}, "
        f"{len(knn.retrieval.retriever.store)} keys. Median of {rounds} rounds; generate runs once."
    )
    publish(path, caption, recipes.runtime, rows)
