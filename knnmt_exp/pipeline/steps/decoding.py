"""Translations, and how often retrieval alone names the right token."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.combiners.base import Knn, KnnSettings
from knnmt_exp.combiners.choice import Untrained
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.stepper import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translation, Translator
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.pipeline.steps.combiner import CombinerStep
from knnmt_exp.pipeline.steps.memory import KeysStep, RetrieverRecipe
from knnmt_exp.pipeline.steps.models import ModelRecipe
from knnmt_exp.pipeline.steps.owned import OwnedRecipe
from knnmt_exp.scoring.retrieval import accuracy, content_words

KnnChoice = KnnSettings | Step[KnnSettings]


def chosen(knn: KnnChoice, cache: Cache) -> KnnSettings:
    return cache.load(knn) if isinstance(knn, Step) else knn


@dataclass(frozen=True)
class RetrievalRecipe:
    retriever: RetrieverRecipe | OwnedRecipe
    knn: KnnChoice
    combiner: Untrained | CombinerStep

    def _resolve(self, cache: Cache) -> Knn:
        return chosen(self.knn, cache).resolve(self.retriever.identity(cache)[1])

    def resolved(self, cache: Cache) -> dict[str, float | None]:
        knn = self._resolve(cache)
        lambda_ = None if isinstance(self.combiner, Step) else knn.lambda_
        return {"k": knn.k, "lambda": lambda_, "temperature": knn.temperature}

    def load(self, cache: Cache) -> Retrieval:
        knn, retriever, wanted = self._resolve(cache), self.retriever.load(cache), self.combiner
        combiner = wanted.load(cache) if isinstance(wanted, CombinerStep) else wanted.make(knn)
        return Retrieval(retriever, self.retriever.identity(cache)[0], combiner, knn.k)


@dataclass(frozen=True)
class SystemRecipe:
    name: str = field(compare=False)
    model: ModelRecipe
    search: SearchSettings
    retrieval: RetrievalRecipe | None = None

    def load(self, cache: Cache) -> Translator:
        retrieval = self.retrieval.load(cache) if self.retrieval else None
        return Translator(self.model.load(cache), self.search, retrieval)

    def prepared(self, cache: Cache) -> Translator:
        """Loaded, after the check that all it lacks can be built."""
        cache.prepare(*parents(self))
        return self.load(cache)

    def memory(self, cache: Cache) -> float:
        index = self.retrieval.retriever.memory(cache) if self.retrieval else 0
        return self.model.memory + index


class LinesStep(Step[list[Translation]]):
    """A step that gives one translation for each line."""

    @abstractmethod
    def translate(self, cache: Cache) -> list[Translation]: ...

    def build(self, folder: Path, cache: Cache) -> None:
        write_json(folder / "lines.json", self.translate(cache))

    def read(self, folder: Path) -> list[Translation]:
        return [Translation(*line) for line in read_json(folder / "lines.json")]


@dataclass(frozen=True)
class HypothesesStep(LinesStep):
    kind = "hypotheses"
    system: SystemRecipe
    corpus: Corpus

    @property
    def name(self) -> str:
        return f"{self.corpus.name} by {self.system.name}, {self.system.model.name}"

    def cost(self, cache: Cache) -> Cost:
        # Each core decodes its own batch, whose attention cache grows with the model's width.
        model, batches = self.system.model, len(self.corpus) // 50
        others = 0 if model.runtime.on_gpu else min(torch.get_num_threads() - 1, batches)
        return Cost(ram=self.system.memory(cache) + others * 5e5 * model.size.width)

    def translate(self, cache: Cache) -> list[Translation]:
        return self.system.load(cache).translate(self.corpus.sources)


@dataclass(frozen=True)
class AccuracyStep(Step[dict[str, float | None]]):
    """How often the neighbours' most probable token is the reference's, under teacher forcing."""

    kind = "accuracy"
    retriever: RetrieverRecipe
    queries: KeysStep
    knn: KnnChoice

    @property
    def name(self) -> str:
        return f"{self.queries.tokens.name} in {self.retriever.store.name}"

    def build(self, folder: Path, cache: Cache) -> None:
        retriever, knn = self.retriever.load(cache), chosen(self.knn, cache)
        queries, temperature = cache.load(self.queries), knn.temperature_for(retriever.store.scale)
        correct = np.zeros(len(queries), bool)
        for rows, found in retriever.search_all(queries, knn.k):
            best = found.by_token(found.softmax(temperature)).argmax(1, keepdim=True)
            guesses = found.tokens.masked_fill(~found.valid, -1).gather(1, best)[:, 0]
            correct[rows] = guesses.cpu().numpy() == queries.values[rows]
        model, targets = self.queries.model, cache.load(self.queries.tokens).targets
        tokenizer = Tokenizer(model.base, model.direction)
        words = [word for i in range(len(targets)) for word in tokenizer.words(targets[i])]
        content = content_words(words, model.direction.tgt)
        write_json(folder / "accuracy.json", accuracy(correct, content))

    def read(self, folder: Path) -> dict[str, float | None]:
        return dict(read_json(folder / "accuracy.json"))
