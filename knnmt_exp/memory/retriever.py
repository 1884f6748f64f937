"""A datastore together with an index over it."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.progress import progress


class Index(Protocol):
    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """[queries, k] squared distances and ids, nearest first. A missing neighbour has id -1."""

    def keys(self, ids: Tensor) -> Tensor:
        """The fp32 keys behind these ids."""


class Retriever:
    def __init__(self, store: Datastore, index: Index, device: torch.device) -> None:
        self.store, self.index, self.device = store, index, device
        # The extra last value is what id -1 reads.
        self._values = torch.nn.functional.pad(torch.tensor(store.values), (0, 1)).to(device)

    def search(self, queries: Tensor, k: int) -> Neighbours:
        distances, ids = self.index.search(queries.to(self.device, torch.float32), k)
        return Neighbours.found(ids, distances, self._values[ids].long(), self.index.keys)

    def search_all(self, queries: Datastore, k: int) -> Iterator[tuple[slice, Neighbours]]:
        """Search with every key of a store, a chunk of its rows at a time."""
        # The more queries in a call, the more of them share each inverted list that is read.
        chunks = queries.chunks(65_536 // max(k, 16))

        def search(rows: slice) -> Neighbours:
            return self.search(queries.keys_at(rows), k)

        with progress("searching", len(queries), "keys") as bar:
            for rows, neighbours in map_batches(search, chunks, Runtime(device=self.device)):
                yield rows, neighbours
                bar.update(len(neighbours.ids))
