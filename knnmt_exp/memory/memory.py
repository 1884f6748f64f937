"""A store that takes additions. Each swaps in a new snapshot."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np
import torch

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.entries import CHUNK, Content, joined
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.history import Stored, Wordings, parse_date, without_repeats
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store

SMALL = 1_024  # rows; a search gains more from merging such a shard than the merge costs
log = logging.getLogger(__name__)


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
        """Add pairs, as `encode(pairs, edition)` makes them, and return how many.

        An import skips the pairs that the store has, superseded or not. Corrections are dated now.
        One that repeats the current wording is added too, so that no older import can beat it.
        """
        pairs = without_repeats(pairs, as_corrections)
        with self._changing():
            store, sources = self.store, [pair.source for pair in pairs]
            rivals = [stored for alike in store.like_any(sources) for stored in alike]
            # A clock may be set back, or be behind another machine's.
            now = max([_now(), *(stored.added for stored in rivals if stored.added)]).isoformat()
            if as_corrections:
                new = [pair._replace(date=now) for pair in pairs]
            else:
                new = _new_in_import(pairs, rivals, store)
            if new:
                content = encode(new, store.edition + 1)
                dated = [edited._replace(added=now) for edited in content.pairs]
                store = self._extended(store, replace(content, pairs=dated))
                store = replace(store, edition=store.edition + 1)
                self._commit(store.without_superseded(pair.source for pair in new))
        return len(new)

    def append(self, content: Content) -> None:
        """Add entries that hide nothing, as the papers on post-editing do."""
        with self._changing():
            self._commit(self._extended(self.store, content))

    def additions(self) -> Content | None:
        """Return all that was added and not erased, with the time of each addition."""
        store = self.store
        added = store.shards[self._first_addition(store) :]
        if not added:
            return None
        content = joined(store.header, [(s.entries, s.pairs_but(s.erased)) for s in added])
        return _dated(content, store.legacy_time)

    def restore(self, additions: Content | None) -> None:
        """Put these in the place of what was added. They keep their times."""
        with self._changing():
            self._commit(self._restored(self._start, additions))

    def _restored(self, store: Store, additions: Content | None) -> Store:
        if additions is None:
            return store
        pairs = [
            edited._replace(edition=edited.edition + store.edition)
            for edited in _dated(additions, _now()).pairs
        ]
        store = self._extended(store, replace(additions, header=store.header, pairs=pairs))
        store = replace(store, edition=max((p.edition for p in pairs), default=store.edition))
        return store.without_superseded(edited.pair.source for edited in pairs)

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


class FrozenMemory(Memory):
    """Refuses every change, giving `reason`. It is for a store that could not keep one."""

    def __init__(self, store: Store, device: torch.device, reason: str) -> None:
        super().__init__(store, device)
        self.reason = reason

    def _changing(self) -> NoReturn:
        raise UserError(self.reason)


def _now() -> datetime:
    return datetime.now(UTC)


def _dated(additions: Content, default: datetime) -> Content:
    """Give a time to the additions that an earlier release left without one."""
    pairs = (
        edited._replace(added=edited.added or default.isoformat()) for edited in additions.pairs
    )
    return replace(additions, pairs=pairs)


def _new_in_import(pairs: Sequence[Pair], rivals: Sequence[Stored], store: Store) -> list[Pair]:
    """Return the pairs that the store has never had, and warn of those that will not count."""
    current = (stored.pair for stored in rivals if not store.is_hidden(stored))
    wordings = Wordings((stored.pair for stored in rivals), current)
    others = [pair for pair in pairs if not wordings.is_current(pair)]
    new = [pair for pair in others if not wordings.is_superseded(pair)]
    if superseded := len(others) - len(new):
        log.warning(
            "Skipped %d pair(s) whose wording is superseded in the store. To bring such a wording "
            "back, add it as a correction: stage=add corrections=true, or engine.accept.",
            superseded,
        )
    if unreadable := sum(bool(pair.date.strip()) and not parse_date(pair.date) for pair in new):
        log.warning(
            "%d pair(s) have a date that is not ISO 8601, so they count as older than any dated "
            "translation. Mend the dates, or add the pairs with corrections=true.",
            unreadable,
        )
    return new
