"""Exact search in torch: for small stores, growing ones and GPUs."""

import torch
from torch import Tensor

from knnmt_exp.compute.kernels import frozen_linear, top_k

QUERIES_AT_ONCE = 1_024


def squared_distances(queries: Tensor, keys: Tensor) -> Tensor:
    """[queries, n] distances to [queries, n, width] keys, which it overwrites.

    Taken from the differences: |q|² - 2q·k + |k|² can go negative near zero.
    """
    return torch.linalg.vector_norm(keys.sub_(queries[:, None]), dim=2).square_()


class _Block:
    def __init__(self, keys: Tensor) -> None:
        self.keys, full = keys, keys.float()
        self._offsets = -full.square().sum(1) / 2
        self._on_cpu = frozen_linear(full, self._offsets) if keys.is_cpu else None

    def nearest(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        if self._on_cpu:
            closeness = self._on_cpu(queries)
        else:
            closeness = torch.mm(queries.half(), self.keys.T, torch.float32).add_(self._offsets)
        _, rows = top_k(closeness, k)
        return squared_distances(queries, self.keys[rows].float()), rows


class ExactIndex:
    """Keys are held in blocks, so that adding some copies one block at most."""

    def __init__(self, width: int, device: torch.device, block_size: int | None = None) -> None:
        self.width, self.device = width, device
        self.block_size = block_size or (8_192 if device.type == "cpu" else 131_072)
        self._blocks: list[_Block] = []

    def add(self, keys: Tensor) -> None:
        keys = keys.to(self.device, torch.float16)
        full = self._blocks  # never changed in place, so a shallow copy of the index stays as it is
        if full and len(full[-1].keys) < self.block_size:
            full, keys = full[:-1], torch.cat([full[-1].keys, keys])
        self._blocks = full + [_Block(part) for part in keys.split(self.block_size) if len(part)]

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
        keys = torch.zeros(*ids.shape, self.width, device=self.device)
        for number, block in enumerate(self._blocks):
            rows = ids - number * self.block_size
            here = block.keys[rows.clamp(0, len(block.keys) - 1)]
            keys = torch.where(rows[..., None] >= 0, here, keys)
        return keys

    def all_keys(self) -> Tensor:
        nothing = torch.empty(0, self.width, dtype=torch.float16, device=self.device)
        return torch.cat([nothing, *(block.keys for block in self._blocks)])
