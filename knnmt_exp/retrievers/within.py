"""Exact search in which each sentence has rows of its own, for a whole batch at once."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from knnmt_exp.memory.exact import squared_distances
from knnmt_exp.memory.fuzzy import Match
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.store import Store

REPACK_BELOW = 0.75  # the share of the held sentences that are still being translated


class Within:
    """A `Search` of the rows of each sentence's matches."""

    def __init__(self, store: Store, matches: Sequence[Sequence[Match]]) -> None:
        rows = [torch.from_numpy(_rows(store, each)) for each in matches]
        ids = functional.pad(pad_sequence(rows, True, -1), (0, 1), value=-1)  # so never empty
        ids = ids.to(store.shards[0].device)
        self._store, self._ids = store, ids.clamp_min(0)  # [sentences, rows]
        self._keys = store.gather(self._ids, lambda shard, rows: shard.index.keys(rows))
        unfit = (ids < 0) | (store.column("values", self._ids) < 0)
        self._norms = torch.linalg.vector_norm(self._keys, dim=2).square_()
        self._norms.masked_fill_(unfit, torch.inf)
        self._slots = torch.arange(len(ids), device=ids.device)  # of each source, in those three

    def __call__(self, queries: Tensor, sentences: Tensor, k: int) -> Neighbours:
        # A sentence's hypotheses lie side by side, and all sentences have as many.
        active = sentences.unique_consecutive()
        if len(active) < REPACK_BELOW * len(self._ids):
            self._keep(active)
        held, width = self._slots[active], queries.shape[1]
        grid = queries.new_zeros(len(self._ids), len(queries) // len(active), width)
        grid[held] = queries.view(len(active), -1, width)
        rough = torch.baddbmm(self._norms[:, None], grid, self._keys.mT, alpha=-2)
        rough, places = rough[held].flatten(0, 1).topk(min(k, rough.shape[2]), largest=False)
        missing = (0, k - places.shape[1])
        valid, places = functional.pad(rough.isfinite(), missing), functional.pad(places, missing)
        slots = self._slots[sentences, None]
        distances = squared_distances(queries, self._keys[slots, places])
        ids = self._ids[slots, places] * valid
        tokens = self._store.column("values", ids).long()
        return Neighbours(ids, distances * valid, tokens * valid, valid, self._store)

    def _keep(self, sentences: Tensor) -> None:
        held = self._slots[sentences]
        self._ids, self._keys, self._norms = self._ids[held], self._keys[held], self._norms[held]
        self._slots[sentences] = torch.arange(len(held), device=held.device)


def _rows(store: Store, matches: Sequence[Match]) -> np.ndarray:
    firsts = accumulate(map(len, store.shards), initial=0)
    return np.concatenate(
        [
            first + shard.entries.rows_of([each.number for each in matches if each.shard == place])
            for place, (first, shard) in enumerate(zip(firsts, store.shards, strict=False))
        ]
    )
