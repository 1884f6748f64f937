"""A snapshot of a translation memory, wherever that lives: the one thing that is searched."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nlargest
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from knnmt_exp.formats.pair import Pair, normalised
from knnmt_exp.memory.entries import Entries, Header, absent
from knnmt_exp.memory.index import Index
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.scale import scale_of_spread
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.texts import Edited

MAX_COMPARED = 10_000  # characters, since comparing takes quadratic time


class Stored(NamedTuple):
    """A pair and its place. They sort from the oldest to the newest."""

    edition: int
    shard: int
    number: int
    pair: Pair


@dataclass(frozen=True, eq=False)
class Store:
    """It never changes, so threads may share it. Row ids run on from one shard to the next."""

    header: Header
    shards: tuple[Shard, ...] = ()
    edition: int = 0  # of the latest addition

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
        """Those that are not hidden, oldest first."""
        for shard in self.shards:
            unseen = shard.hidden | shard.erased
            yield from (each.pair for number, each in shard.entries.texts if number not in unseen)

    def containing(self, token: int | None) -> Iterator[Edited]:
        """The pairs whose target has the token, oldest first."""
        for shard in self.shards:
            targets = shard.entries.sentences.targets
            numbers = targets.offsets.searchsorted(np.flatnonzero(targets.ids == token), "right")
            shown = sorted(set((numbers - 1).tolist()) - shard.hidden - shard.erased)
            yield from filter(None, map(shard.entries.texts.get, shown))

    def like(self, text: str, side: str = "source") -> list[Stored]:
        """Every pair with the text's gist on that side, hidden or not, oldest first."""
        return sorted(
            Stored(edition, place, number, pair)
            for place, shard in enumerate(self.shards)
            for number, (pair, edition) in shard.entries.texts.like(text, side).items()
            if number not in shard.erased and getattr(pair, side)  # format 1 saved no sources
        )

    def current(self, source: str) -> list[Stored]:
        """Return the pairs with the source's match key that are not superseded, oldest first."""
        found = self.like(source)
        return [each for each in found if each.number not in self.shards[each.shard].hidden]

    def matches(self, source: str) -> list[Pair]:
        """Return the pairs of `current`, without their places."""
        return [each.pair for each in self.current(source)]

    def similar(
        self, source: str, count: int = 5, at_least: float = 0.6
    ) -> list[tuple[Pair, float]]:
        """The pairs whose sources need the fewest edits, with the share of characters that stay."""
        found = (
            (similarity, place, number)
            for place, shard in enumerate(self.shards)
            for _, similarity, number in process.extract(
                source[:MAX_COMPARED],
                shard.shown_sources,
                scorer=Levenshtein.normalized_similarity,
                limit=count,
                score_cutoff=at_least,
            )
        )
        best = (
            (self.shards[place].entries.texts.get(n), score)
            for score, place, n in nlargest(count, found)
        )
        return [(each.pair, similarity) for each, similarity in best if each]

    def holds(self, pair: Pair) -> bool:
        """Whether adding the pair would change nothing."""
        rivals = (each for each in self.matches(pair.source) if replaces(pair, each))
        return {normalised(each.target) for each in rivals} == {normalised(pair.target)}

    def hiding(self, sources: Iterable[str]) -> "Store":
        """Without the pairs that are like these sources, so that they can stand for new ones."""
        found = [each for source in sources for each in self.like(source)]
        shards = (
            replace(shard, hidden=shard.hidden | {e.number for e in found if e.shard == place})
            for place, shard in enumerate(self.shards)
        )
        return replace(self, shards=tuple(shards))

    def rehidden(self, sources: Iterable[str]) -> "Store":
        """After pairs with these sources came or went."""
        hidden = [set(shard.hidden) for shard in self.shards]
        for source in set(sources):
            rivals = self.like(source)
            for edition, shard, number, pair in rivals:
                later = (each.pair for each in rivals if each.edition > edition)
                replaced = any(replaces(each, pair) for each in later)
                (hidden[shard].add if replaced else hidden[shard].discard)(number)
        shards = (
            shard if shard.hidden == numbers else replace(shard, hidden=frozenset(numbers))
            for shard, numbers in zip(self.shards, hidden, strict=True)
        )
        return replace(self, shards=tuple(shards))


def replaces(later: Pair, earlier: Pair) -> bool:
    """A correction with no context or plural slot holds for all of them."""
    return (
        normalised(later.source) == normalised(earlier.source)
        and later.context in ("", earlier.context)
        and later.plural in (None, earlier.plural)
    )
