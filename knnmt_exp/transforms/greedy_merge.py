"""Greedy merging (He et al. 2021; Martins et al. 2022): one row stands for several like it."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.scanning import nearest_others
from knnmt_exp.progress import progress
from knnmt_exp.transforms.base import Change, Transform
from knnmt_exp.transforms.linear import Narrower, principal_axes, true_to_scale


class GreedyMerge(Transform):
    """Rows are merged, and PCA then makes the keys `narrower` times narrower."""

    needs = ("store",)

    neighbours: Annotated[int, Field(ge=1, le=256)] = 2
    narrower: Narrower = 4.0
    seed: NonNegativeInt = 0

    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        random, rows = np.random.default_rng(self.seed), np.arange(len(entries))
        near = nearest_others(needs["store"], entries, rows, self.neighbours)
        near[entries.values[near] != entries.values[:, None]] = -1
        counts = merged(near, random.permutation(len(entries)))
        projection = None
        if self.narrower > 1:
            projection = true_to_scale(principal_axes(entries, self.narrower, random), entries)
        return Change(counts > 0, {"weight": counts.astype(np.float16)}, projection=projection)


def merged(near: np.ndarray, order: np.ndarray) -> np.ndarray:
    """How many rows each stands for. In turn, each that is left absorbs its lone neighbours."""
    counts, order = np.ones(len(near), np.int32), order[near.max(1)[order] >= 0]
    with progress("merging", len(order), "keys") as bar:
        for row in order:
            for other in near[row].tolist() if counts[row] else ():
                if other >= 0 and counts[other] == 1:
                    counts[row] += 1
                    counts[other] = 0
            bar.update()
    return counts
