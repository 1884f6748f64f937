"""Choosing k, lambda and the temperature on dev, in a fixed number of decodes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveInt

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.base import KnnSettings, NeighbourCount
from knnmt_exp.combiners.choice import Untrained, default_lambda
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.retriever import Retriever
from knnmt_exp.pipeline.steps.decoding import HypothesesStep, RetrievalRecipe, SystemRecipe
from knnmt_exp.pipeline.steps.memory import ConfidenceStep, KeysStep, RetrieverRecipe
from knnmt_exp.schema import settings
from knnmt_exp.scoring.surface import bleu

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
    retriever: Retriever, dev: Datastore, model_probs: torch.Tensor, ks: Sequence[int]
) -> dict[int, float]:
    """For each k, the temperature under which an even mixture likes the references best."""
    temperatures = [share * retriever.store.scale for share in TEMPERATURE_SHARES]
    likelihood = torch.zeros(len(ks), len(temperatures))
    for rows, found in retriever.search_all(dev, max(ks)):
        right = found.tokens.cpu() == torch.tensor(dev.values[rows])[:, None]
        for i, k in enumerate(ks):
            nearest = replace(found, distances=found.distances[:, :k], valid=found.valid[:, :k])
            for j, temperature in enumerate(temperatures):
                knn_probs = (nearest.softmax(temperature).cpu() * right[:, :k]).sum(1)
                likelihood[i, j] += (knn_probs + model_probs[rows]).clamp_min(1e-30).log().sum()
    return {k: temperatures[best] for k, best in zip(ks, likelihood.argmax(1), strict=True)}


@dataclass(frozen=True)
class TuneStep(Step[KnnSettings]):
    """Likelihood only suggests a temperature: it picks lambda badly, so BLEU decides."""

    kind = "tuned"
    system: SystemRecipe  # without its retrieval
    retriever: RetrieverRecipe
    combiner: Untrained
    dev: KeysStep
    confidence: ConfidenceStep
    decodes: int
    sentences: int | None
    ks: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.system.name} on {self.dev.name}"

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=self.system.memory(cache) + self.retriever.memory(cache))

    def build(self, folder: Path, cache: Cache) -> None:
        model_probs = torch.tensor(cache.load(self.confidence)).exp()
        temperatures = likeliest_temperatures(
            self.retriever.load(cache), cache.load(self.dev), model_probs, self.ks
        )
        corpus, trials = self.dev.tokens.corpus.head(self.sentences), {}

        def score(point: Point) -> float:
            lambda_, k, factor = LAMBDAS[point[0]], self.ks[point[1]], TEMPERATURE_FACTORS[point[2]]
            values = {"k": k, "lambda": lambda_, "temperature": temperatures[k] * factor}
            retrieval = RetrievalRecipe(self.retriever, _knn(values), self.combiner)
            lines = cache.load(HypothesesStep(replace(self.system, retrieval=retrieval), corpus))
            texts = [line.text for line in lines]
            result = bleu(texts, corpus.targets, self.system.model.direction.tgt).score
            log.info("k=%d lambda=%g temperature=%.3g: dev BLEU %.2f", *values.values(), result)
            trials[point] = {**values, "bleu": result}
            return result

        axes = (LAMBDAS, self.ks, TEMPERATURE_FACTORS)
        middle, sizes = tuple(len(axis) // 2 for axis in axes), tuple(map(len, axes))
        start = (LAMBDAS.index(default_lambda(self.combiner, online=False)), *middle[1:])
        best = trials[climb(score, start, sizes, self.decodes)]
        write_json(folder / TUNING, {"best": best, "trials": list(trials.values())})

    def read(self, folder: Path) -> KnnSettings:
        return read_choice(folder)


def read_choice(folder: Path) -> KnnSettings:
    return _knn(read_json(folder / TUNING)["best"])


def _knn(values: dict[str, float]) -> KnnSettings:
    return KnnSettings(
        k=int(values["k"]), lambda_=values["lambda"], temperature=values["temperature"]
    )
