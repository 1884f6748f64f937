"""A snapshot of a translation memory, wherever that lives: the one thing that is searched."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from heapq import nlargest
from itertools import accumulate

import numpy as np
import torch
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from knnmt_exp.formats.pair import Pair, gist
from knnmt_exp.memory.entries import Entries, Header, absent
from knnmt_exp.memory.history import EARLIEST, Stored, in_time_order, superseded_among, time_made
from knnmt_exp.memory.index import Index
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.scale import scale_of_spread
from knnmt_exp.memory.shard import MAX_COMPARED, Shard
from knnmt_exp.memory.texts import Edited

COMPARED_AT_ONCE = 1_000  # sources. No other thread runs meanwhile


@dataclass(frozen=True, eq=False)
class Store:
    """It never changes, so threads may share it. Row ids run on from one shard to the next."""

    header: Header
    shards: tuple[Shard, ...] = ()
    edition: int = 0  # of the latest addition
    legacy_time: datetime = EARLIEST  # stands for the times that earlier releases did not record

    @classmethod
    def of(cls, entries: Entries, index: Index, device: torch.device) -> "Store":
        return cls(entries.header, (Shard(entries, index, device),))

    def __len__(self) -> int:
        return sum(map(len, self.shards))

    @property
    def pair_count(self) -> int:
        return sum(len(shard.entries.sentences) - len(shard.erased) for shard in self.shards)

    @property
    def token_count(self) -> int:
        """In the targets, whether or not each has a row."""
        return sum(len(shard.entries.sentences.targets.ids) for shard in self.shards)

    @cached_property
    def scale(self) -> float:
        """The header's. A store that started empty has none, and follows its keys."""
        moments = (shard.entries.moments for shard in self.shards)
        return self.header.scale or scale_of_spread(sum(moments, torch.zeros(2, 1)), len(self))

    @cached_property
    def idf(self) -> Tensor:
        """The inverse document frequency of each source token, modulo `BUCKETS`."""
        counted = (shard.entries.sentences.document_frequencies for shard in self.shards)
        holding, pairs = map(sum, zip(*counted, strict=True))
        idf = np.log((pairs + 2) / (holding + 1), dtype=np.float32)
        return torch.from_numpy(idf).to(self.shards[0].device)

    @cached_property
    def _searched(self) -> list[tuple[int, Shard]]:
        firsts = accumulate(map(len, self.shards), initial=0)
        return [(first, shard) for first, shard in zip(firsts, self.shards, strict=False) if shard]

    def search(self, queries: Tensor, k: int) -> Neighbours:
        """The k rows nearest to each of the [queries, width] states."""
        nothing = queries.new_zeros(len(queries), k, dtype=torch.long)
        found = [] if self._searched else [(nothing + torch.inf, nothing, nothing)]
        for first, shard in self._searched:
            distances, rows, tokens = shard.search(queries.to(shard.device, torch.float32), k)
            found.append((distances, rows + first, tokens))
        distances, ids, tokens = (torch.cat(each, 1) for each in zip(*found, strict=True))
        if distances.shape[1] > k:
            distances, places = distances.topk(k, largest=False)
            ids, tokens = ids.gather(1, places), tokens.gather(1, places)
        valid = distances < torch.inf
        return Neighbours(ids * valid, distances.where(valid, 0), tokens * valid, valid, self)

    def has(self, column: str) -> bool:
        return any(column in shard.entries.columns for shard in self.shards)

    def column(self, name: str, ids: Tensor) -> Tensor:
        like = [each.entries.columns[name] for each in self.shards if name in each.entries.columns]
        if not like:
            raise KeyError(f"The store has no column {name!r}.")

        def read(shard: Shard, rows: Tensor) -> Tensor:
            if name in shard.entries.columns:
                return shard.column(name, rows)
            return torch.from_numpy(absent(name, like[0], 1)).to(ids.device)[0 * rows]

        return self.gather(ids, read)

    def gather(self, ids: Tensor, read: Callable[[Shard, Tensor], Tensor]) -> Tensor:
        """What `read(shard, rows)` gives for each id, from the shard that holds it."""
        (_, oldest), *newer = self._searched
        found = read(oldest, ids.clamp_max(len(oldest) - 1) if newer else ids)
        for first, shard in newer:
            there = read(shard, (ids - first).clamp(0, len(shard) - 1))
            found = there.where(
                (ids >= first).view(*ids.shape, *[1] * (there.ndim - ids.ndim)), found
            )
        return found

    def origin(self, row: int) -> tuple[Pair, int]:
        """The pair behind an id, and the position in its target."""
        first, shard = next(each for each in reversed(self._searched) if each[0] <= row)
        columns = shard.entries.columns
        found = shard.entries.texts.get(int(columns["pair"][row - first]))
        return found.pair if found else Pair("", ""), int(columns["position"][row - first])

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs that are not superseded, as they arrived.

        An added pair has the date that it counts with, so a store built from these has their order.
        """
        for shard in self.shards:
            unseen = shard.hidden | shard.erased
            for number, edited in shard.entries.texts:
                if number in unseen:
                    continue
                pair, added = edited.pair, self.time_added(edited)
                yield pair._replace(date=time_made(pair, added).isoformat()) if added else pair

    def time_added(self, edited: Edited) -> datetime | None:
        """Return when one of its pairs was added, or None if it was built with the store."""
        if not edited.edition:
            return None
        return datetime.fromisoformat(edited.added) if edited.added else self.legacy_time

    def containing(self, token: int | None) -> Iterator[Edited]:
        """Yield the pairs whose target has the token, as they arrived."""
        for shard in self.shards:
            targets = shard.entries.sentences.targets
            numbers = targets.offsets.searchsorted(np.flatnonzero(targets.ids == token), "right")
            shown = sorted(set((numbers - 1).tolist()) - shard.hidden - shard.erased)
            yield from filter(None, map(shard.entries.texts.get, shown))

    def like(self, text: str, side: str = "source") -> list[Stored]:
        """Return every pair with the text's match key on that side, hidden or not, oldest first."""
        return in_time_order(
            Stored(edited.edition, place, number, edited.pair, self.time_added(edited))
            for place, shard in enumerate(self.shards)
            for number, edited in shard.entries.texts.like(text, side).items()
            if number not in shard.erased and getattr(edited.pair, side)  # format 1 has no sources
        )

    def like_any(self, texts: Iterable[str], side: str = "source") -> Iterator[list[Stored]]:
        """Yield what `like` returns, once for each match key among the texts."""
        for text in {gist(text): text for text in texts}.values():
            yield self.like(text, side)

    def is_hidden(self, stored: Stored) -> bool:
        return stored.number in self.shards[stored.shard].hidden

    def current(self, source: str) -> list[Stored]:
        """Return the pairs with the source's match key that are not superseded, oldest first."""
        return [stored for stored in self.like(source) if not self.is_hidden(stored)]

    def matches(self, source: str) -> list[Pair]:
        """Return the pairs of `current`, without their places."""
        return [stored.pair for stored in self.current(source)]

    def similar(
        self, source: str, count: int = 5, at_least: float = 0.6
    ) -> list[tuple[Pair, float]]:
        """Return the pairs whose sources need the fewest edits, with the share that stays.

        Of a long text, only the start is compared.
        """
        candidates = (
            (similarity, place, number)
            for place, shard in enumerate(self.shards)
            for similarity, number in _nearest(source, shard.shown_sources, count, at_least)
        )
        best = (
            (self.shards[place].entries.texts.get(number), similarity)
            for similarity, place, number in nlargest(count, candidates)
        )
        return [(edited.pair, similarity) for edited, similarity in best if edited]

    def hiding(self, sources: Iterable[str]) -> "Store":
        """Return it without the pairs like these sources, so that they can stand for new ones."""
        return self._with_visibility(
            {stored: False for rivals in self.like_any(sources) for stored in rivals}
        )

    def without_superseded(self, sources: Iterable[str]) -> "Store":
        """Return it with just the superseded pairs of these sources hidden, after a change."""
        is_visible: dict[Stored, bool] = {}
        for rivals in self.like_any(sources):
            superseded = superseded_among(rivals)
            is_visible |= {stored: stored not in superseded for stored in rivals}
        return self._with_visibility(is_visible)

    def _with_visibility(self, is_visible: dict[Stored, bool]) -> "Store":
        hidden = [set(shard.hidden) for shard in self.shards]
        for stored, visible in is_visible.items():
            if visible:
                hidden[stored.shard].discard(stored.number)
            else:
                hidden[stored.shard].add(stored.number)
        shards = (
            shard if shard.hidden == numbers else replace(shard, hidden=frozenset(numbers))
            for shard, numbers in zip(self.shards, hidden, strict=True)
        )
        return replace(self, shards=tuple(shards))


def _nearest(
    text: str, sources: list[str | None], count: int, at_least: float
) -> list[tuple[float, int]]:
    """Return the similarities and numbers of the best sources."""
    best: list[tuple[float, int]] = []
    for first in range(0, len(sources), COMPARED_AT_ONCE):
        scored = process.extract(
            text[:MAX_COMPARED],
            sources[first : first + COMPARED_AT_ONCE],
            scorer=Levenshtein.normalized_similarity,
            limit=count,
            score_cutoff=best[-1][0] if best and len(best) == count else at_least,
        )
        best += [(similarity, first + index) for _, similarity, index in scored]
        best = nlargest(count, best, key=lambda candidate: candidate[0])
    return best
