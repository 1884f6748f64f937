"""Datastores and their indexes."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import array_writer, open_array
from knnmt_exp.artifacts.step import Step
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.decoding.translator import owner_of
from knnmt_exp.memory.datastore import Datastore, Owner, Rows, write_datastore
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_retriever
from knnmt_exp.memory.retriever import Retriever
from knnmt_exp.nmt.checkpoint import KeyLayer
from knnmt_exp.pipeline.steps.models import WORKING_MEMORY, ModelRecipe, TokensStep


class StoreStep(Step[Datastore]):
    """A step that gives a datastore, whose size is known before any key exists."""

    @property
    @abstractmethod
    def source(self) -> "KeysStep":
        """The original keys, which name the store's model and text."""

    def shape(self, cache: Cache) -> tuple[int, int]:
        return len(cache.load(self.source.tokens).targets.ids), self.source.model.size.width

    def cost(self, cache: Cache) -> Cost:
        keys, width = self.shape(cache)
        return Cost(disk=keys * (2 * width + 4), ram=self.source.model.memory)

    def read(self, folder: Path) -> Datastore:
        return Datastore(folder)


@dataclass(frozen=True)
class KeysStep(StoreStep):
    kind = "keys"
    model: ModelRecipe
    tokens: TokensStep
    layer: KeyLayer

    @property
    def name(self) -> str:
        return f"{self.tokens.name} by {self.model.name}"

    @property
    def source(self) -> "KeysStep":
        return self

    def build(self, folder: Path, cache: Cache) -> None:
        model, tokens = self.model.load(cache), cache.load(self.tokens)
        rows = Rows(tokens.targets.ids, tokens.targets.offsets, tokens.lines)
        keys = ((rows.offsets[i], keys) for i, keys in model.keys(tokens, self.layer))
        write_datastore(folder, owner_of(model, self.layer), rows, model.width, keys)


@dataclass(frozen=True)
class ConfidenceStep(Step[np.ndarray]):
    """The model's log-probability of each row's token."""

    kind = "confidence"
    model: ModelRecipe
    tokens: TokensStep

    @property
    def name(self) -> str:
        return f"{self.tokens.name} by {self.model.name}"

    def cost(self, cache: Cache) -> Cost:
        return Cost(disk=4 * len(cache.load(self.tokens).targets.ids), ram=self.model.memory)

    def build(self, folder: Path, cache: Cache) -> None:
        tokens = cache.load(self.tokens)

        def of_labels(log_probs: Tensor, rows: np.ndarray) -> Tensor:
            labels = torch.tensor(tokens.targets.ids[rows], device=log_probs.device).long()
            return log_probs.gather(1, labels[:, None])[:, 0]

        with array_writer(folder / "log_probs.npy", tokens.targets.ids.shape, np.float32) as write:
            for sentence, log_probs in self.model.load(cache).predictions(tokens, of_labels):
                write(tokens.targets.offsets[sentence], log_probs.numpy())

    def read(self, folder: Path) -> np.ndarray:
        return open_array(folder / "log_probs.npy")


@dataclass(frozen=True)
class IndexStep(Step[Path]):
    kind = "index"
    store: StoreStep
    plan: IndexPlan

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def runtime(self) -> Runtime:
        return self.store.source.model.runtime

    def cost(self, cache: Cache) -> Cost:
        cost = self.plan.cost(*self.store.shape(cache), self.runtime.on_gpu)
        return Cost(disk=cost.disk, ram=cost.ram + WORKING_MEMORY)

    def build(self, folder: Path, cache: Cache) -> None:
        self.plan.write(folder, cache.load(self.store))

    def read(self, folder: Path) -> Path:
        return folder


@dataclass(frozen=True)
class RetrieverRecipe:
    """An index, and how to search it."""

    index: IndexStep
    settings: IndexSettings

    @classmethod
    def over(cls, store: StoreStep, settings: IndexSettings) -> "RetrieverRecipe":
        runtime = store.source.model.runtime
        plan = IndexPlan.on(runtime.device, settings.factory)
        return cls(IndexStep(store, plan), settings)

    @property
    def store(self) -> StoreStep:
        return self.index.store

    def identity(self, cache: Cache) -> tuple[Owner, float]:
        """Whose keys these are, and their scale."""
        store = cache.load(self.store)
        return store.owner, store.scale

    def memory(self, cache: Cache) -> float:
        return self.index.cost(cache).ram

    def load(self, cache: Cache) -> Retriever:
        folder, store = cache.load(self.index), cache.load(self.store)
        return open_retriever(folder, store, self.settings, self.index.runtime.device)
