"""What a search returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from knnmt_exp.memory.trail import Trail


class Searchable(Protocol):
    def search(self, queries: Tensor, k: int) -> "Neighbours": ...


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest entries, nearest first. The tensors are [queries, k].

    A missing neighbour is not `valid`, and has id, distance and token 0.
    """

    ids: Tensor
    distances: Tensor  # squared
    tokens: Tensor
    valid: Tensor
    keys: Callable[[], Tensor]  # fetches the [queries, k, width] keys
    trail: Trail | None = None  # known while a sentence is translated

    @classmethod
    def found(
        cls, ids: Tensor, distances: Tensor, tokens: Tensor, keys: Callable[[Tensor], Tensor]
    ) -> "Neighbours":
        """From an index's answer, in which id -1 means a missing neighbour."""
        valid = ids >= 0
        ids = ids * valid
        return cls(ids, distances.masked_fill(~valid, 0), tokens * valid, valid, lambda: keys(ids))

    def softmax(self, temperature: float | Tensor) -> Tensor:
        """Equation 1's weights. A query with no neighbour gets all zeros."""
        scores = (-self.distances / temperature).masked_fill(~self.valid, -1e30)
        return scores.softmax(-1) * self.valid

    def by_token(self, weights: Tensor) -> Tensor:
        """For each neighbour, the total weight of the neighbours that have its token."""
        same = self.tokens[:, :, None] == self.tokens[:, None, :]
        return (same * weights[:, None, :]).sum(2)

    def distinct(self) -> Tensor:
        """For each neighbour, how many different tokens it and the nearer ones have."""
        repeats = (self.tokens[:, :, None] == self.tokens[:, None, :]).tril(-1).any(2)
        return (self.valid & ~repeats).cumsum(1)
