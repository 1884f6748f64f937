"""Translations, and how often retrieval alone names the right token."""

import time
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.combiners.base import Combiner, KnnChoice
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translation, Translator
from knnmt_exp.memory.scanning import search_all
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.pipeline.steps.combiner import CombinerStep
from knnmt_exp.pipeline.steps.models import ModelRecipe
from knnmt_exp.pipeline.steps.stores import EmptyStore, KeysStep, StoreRecipe
from knnmt_exp.retrievers.base import Retriever
from knnmt_exp.scoring.retrieval import accuracy, content_words


def chosen(knn: KnnChoice | Step[KnnChoice], cache: Cache) -> KnnChoice:
    return cache.load(knn) if isinstance(knn, Step) else knn


@dataclass(frozen=True)
class RetrievalRecipe:
    store: StoreRecipe
    retriever: Retriever
    combiner: Combiner | CombinerStep
    knn: KnnChoice | Step[KnnChoice]

    @property
    def method(self) -> Combiner:
        return self.combiner.combiner if isinstance(self.combiner, CombinerStep) else self.combiner

    def resolved(self, cache: Cache) -> dict[str, float | str | None]:
        """In a memory that starts empty, an automatic temperature changes with each sentence."""
        choice = chosen(self.knn, cache)
        knn = choice if isinstance(self.store, EmptyStore) else choice.at(self.store.scale(cache))
        lambda_ = None if self.method.default_lambda is None else knn.lambda_
        return {"k": knn.k, "lambda": lambda_, "temperature": knn.temperature}

    def load(self, cache: Cache) -> Retrieval:
        wanted = self.combiner
        combiner = wanted.load(cache) if isinstance(wanted, CombinerStep) else wanted
        return Retrieval(self.store.load(cache), self.retriever, combiner, chosen(self.knn, cache))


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

    def ram(self, cache: Cache) -> float:
        index = self.retrieval.store.ram(cache) if self.retrieval else 0
        return self.model.ram + index


class LinesStep(Step[list[Translation]]):
    """A step that gives one translation for each line, and keeps the time that this took."""

    version = 2
    system: SystemRecipe

    @property
    def retrieval(self) -> RetrievalRecipe | None:
        return self.system.retrieval

    @abstractmethod
    def translate(self, translator: Translator, cache: Cache) -> list[Translation]: ...

    def build(self, folder: Path, cache: Cache) -> None:
        translator, runtime = self.system.load(cache), self.system.model.runtime
        # Two steps first, so that loading kernels is not charged to a job's first system.
        short = replace(translator.search, max_length_ratio=0, max_length_extra=2)
        replace(translator, search=short).translate(["a"])
        started = time.perf_counter()
        lines = self.translate(translator, cache)
        seconds = time.perf_counter() - started
        written = translator.model.tokenizer.encode_targets([t.text for t in lines if t.text])
        timing = {
            "seconds": seconds,
            "tokens_per_second": sum(map(len, written)) / seconds,
            "device": torch.cuda.get_device_name(runtime.device) if runtime.on_gpu else "cpu",
            "threads": runtime.threads,
        }
        write_json(folder / "lines.json", lines)
        write_json(folder / "timing.json", timing)

    def timing(self, cache: Cache) -> dict[str, Any]:
        return dict(read_json(cache.folder(self) / "timing.json"))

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
        return Cost(ram=self.system.ram(cache) + others * 5e5 * model.size.width)

    def translate(self, translator: Translator, cache: Cache) -> list[Translation]:
        return translator.translate(self.corpus.sources)


@dataclass(frozen=True)
class AccuracyStep(Step[dict[str, float | None]]):
    """How often the neighbours' most probable token is the reference's, under teacher forcing."""

    kind = "accuracy"
    store: StoreRecipe
    queries: KeysStep
    knn: KnnChoice | Step[KnnChoice]

    @property
    def name(self) -> str:
        return f"{self.queries.tokens.name} in {self.store.name}"

    def build(self, folder: Path, cache: Cache) -> None:
        store, queries = self.store.load(cache), cache.load(self.queries)
        knn, runtime = chosen(self.knn, cache).at(store.scale), self.queries.model.runtime
        correct = np.zeros(len(queries), bool)
        for rows, found in search_all(store, queries, knn.k, runtime):
            correct[rows] = found.likeliest(knn.temperature).cpu().numpy() == queries.values[rows]
        model, targets = self.queries.model, cache.load(self.queries.tokens).targets
        tokenizer = Tokenizer(model.base, model.direction)
        words = [word for i in range(len(targets)) for word in tokenizer.words(targets[i])]
        content = content_words(words, model.direction.tgt)
        write_json(folder / "accuracy.json", accuracy(correct, content))

    def read(self, folder: Path) -> dict[str, float | None]:
        return dict(read_json(folder / "accuracy.json"))
