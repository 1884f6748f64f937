"""A store of the user's own, in the place of one from the cache."""

from dataclasses import dataclass, field

import torch

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.localisation.store import OwnedStore
from knnmt_exp.memory.datastore import Owner
from knnmt_exp.memory.index import IndexSettings
from knnmt_exp.memory.joint import JointRetriever


@dataclass(frozen=True)
class OwnedRecipe:
    """Parts never change, so their names stand for the content."""

    parts: tuple[str, ...]
    settings: IndexSettings
    store: OwnedStore = field(compare=False)
    device: torch.device = field(compare=False)

    @classmethod
    def of(cls, store: OwnedStore, settings: IndexSettings, device: torch.device) -> "OwnedRecipe":
        return cls(tuple(part.path.name for part in store.parts), settings, store, device)

    def identity(self, cache: Cache) -> tuple[Owner, float]:
        return self.store.owner, self.store.scale

    def memory(self, cache: Cache) -> float:
        return sum(file.stat().st_size for file in self.store.path.glob("*/index.faiss"))

    def load(self, cache: Cache) -> JointRetriever:
        return self.store.retriever(self.settings, self.device)
