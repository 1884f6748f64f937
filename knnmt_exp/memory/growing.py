"""A store that is searched while it grows."""

from copy import copy

import torch
from torch import Tensor

from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.joint import nearest_of
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.retriever import Retriever
from knnmt_exp.memory.scale import SCALE_OF_SPREAD

BLOCK = 2_048


class GrowingStore:
    """Its own entries, searched together with those of `base`, which it never changes."""

    def __init__(self, width: int, device: torch.device, base: Retriever | None = None) -> None:
        self.base, self.added = base, 0
        self._index = ExactIndex(width, device, BLOCK)
        self._values = torch.zeros(BLOCK, dtype=torch.long, device=device)
        self._moments = torch.zeros(2, width, dtype=torch.float64, device=device)

    def __len__(self) -> int:
        return self.added + (len(self.base.store) if self.base else 0)

    @property
    def scale(self) -> float:
        """As a datastore's. One sentence has no distances to others yet, but it has a spread."""
        if self.base:
            return self.base.store.scale
        mean, square = self._moments / max(1, self.added)
        return SCALE_OF_SPREAD * max(0, float((square - mean.square()).sum())) or 1.0

    def add(self, keys: Tensor, values: Tensor) -> None:
        keys, end = keys.to(self._values.device, torch.float16), self.added + len(values)
        if end > len(self._values):  # doubling keeps the cost of an append constant
            self._values = torch.nn.functional.pad(self._values, (0, end))
        self._values[self.added : end], self.added = values, end
        self._index.add(keys)
        self._moments = self._moments + torch.stack([keys.double(), keys.double().square()]).sum(1)

    def as_of_now(self) -> "GrowingStore":
        """A view that later additions do not reach. It copies no keys."""
        view = copy(self)
        view._index = copy(self._index)
        return view

    def entries(self) -> tuple[Tensor, Tensor]:
        """The fp16 keys and the values that were added."""
        return self._index.all_keys(), self._values[: self.added].clone()

    def search(self, queries: Tensor, k: int) -> Neighbours:
        distances, ids = self._index.search(queries.float(), k)
        own = Neighbours.found(ids, distances, self._values[ids], self._index.keys)
        if self.base is None:
            return own
        return nearest_of([self.base.search(queries, k), own], [0, len(self.base.store)], k)
