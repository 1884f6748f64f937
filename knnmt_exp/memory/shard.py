"""Some of a store's entries, with their index."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.index import Index

SPARE = 32  # more candidates than wanted, since some may be hidden
MAX_CANDIDATES = 1_024
MAX_COMPARED = 2_000  # characters of a source, since edit distance takes quadratic time


@dataclass(frozen=True, eq=False)
class Shard:
    """Snapshots share a shard, or at least its entries and index."""

    entries: Entries
    index: Index
    device: torch.device
    hidden: frozenset[int] = frozenset()  # pairs that are superseded, or held out
    erased: frozenset[int] = frozenset()
    _on_device: dict[str, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.entries)

    def pairs_but(self, numbers: Iterable[int]) -> np.ndarray:
        mask = np.ones(len(self.entries.sentences), bool)
        mask[list(numbers)] = False
        return mask

    @cached_property
    def _visible(self) -> Tensor:
        return torch.from_numpy(self.pairs_but(self.hidden | self.erased)).to(self.device)

    @cached_property
    def holds_additions(self) -> bool:
        """Whether its pairs were added to a store, and not built with it."""
        oldest = self.entries.texts.first()
        return oldest is None or oldest.edition > 0

    @cached_property
    def shown_sources(self) -> list[str | None]:
        """The start of each source, by number. None for a pair that is hidden or erased."""
        sources = [source and source[:MAX_COMPARED] for source in self.entries.texts.sources]
        for number in self.hidden | self.erased:
            sources[number] = None
        return sources

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return distances, rows and tokens of k candidates or more. Unfit ones are at infinity."""
        count = k + SPARE if self.hidden or self.erased else k
        distances, rows, tokens = self._candidates(queries, count)
        # A sentence that was corrected many times leaves many hidden rows around the same keys.
        while (
            self.hidden
            and self.holds_additions
            and count < min(len(self), MAX_CANDIDATES)
            and (distances.isfinite().sum(1) < k).any()
        ):
            count = min(4 * count, MAX_CANDIDATES)
            distances, rows, tokens = self._candidates(queries, count)
        return distances, rows, tokens

    def _candidates(self, queries: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        distances, rows = self.index.search(queries, count)
        missing, rows = rows < 0, rows.clamp_min(0)
        tokens = self.column("values", rows).long()
        unfit = missing | (tokens < 0)  # erased since this snapshot was taken
        if self.hidden or self.erased:
            unfit |= ~self._visible[self.column("pair", rows)]
        return distances.masked_fill(unfit, torch.inf), rows, tokens

    def column(self, name: str, rows: Tensor) -> Tensor:
        return self._read(name, self.entries.columns[name], rows)

    def prefixes(self, rows: Tensor, length: int) -> Tensor:
        targets = self.entries.sentences.targets
        starts = self._read("offsets", targets.offsets, self.column("pair", rows))[..., None]
        ends = starts + self.column("position", rows)[..., None]
        places = ends + torch.arange(-length, 0, device=self.device)
        tokens = self._read("targets", targets.ids, places.clamp_min(0))
        return tokens.masked_fill(places < starts, -1)

    def sources(self, rows: Tensor, length: int) -> Tensor:
        sources, pairs = self.entries.sentences.sources, self.column("pair", rows)[..., None]
        starts, ends = (self._read("source_offsets", sources.offsets, pairs + i) for i in (0, 1))
        places = starts + torch.arange(length, device=self.device)
        if len(sources.ids) == 0:
            return torch.full_like(places, -1, dtype=torch.int32)
        tokens = self._read("sources", sources.ids, places.clamp_max(len(sources.ids) - 1))
        return tokens.masked_fill(places >= ends, -1)

    def _read(self, name: str, array: np.ndarray, places: Tensor) -> Tensor:
        """A GPU gets its own copy when it first needs one, so that no step waits for the host."""
        if places.is_cpu:
            return torch.from_numpy(array.take(places.numpy(), 0))
        if name not in self._on_device:
            self._on_device[name] = torch.tensor(array).to(self.device)
        return self._on_device[name][places]
