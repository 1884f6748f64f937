"""Searching a store with many queries."""

from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.store import Store
from knnmt_exp.progress import progress


def search_all(
    store: Store, queries: Entries, k: int, runtime: Runtime
) -> Iterator[tuple[slice, Neighbours]]:
    """Search with every key of `queries`, which are the model's states, a chunk at a time."""
    project = store.header.key_space.project
    return _search(store, lambda rows: project(queries.keys_at(rows)), len(queries), k, runtime)


def search_rows(
    store: Store, entries: Entries, rows: np.ndarray, k: int
) -> Iterator[tuple[slice, Neighbours]]:
    """Search with the keys of these rows, which are in the store's own space."""
    runtime = Runtime(device=store.shards[0].device)
    return _search(store, lambda some: entries.keys_at(rows[some]), len(rows), k, runtime)


def nearest_others(store: Store, entries: Entries, rows: np.ndarray, k: int) -> np.ndarray:
    """For these rows of the store's own entries, the k nearest other rows. -1 is none."""
    near = np.empty((len(rows), k), np.int32)
    for some, found in search_rows(store, entries, rows, k + 1):
        ids = found.ids.masked_fill(~found.valid, -1).cpu().numpy()
        # Among equal keys, or in an approximate index, a row need not find itself first or at all.
        itself_last = np.argsort(ids == rows[some, None], 1, kind="stable")
        near[some] = np.take_along_axis(ids, itself_last[:, :k], 1)
    return near


def _search(
    store: Store, queries: Callable[[slice], Tensor], count: int, k: int, runtime: Runtime
) -> Iterator[tuple[slice, Neighbours]]:
    # The more queries in a call, the more of them share each inverted list that is read.
    size = 65_536 // max(k, 16)
    chunks = [slice(first, min(first + size, count)) for first in range(0, count, size)]
    with progress("searching", count, "keys") as bar:
        for rows, found in map_batches(lambda c: store.search(queries(c), k), chunks, runtime):
            yield rows, found
            bar.update(len(found.ids))
