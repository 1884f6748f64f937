"""Decoding speed: with retrieval against without, `generate` and CTranslate2."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import baselines
from benchmarks.harness import fresh_process, publish, race
from knnmt_exp import pipeline
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes

OURS, OWN, GENERATE = "kNN-MT", "ours without retrieval", "transformers generate, fp32"


def run(settings: Settings, path: Path, sentences: int, rounds: int, peers: bool) -> None:
    recipes, knn = Recipes(settings), pipeline.translator(settings)
    checkpoint, device = recipes.upstream.base, recipes.runtime.device
    sources = knn.model.tokenizer.encode_sources(recipes.domain["test"].sources[:sentences])
    tokens = {}

    def decode(translator: Translator) -> None:
        tokens[bool(translator.retrieval)] = sum(map(len, translator.generate(sources)))

    knn.generate(sources[:48])  # packs the weights, which counts as loading
    contestants = {OURS: partial(decode, knn), OWN: partial(decode, replace(knn, retrieval=None))}
    times = race(contestants, rounds)
    if peers:
        grouped = [[sources[i] for i in batch] for batch in knn.batches(sources)]
        job = [(batch, max(map(knn.limit, batch))) for batch in grouped], knn.search
        with fresh_process() as call:
            times[GENERATE] = call(baselines.timed, baselines.generate, checkpoint, device, *job)
        if knn.model.network.config.model_type != "fsmt":  # which CTranslate2 cannot convert
            times |= race(baselines.ctranslate2_runs(checkpoint, device, *job), 1)
    rows = [
        {"decoder": name, "seconds": time, "its time / kNN-MT's": time / times[OURS]}
        for name, time in times.items()
    ]
    caption = (
        f"{len(sources)} test sentences of {recipes.domain.name}, beam {knn.search.beam}, "
        f"{len(pipeline.datastore(settings))} keys. We write {tokens[True]} tokens with retrieval "
        f"and {tokens[False]} without. "
        f"Ours are medians of {rounds} rounds; the others run once."
    )
    publish(path, caption, recipes.runtime, rows)
