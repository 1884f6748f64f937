"""Decoding speed and BLEU: with retrieval against without, CTranslate2 and `generate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import baselines
from benchmarks.harness import fresh_process, publish, race
from knnmt_exp import pipeline
from knnmt_exp.corpus.tokens import length_batches
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.scoring.surface import bleu

OURS, PLAIN, GENERATE = "kNN-MT", "ours without retrieval", "transformers generate, fp32"
EXACT = "kNN-MT in fp32, on the same store"
CTRANSLATE2 = ("int8", "float32")
PEERS = (*CTRANSLATE2, "generate", "ours-fp32")
PEER_BATCH_TOKENS = 2_048


def run(settings: Settings, path: Path, sentences: int, rounds: int, peers: Sequence[str]) -> None:
    recipes, knn = Recipes(settings), pipeline.translator(settings)
    model, test = knn.model, recipes.domain[settings.split]
    sources = model.tokenizer.encode_sources(test.sources[:sentences])
    # All get the sentences in the order of the peers' batches, which are of like length.
    groups = length_batches(map(len, sources), PEER_BATCH_TOKENS)
    batches = [([sources[i] for i in group], knn.limit(sources[group[0]])) for group in groups]
    sources = [source for batch, _ in batches for source in batch]
    references = [test.targets[i] for group in groups for i in group]
    decoders: dict[str, Callable[[], Ids]] = {
        OURS: partial(knn.generate, sources),
        PLAIN: partial(replace(knn, retrieval=None).generate, sources),
    }
    for kind in (kind for kind in peers if kind in CTRANSLATE2):
        job = model, kind, batches, knn.search, settings.cache_dir
        decoders[f"CTranslate2 {kind}"] = baselines.ctranslate2_run(*job)
    written: dict[str, Ids] = {}

    def decode(name: str) -> None:
        written[name] = decoders[name]()

    knn.generate(sources[-8:])  # packs the weights, which counts as loading
    times = race({name: partial(decode, name) for name in decoders}, rounds)
    if "ours-fp32" in peers:
        exact = Model(model.checkpoint, model.direction, replace(model.runtime, precision="fp32"))
        decoders[EXACT] = partial(replace(knn, model=exact).generate, sources)
        replace(knn, model=exact).generate(sources[-1:])
        times |= race({EXACT: partial(decode, EXACT)}, 1)
    if "generate" in peers:
        with fresh_process() as call:
            job = model.checkpoint, model.runtime.device, batches, knn.search
            times[GENERATE], written[GENERATE] = call(baselines.generate, *job)
    rows = [
        {
            "decoder": name,
            "seconds": time,
            "BLEU": bleu(
                [*map(model.tokenizer.decode, written[name])], references, settings.data.tgt
            ).score,
            "tokens": sum(map(len, written[name])),
            "its time / kNN-MT's": time / times[OURS],
            "its time / ours without": time / times[PLAIN],
        }
        for name, time in times.items()
    ]
    caption = (
        f"{model.name}, {len(sources)} {settings.split} sentences of {recipes.domain.name}, beam "
        f"{knn.search.beam}, combiner={settings.combiner.name}, {len(knn.retrieval.store)} keys. "
        f"Medians of {rounds} round(s); `generate` and our fp32 run once."
    )
    publish(path, caption, recipes.runtime, rows)
