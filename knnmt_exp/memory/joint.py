"""Several stores searched as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor

from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.retriever import Retriever

MAX_SPARE = 32


def nearest_of(found: Sequence[Neighbours], offsets: Sequence[int], k: int) -> Neighbours:
    """The nearest of several searches. Each one's ids are raised by its offset."""
    distances = torch.cat([n.distances.masked_fill(~n.valid, torch.inf) for n in found], 1)
    distances, places = distances.topk(k, largest=False)
    valid = distances.isfinite()

    def chosen(parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, 1).gather(1, places) * valid

    def keys() -> Tensor:
        return torch.cat([n.keys() for n in found], 1).take_along_dim(places[:, :, None], 1)

    ids = chosen([n.ids + offset for n, offset in zip(found, offsets, strict=True)])
    tokens = chosen([n.tokens for n in found])
    return Neighbours(ids, distances.masked_fill(~valid, 0), tokens, valid, keys)


@dataclass(frozen=True)
class JointRetriever:
    """Ids run on from one part to the next. `visible` says which rows of each may be found."""

    parts: Sequence[Retriever]
    visible: Sequence[Tensor]

    @cached_property
    def _spare(self) -> list[int]:
        """How many more neighbours to ask each part for, since hidden rows may be among them."""
        return [min(int((~visible).sum()), MAX_SPARE) for visible in self.visible]

    def search(self, queries: Tensor, k: int) -> Neighbours:
        if not self.parts:
            missing = queries.new_full((len(queries), k), -1, dtype=torch.long)
            no_keys = queries.new_zeros(len(queries), k, queries.shape[1], dtype=torch.float32)
            return Neighbours.found(missing, missing.float(), missing, lambda _: no_keys)
        found = [
            part.search(queries, k + spare)
            for part, spare in zip(self.parts, self._spare, strict=True)
        ]
        shown = [
            Neighbours(n.ids, n.distances, n.tokens, n.valid & visible[n.ids], n.keys)
            for n, visible in zip(found, self.visible, strict=True)
        ]
        return nearest_of(shown, [0, *accumulate(len(part.store) for part in self.parts[:-1])], k)
