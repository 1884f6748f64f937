"""Searching a store with many queries."""

from collections.abc import Iterator

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.store import Store
from knnmt_exp.progress import progress


def search_all(
    store: Store, queries: Entries, k: int, runtime: Runtime
) -> Iterator[tuple[slice, Neighbours]]:
    """Search with every key of `queries`, a chunk of its rows at a time."""
    # The more queries in a call, the more of them share each inverted list that is read.
    chunks = queries.chunks(65_536 // max(k, 16))

    def search(rows: slice) -> Neighbours:
        return store.search(queries.keys_at(rows), k)

    with progress("searching", len(queries), "keys") as bar:
        for rows, neighbours in map_batches(search, chunks, runtime):
            yield rows, neighbours
            bar.update(len(neighbours.ids))
