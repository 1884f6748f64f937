"""What a search returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch import Tensor

if TYPE_CHECKING:
    from knnmt_exp.memory.store import Store


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest rows, nearest first. The tensors are [queries, k].

    A missing neighbour is not `valid`, and has id, distance and token 0.
    """

    ids: Tensor
    distances: Tensor  # squared
    tokens: Tensor
    valid: Tensor
    store: "Store" = field(repr=False)

    def column(self, name: str) -> Tensor:
        """What each neighbour has in one of the store's columns, such as `confidence`."""
        return self.store.column(name, self.ids)

    def keys(self) -> Tensor:
        """[queries, k, width], in fp32."""
        return self.store.gather(self.ids, lambda shard, rows: shard.index.keys(rows))

    def prefixes(self, length: int) -> Tensor:
        """[queries, k, length]: the tokens before each stored one, latest last; -1 pads."""
        return self.store.gather(self.ids, lambda shard, rows: shard.prefixes(rows, length))

    def sources(self, length: int) -> Tensor:
        """[queries, k, length]: the first tokens of each neighbour's source; -1 pads."""
        return self.store.gather(self.ids, lambda shard, rows: shard.sources(rows, length))

    def softmax(self, temperature: float | Tensor) -> Tensor:
        """Equation 1's weights. A query with no neighbour gets all zeros."""
        return self.normalised(-self.distances / temperature)

    def normalised(self, scores: Tensor) -> Tensor:
        """The softmax of any scores."""
        return masked_softmax(self.weighted(scores), self.valid)

    def weighted(self, scores: Tensor) -> Tensor:
        """So that in a softmax, a row with a `weight` counts as that many neighbours."""
        return scores + self.column("weight").log() if self.store.has("weight") else scores

    def by_token(self, weights: Tensor) -> Tensor:
        """For each neighbour, the total weight of the neighbours that have its token."""
        same = self.tokens[:, :, None] == self.tokens[:, None, :]
        return (same * weights[:, None, :]).sum(2)

    def likeliest(self, temperature: float) -> Tensor:
        """Each query's most probable token under equation 1, or -1 if it has no neighbour."""
        best = self.by_token(self.softmax(temperature)).argmax(1, keepdim=True)
        return self.tokens.masked_fill(~self.valid, -1).gather(1, best)[:, 0]

    def distinct(self) -> Tensor:
        return distinct_tokens(self.tokens, self.valid)


def masked_softmax(scores: Tensor, valid: Tensor) -> Tensor:
    return scores.masked_fill(~valid, -1e30).softmax(-1) * valid


def repeats(tokens: Tensor) -> Tensor:
    """Which tokens have already occurred in their row."""
    return (tokens[:, :, None] == tokens[:, None, :]).tril(-1).any(2)


def distinct_tokens(tokens: Tensor, valid: Tensor) -> Tensor:
    """For each neighbour, how many different tokens it and the nearer ones have."""
    return (valid & ~repeats(tokens)).cumsum(1)
