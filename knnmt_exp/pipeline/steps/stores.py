"""Datastores, their indexes, and the three places where a store can live."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.memory.datastore import Datastore, write_datastore
from knnmt_exp.memory.encoding import encode, without_rows
from knnmt_exp.memory.entries import Header
from knnmt_exp.memory.exported import ExportedMemory
from knnmt_exp.memory.index import EXACT, IndexPlan, IndexSettings, open_index
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.migration import migrate
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.checkpoint import KeyLayer
from knnmt_exp.pipeline.steps.models import WORKING_RAM, ModelRecipe, TokensStep
from knnmt_exp.transforms.base import Transform

ROW_BYTES = 24  # beside the key
TEXT_BYTES = 24  # for each target token: both sides' text and tokens
NO_KEYS = {"retriever": "skmt"}  # marks a store with no rows, and names what can search it


class DatastoreStep(Step[Datastore]):
    """A step that gives a datastore, whose size is bounded before any key exists."""

    version = 2

    @property
    @abstractmethod
    def source(self) -> "KeysStep":
        """The original keys, which name the store's model and text."""

    def shape(self, cache: Cache) -> tuple[int, int]:
        return len(cache.load(self.source.tokens).targets.ids), self.source.model.size.width

    def cost(self, cache: Cache) -> Cost:
        keys, width = self.shape(cache)
        return Cost(disk=keys * (2 * width + ROW_BYTES), ram=self.source.model.ram)

    def read(self, folder: Path) -> Datastore:
        return Datastore(folder)


@dataclass(frozen=True)
class KeysStep(DatastoreStep):
    kind = "keys"
    model: ModelRecipe
    tokens: TokensStep
    layer: KeyLayer
    details: str = field(init=False)  # the pairs' tags, contexts and dates

    def __post_init__(self) -> None:
        object.__setattr__(self, "details", self.tokens.corpus.details)

    @property
    def name(self) -> str:
        return f"{self.tokens.name} by {self.model.name}"

    @property
    def source(self) -> "KeysStep":
        return self

    def build(self, folder: Path, cache: Cache) -> None:
        model, tokens = self.model.load(cache), cache.load(self.tokens)
        header = Header(KeySpace.of(model, self.layer))
        write_datastore(folder, encode(model, header, self.tokens.corpus, tokens=tokens))


@dataclass(frozen=True)
class TextsStep(KeysStep):
    """Pairs and their tokens but no rows, for a retriever that needs no stored keys."""

    kind = "texts"

    def shape(self, cache: Cache) -> tuple[int, int]:
        return 0, self.model.size.width

    def cost(self, cache: Cache) -> Cost:
        return Cost(disk=super().shape(cache)[0] * TEXT_BYTES, ram=self.model.ram)

    def build(self, folder: Path, cache: Cache) -> None:
        model, tokens = self.model.load(cache), cache.load(self.tokens)
        header = Header(KeySpace.of(model, self.layer), transforms=NO_KEYS)
        write_datastore(folder, without_rows(model, header, self.tokens.corpus, tokens))


class Loadable(Protocol):
    def load(self, cache: Cache) -> Any: ...


@dataclass(frozen=True)
class TransformedStep(DatastoreStep):
    kind = "transformed"
    parent: DatastoreStep
    role: str  # the setting that names the transform
    transform: Transform
    needs: tuple[Loadable, ...]

    @property
    def name(self) -> str:
        return f"{self.parent.name}, {self.role}={self.transform.name}"

    @property
    def source(self) -> KeysStep:
        return self.parent.source

    def build(self, folder: Path, cache: Cache) -> None:
        entries, transform = cache.load(self.parent), self.transform
        needs = dict(zip(transform.needs, (each.load(cache) for each in self.needs), strict=True))
        change, header = transform.apply(entries, **needs), entries.header
        applied = {**header.transforms, self.role: transform.name}
        header = replace(header, scale=change.scale or header.scale, transforms=applied)
        write_datastore(folder, change.applied_to(entries, header))


@dataclass(frozen=True)
class IndexStep(Step[Path]):
    kind = "index"
    version = 3
    datastore: DatastoreStep
    plan: IndexPlan

    @property
    def name(self) -> str:
        return self.datastore.name

    @property
    def runtime(self) -> Runtime:
        return self.datastore.source.model.runtime

    def cost(self, cache: Cache) -> Cost:
        cost = self.plan.cost(*self.datastore.shape(cache), self.runtime.on_gpu)
        return Cost(disk=cost.disk, ram=cost.ram + WORKING_RAM)

    def build(self, folder: Path, cache: Cache) -> None:
        self.plan.write(folder, cache.load(self.datastore))

    def read(self, folder: Path) -> Path:
        return folder


@dataclass(frozen=True)
class ConvertedStep(Step[Path]):
    """A read-only store of format 1, in today's format."""

    kind = "converted"
    contents: str  # a digest of its list of parts, which never change
    model: ModelRecipe
    path: Path = field(compare=False)

    @property
    def name(self) -> str:
        return self.path.name

    def build(self, folder: Path, cache: Cache) -> None:
        migrate(self.path, self.model.load(cache), folder)

    def read(self, folder: Path) -> Path:
        return folder


class StoreRecipe(ABC):
    """Subclasses are frozen dataclasses, and differ only in where the store lives."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def load(self, cache: Cache) -> Store: ...

    def scale(self, cache: Cache) -> float:
        return self.load(cache).scale

    def width(self, cache: Cache) -> int:
        """Of its keys, which a projection makes narrower than the model's states."""
        return self.load(cache).shards[0].entries.width

    def ram(self, cache: Cache) -> float:
        return 0

    def memory(self) -> Memory | None:
        """What keeps additions to it, if its place can."""
        return None


@dataclass(frozen=True)
class CachedStore(StoreRecipe):
    index: IndexStep
    settings: IndexSettings

    @classmethod
    def over(cls, datastore: DatastoreStep, settings: IndexSettings) -> "CachedStore":
        factory = EXACT if isinstance(datastore, TextsStep) else settings.factory
        plan = IndexPlan.on(datastore.source.model.runtime.device, factory)
        return cls(IndexStep(datastore, plan), settings)

    @property
    def datastore(self) -> DatastoreStep:
        return self.index.datastore

    @property
    def name(self) -> str:
        return self.datastore.name

    def load(self, cache: Cache) -> Store:
        folder, entries = cache.load(self.index), cache.load(self.datastore)
        device = self.index.runtime.device
        return Store.of(entries, open_index(folder, entries, self.settings, device), device)

    def scale(self, cache: Cache) -> float:
        return cache.load(self.datastore).header.scale or 1.0

    def width(self, cache: Cache) -> int:
        return cache.load(self.datastore).width

    def ram(self, cache: Cache) -> float:
        return self.index.cost(cache).ram


@dataclass(frozen=True)
class ExportedStore(StoreRecipe):
    version: str
    settings: IndexSettings
    opened: ExportedMemory = field(compare=False)

    @property
    def name(self) -> str:
        return self.opened.path.name

    def load(self, cache: Cache) -> Store:
        return self.opened.store

    def memory(self) -> Memory:
        return self.opened


@dataclass(frozen=True)
class EmptyStore(StoreRecipe):
    model: ModelRecipe
    layer: KeyLayer

    @property
    def name(self) -> str:
        return "an empty store"

    def load(self, cache: Cache) -> Store:
        return Store(Header(KeySpace.of(self.model.load(cache), self.layer)))
