"""A store that takes additions. Each swaps in a new snapshot."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from knnmt_exp.formats.pair import Pair, normalised
from knnmt_exp.memory.entries import CHUNK, Content, joined
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store

SMALL = 1_024  # rows; a search gains more from merging such a shard than the merge costs


class Memory:
    """Keeps its additions in RAM, and never changes the store that it starts from."""

    def __init__(self, store: Store, device: torch.device) -> None:
        self.store, self.device = store, device
        self._start, self._lock = store, threading.RLock()

    def add(
        self,
        pairs: Sequence[Pair],
        encode: Callable[[list[Pair], int], Content],
        as_corrections: bool = False,
    ) -> int:
        """Add the pairs that are new, as `encode(pairs, edition)` makes them. Return how many."""
        latest = {(normalised(pair.source), pair.context, pair.plural): pair for pair in pairs}
        with self._changing():
            if new := [pair for pair in latest.values() if not self.store.holds(pair)]:
                edition = self.store.edition + 1
                store = replace(self._extended(self.store, encode(new, edition)), edition=edition)
                self._commit(store.rehidden(pair.source for pair in new))
        return len(new)

    def append(self, content: Content) -> None:
        """Add entries that hide nothing, as the papers on post-editing do."""
        with self._changing():
            self._commit(self._extended(self.store, content))

    def additions(self) -> Content | None:
        store = self.store
        added = store.shards[self._first_addition(store) :]
        kept = [(shard.entries, shard.pairs_but(shard.erased)) for shard in added]
        return joined(store.header, kept) if kept else None

    def restore(self, additions: Content | None) -> None:
        """Put these in the place of what was added."""
        with self._changing():
            self._commit(self._restored(self._start, additions))

    def _restored(self, store: Store, additions: Content | None) -> Store:
        if additions is None:
            return store
        pairs = [each._replace(edition=each.edition + store.edition) for each in additions.pairs]
        store = self._extended(store, replace(additions, header=store.header, pairs=pairs))
        edition = max((each.edition for each in pairs), default=store.edition)
        return replace(store, edition=edition).rehidden(each.pair.source for each in pairs)

    def _extended(self, store: Store, content: Content) -> Store:
        """Additions of like size are merged, so that a search visits few shards."""
        shards, first = store.shards, len(store.shards)
        while first > self._first_addition(store) and len(shards[first - 1]) <= max(
            SMALL, 2 * (content.rows + sum(map(len, shards[first:])))
        ):
            first -= 1
        if first == len(shards):
            return replace(store, shards=(*shards, self._shard(content)))
        newest = self._shard(content) if content.rows > CHUNK else self._in_ram(content)
        merged = self._merged(store, [*shards[first:], newest])
        return replace(store, shards=(*shards[:first], merged))

    def _in_ram(self, content: Content) -> Shard:
        entries = content.in_ram()
        return Shard(entries, ExactIndex(entries.keys, self.device), self.device)

    def _merged(self, store: Store, shards: Sequence[Shard]) -> Shard:
        """One shard, without the erased pairs."""
        kept = [(shard.entries, shard.pairs_but(shard.erased)) for shard in shards]
        visible = np.concatenate([s.pairs_but(s.hidden)[s.pairs_but(s.erased)] for s in shards])
        hidden = frozenset(np.flatnonzero(~visible).tolist())
        return replace(self._shard(joined(store.header, kept)), hidden=hidden)

    # Where the memory lives decides the rest.

    def _first_addition(self, store: Store) -> int:
        return len(self._start.shards)

    def _shard(self, content: Content) -> Shard:
        return self._in_ram(content)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield

    def _commit(self, store: Store) -> None:
        self.store = store
