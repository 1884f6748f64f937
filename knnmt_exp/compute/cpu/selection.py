"""Keeping the best few of many scores. Each row of `best` is in descending order."""

from typing import Any

import numpy as np

from knnmt_exp.compute.cpu.jit import allocating, inlined
from knnmt_exp.compute.cpu.vectors import empty

ONE = np.uintp(1)


@allocating
def nothing_yet(rows: int, n: int) -> Any:
    """Room for each row's n best scores, and for their ids."""
    best, ids = empty((rows, n), np.float32), empty((rows, n), np.int64)
    for row in range(rows):
        for i in range(n):
            best[row, i], ids[row, i] = -np.inf, -1
    return best, ids


@inlined
def insert(best: Any, ids: Any, row: int, end: int, score: float, identifier: int) -> None:
    """Put a score in its place among the row's first, pushing out the one at `end`."""
    line, place = np.uintp(row), np.uintp(end)  # unsigned, so numba need not look for negatives
    while place and best[line, place - ONE] < score:
        best[line, place], ids[line, place] = best[line, place - ONE], ids[line, place - ONE]
        place -= ONE
    best[line, place], ids[line, place] = score, identifier
