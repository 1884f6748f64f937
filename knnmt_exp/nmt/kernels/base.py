"""What each form of the kernels provides.

Everything works on flat rows: one a token or a hypothesis, sentence by sentence, with no padding.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from knnmt_exp.nmt.session import KeyLayer, Prediction

Rows = Any  # [rows, n], in the kind of array that the form works on
Operation = Callable[[Rows], Rows]
Attention = Callable[[int, Rows], Rows]  # from a layer's number and its projections
Head = Callable[[Mapping[KeyLayer, Tensor]], Prediction]


@dataclass(frozen=True)
class Heads:
    """The shape of a stack's attention. Queries come already scaled."""

    count: int
    width: int
    # [heads, 2 reach + 1]: added to the score of a key that lies -reach to reach places after
    # its query. Keys farther away count as the farthest.
    by_distance: Tensor

    def bias(self, distances: Tensor, causal: bool = False) -> Tensor:
        """[heads, *distances.shape]"""
        reach = self.by_distance.shape[1] // 2
        bias = self.by_distance[:, distances.clamp(-reach, reach) + reach]
        return bias.masked_fill(distances > 0, -torch.inf) if causal else bias


class Linear(Protocol):
    def __call__(self, x: Rows, plus: Rows = ...) -> Rows: ...


class Source(Protocol):
    """The keys and values of a batch's sources, for each layer of the decoder."""

    def attention(self, rows: int | Sequence[int]) -> Attention:
        """For queries, of which each sentence has so many."""

    def keep(self, sentences: Tensor) -> None: ...


class History(Protocol):
    """The keys and values of what a batch's hypotheses have read so far."""

    def advance(self) -> Attention:
        """For the next position's queries, keys and values, side by side."""

    def reorder(self, parents: Tensor) -> None: ...
    def keep(self, sentences: Tensor) -> None: ...


class Kernels(Protocol):
    """Weights are given as fp32 tensors."""

    device: torch.device
    tokens_at_once: int  # how many suit one pass through a stack

    def rows(self, tensor: Tensor) -> Rows: ...
    def tensor(self, rows: Rows) -> Tensor: ...
    def linear(self, weight: Tensor, bias: Tensor | None) -> Linear: ...

    def norm(self, weight: Tensor, bias: Tensor | None, epsilon: float) -> Operation:
        """Layer normalisation. With no bias it is T5's, which leaves the mean in."""

    def activation(self, name: str, gated: bool) -> Operation:
        """It may overwrite its input. If gated, the first half of a row multiplies the second."""

    def head(self, weight: Tensor, bias: Tensor | None) -> Head: ...

    def within(self, heads: Heads, lengths: Sequence[int], causal: bool) -> Attention:
        """Whole sentences attend to themselves, from queries, keys and values side by side."""

    def source(
        self,
        heads: Heads,
        lengths: Sequence[int],
        encoded: Iterable[Rows],
        layers: Sequence[Linear],
    ) -> Source:
        """From the encoder's output, some sentences at a time, and each layer's projection."""

    def history(
        self, heads: Heads, layers: int, sentences: int, beams: int, positions: int
    ) -> History: ...
