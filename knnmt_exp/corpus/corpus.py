"""A parallel corpus in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

from knnmt_exp.artifacts.digest import digest
from knnmt_exp.formats.pair import Pair, normalised


@dataclass(frozen=True)
class Corpus:
    """Aligned segments, blank ones included. Two corpora are equal if their text is."""

    name: str = field(compare=False)
    sources: Sequence[str] = field(compare=False, repr=False)
    targets: Sequence[str] = field(compare=False, repr=False)
    digest: str
    dropped: Mapping[str, int] = field(compare=False)  # entries of the file, by reason
    details: str = field(default="", compare=False)  # a digest of all but the plain text
    _pairs: Sequence[Pair] = field(default=(), compare=False, repr=False)  # if any has details
    alternatives: tuple[Sequence[str], ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(
        cls,
        name: str,
        sources: Sequence[str],
        targets: Sequence[str],
        dropped: Mapping[str, int] | None = None,
    ) -> Self:
        """Return the corpus of these aligned lines."""
        return cls(name, sources, targets, digest([sources, targets]), dropped or {})

    @classmethod
    def of_pairs(
        cls, name: str, pairs: Sequence[Pair], dropped: Mapping[str, int] | None = None
    ) -> Self:
        """Return the corpus of these pairs, which keeps their contexts, dates and tags."""
        plain = cls.of(name, [p.source for p in pairs], [p.target for p in pairs], dropped)
        if all(pair == Pair(pair.source, pair.target) for pair in pairs):
            return plain
        return replace(plain, details=digest([pair[2:] for pair in pairs]), _pairs=pairs)

    @property
    def references(self) -> tuple[Sequence[str], ...]:
        """The targets, then the other translations that scoring accepts."""
        return (self.targets, *self.alternatives)

    def pairs(self) -> list[Pair]:
        """Return the pairs of the filled lines, in order."""
        every = self._pairs or map(Pair, self.sources, self.targets)
        return [pair for pair in every if pair.source and pair.target]

    def __len__(self) -> int:
        return len(self.sources)

    def filled_lines(self) -> list[int]:
        """Return the indices of the pairs that have text on both sides."""
        return [
            i for i, pair in enumerate(zip(self.sources, self.targets, strict=True)) if all(pair)
        ]

    def head(self, pairs: int | None) -> Self:
        """Return the corpus up to that many filled pairs; all of it for None."""
        end = next(islice(self.filled_lines(), pairs, None), None) if pairs else None
        return self if end is None else self.part(slice(end))

    def part(self, lines: slice) -> Self:
        """Return the corpus of these lines alone."""
        if self._pairs:
            part = self.of_pairs(self.name, self._pairs[lines], self.dropped)
        else:
            part = self.of(self.name, self.sources[lines], self.targets[lines], self.dropped)
        return replace(part, alternatives=tuple(texts[lines] for texts in self.alternatives))

    def seen_in(self, others: Sequence[str]) -> list[bool]:
        """Return for each line whether its source is among the others."""
        known = set(map(normalised, others)) - {""}
        return [normalised(source) in known for source in self.sources]
