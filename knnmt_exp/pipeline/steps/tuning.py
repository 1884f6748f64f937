"""Choosing k, lambda and the temperature on dev, in a fixed number of decodes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveInt

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.base import TEMPERATURE_SHARE, KnnChoice, KnnSettings, NeighbourCount
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.scanning import search_all
from knnmt_exp.memory.store import Store
from knnmt_exp.pipeline.steps.decoding import HypothesesStep, RetrievalRecipe, SystemRecipe, chosen
from knnmt_exp.pipeline.steps.stores import KeysStep
from knnmt_exp.schema import settings
from knnmt_exp.scoring.surface import bleu_metric, on_corpus

TUNING = "tuning.json"
LAMBDAS = tuple(tenths / 10 for tenths in range(11))
TEMPERATURE_SHARES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5)
TEMPERATURE_FACTORS = (0.25, 0.5, 1.0, 2.0, 4.0)
Point = tuple[int, ...]
log = logging.getLogger(__name__)


@settings
class TuneSettings:
    use: bool = False
    decodes: PositiveInt = 8
    sentences: PositiveInt | None = None
    ks: Annotated[tuple[NeighbourCount, ...], Field(min_length=1)] = (4, 8, 16)


def climb(score: Callable[[Point], float], start: Point, sizes: Point, budget: int) -> Point:
    """The best point of a grid that `budget` calls find, always trying next to the best so far."""
    scores = {start: score(start)}
    while len(scores) < budget:
        untried = (
            point
            for known in sorted(scores, key=lambda known: -scores[known])
            for axis, size in enumerate(sizes)
            for place in (known[axis] + 1, known[axis] - 1)
            if 0 <= place < size
            if (point := (*known[:axis], place, *known[axis + 1 :])) not in scores
        )
        if (following := next(untried, None)) is None:
            break
        scores[following] = score(following)
    return max(scores, key=lambda known: scores[known])


def likeliest_temperatures(
    store: Store, dev: Datastore, ks: Sequence[int], runtime: Runtime
) -> dict[int, float]:
    """For each k, the temperature under which an even mixture likes the references best."""
    if len(store) == 0:  # its retriever needs no stored keys
        return dict.fromkeys(ks, TEMPERATURE_SHARE * store.scale)
    model_probs = torch.tensor(dev.columns["confidence"]).exp()
    temperatures = [share * store.scale for share in TEMPERATURE_SHARES]
    likelihood = torch.zeros(len(ks), len(temperatures))
    for rows, found in search_all(store, dev, max(ks), runtime):
        right = found.tokens.cpu() == torch.tensor(dev.values[rows])[:, None]
        for i, k in enumerate(ks):
            nearest = replace(found, valid=found.valid & (found.valid.cumsum(1) <= k))
            for j, temperature in enumerate(temperatures):
                knn_probs = (nearest.softmax(temperature).cpu() * right).sum(1)
                likelihood[i, j] += (knn_probs + model_probs[rows]).clamp_min(1e-30).log().sum()
    return {k: temperatures[best] for k, best in zip(ks, likelihood.argmax(1), strict=True)}


@dataclass(frozen=True)
class TuneStep(Step[KnnChoice]):
    """Likelihood only suggests a temperature: it picks lambda badly, so BLEU decides."""

    kind = "tuned"
    system: SystemRecipe  # without its retrieval
    start: RetrievalRecipe  # with the combiner's defaults
    dev: KeysStep
    decodes: int
    sentences: int | None
    ks: tuple[int, ...]
    tokenizer: str  # BLEU's
    alternatives: str = field(init=False)  # dev's other references

    def __post_init__(self) -> None:
        object.__setattr__(self, "alternatives", digest(self.dev.tokens.corpus.alternatives))

    @property
    def name(self) -> str:
        return f"{self.system.name} on {self.dev.name}"

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=self.system.ram(cache) + self.start.store.ram(cache))

    def build(self, folder: Path, cache: Cache) -> None:
        store, runtime = self.start.store.load(cache), self.system.model.runtime
        temperatures = likeliest_temperatures(store, cache.load(self.dev), self.ks, runtime)
        corpus, trials = self.dev.tokens.corpus.head(self.sentences), {}
        metric = bleu_metric(self.tokenizer)

        def score(point: Point) -> float:
            lambda_, k, factor = LAMBDAS[point[0]], self.ks[point[1]], TEMPERATURE_FACTORS[point[2]]
            values = {"k": k, "lambda": lambda_, "temperature": temperatures[k] * factor}
            retrieval = replace(self.start, knn=KnnChoice(k, lambda_, values["temperature"]))
            lines = cache.load(HypothesesStep(replace(self.system, retrieval=retrieval), corpus))
            result = on_corpus(metric, [line.text for line in lines], corpus).score
            log.info("k=%d lambda=%g temperature=%.3g: dev BLEU %.2f", *values.values(), result)
            trials[point] = {**values, "bleu": result}
            return result

        axes = (LAMBDAS, self.ks, TEMPERATURE_FACTORS)
        middle, sizes = tuple(len(axis) // 2 for axis in axes), tuple(map(len, axes))
        start = (round(10 * chosen(self.start.knn, cache).lambda_), *middle[1:])
        best = trials[climb(score, start, sizes, self.decodes)]
        write_json(folder / TUNING, {"best": best, "trials": list(trials.values())})

    def read(self, folder: Path) -> KnnChoice:
        return self.start.method.choose(read_choice(folder))


def read_choice(folder: Path) -> KnnSettings:
    best = read_json(folder / TUNING)["best"]
    return KnnSettings(k=best["k"], lambda_=best["lambda"], temperature=best["temperature"])
