"""Exact search in torch: for small stores, growing ones and GPUs."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from knnmt_exp.compute.kernels import Linear, frozen_linear, top_k

QUERIES_AT_ONCE = 1_024
MEASURED_AT_ONCE = 16  # queries, whose candidates' keys stay in the processor's cache


def squared_distances(queries: Tensor, keys: Tensor) -> Tensor:
    """[queries, n] distances to [queries, n, width] keys, which it overwrites.

    Taken from the differences: |q|² - 2q·k + |k|² can go negative near zero.
    """
    return torch.linalg.vector_norm(keys.sub_(queries[:, None]), dim=2).square_()


def nearest_among(
    queries: Tensor, candidates: Tensor, keys: Callable[[Tensor], Tensor], k: int
) -> tuple[Tensor, Tensor]:
    """The k nearest of each query's candidate rows, where -1 is none, with their distances."""
    groups = zip(
        *(each.split(MEASURED_AT_ONCE) for each in (queries, candidates.clamp_min(0))), strict=True
    )
    distances = torch.cat([squared_distances(some, keys(rows)) for some, rows in groups])
    nearest, places = distances.masked_fill(candidates < 0, torch.inf).topk(k, largest=False)
    return nearest, candidates.gather(1, places)


def _plain_linear(weight: Tensor, bias: Tensor) -> Linear:
    return partial(functional.linear, weight=weight, bias=bias)


class _Block:
    def __init__(self, keys: Tensor, is_full: bool) -> None:
        self.keys, full = keys, keys.float()
        self._offsets = -full.square().sum(1) / 2
        # oneDNN keeps code for each shape that it meets, and every correction makes a new one.
        linear = frozen_linear if is_full else _plain_linear
        self._on_cpu = linear(full, self._offsets) if keys.is_cpu else None

    def nearest(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        if self._on_cpu:
            closeness = self._on_cpu(queries)
        else:
            closeness = torch.mm(queries.half(), self.keys.T, torch.float32).add_(self._offsets)
        _, rows = top_k(closeness, k)
        return squared_distances(queries, self.keys[rows].float()), rows


class ExactIndex:
    """It reads the keys when it is first searched, and lays them out in blocks."""

    def __init__(
        self, keys: np.ndarray, device: torch.device, block_size: int | None = None
    ) -> None:
        self._source, self.device = keys, device
        self.block_size = block_size or (8_192 if device.type == "cpu" else 131_072)

    @cached_property
    def _keys(self) -> Tensor:
        keys = torch.empty(self._source.shape, dtype=torch.float16, device=self.device)
        for first in range(0, len(keys), self.block_size):
            rows = slice(first, first + self.block_size)
            keys[rows] = torch.tensor(self._source[rows])
        return keys

    @cached_property
    def _blocks(self) -> list[_Block]:
        blocks = self._keys.split(self.block_size)
        return [_Block(keys, len(keys) == self.block_size) for keys in blocks if len(keys)]

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        found = [self._search(some, k) for some in queries.split(QUERIES_AT_ONCE)]
        distances, ids = map(torch.cat, zip(*found, strict=True))
        return distances, ids

    def _search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        distances = [queries.new_full((len(queries), k), torch.inf)]
        ids = [torch.full_like(distances[0], -1, dtype=torch.long)]
        for number, block in enumerate(self._blocks):
            found, rows = block.nearest(queries, k)
            distances.append(found)
            ids.append(rows + number * self.block_size)
        nearest, places = torch.cat(distances, 1).topk(k, largest=False)
        return nearest, torch.cat(ids, 1).gather(1, places)

    def keys(self, ids: Tensor) -> Tensor:
        return self._keys[ids].float()
