"""A parallel corpus in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from knnmt_exp.artifacts.digest import digest


@dataclass(frozen=True)
class Corpus:
    """Aligned segments, blank ones included. Two corpora are equal if their text is."""

    name: str = field(compare=False)
    sources: Sequence[str] = field(compare=False, repr=False)
    targets: Sequence[str] = field(compare=False, repr=False)
    digest: str

    @classmethod
    def of(cls, name: str, sources: Sequence[str], targets: Sequence[str]) -> Self:
        return cls(name, sources, targets, digest([sources, targets]))

    def __len__(self) -> int:
        return len(self.sources)

    def filled_lines(self) -> list[int]:
        """The indices of the pairs that have text on both sides."""
        return [
            i for i, pair in enumerate(zip(self.sources, self.targets, strict=True)) if all(pair)
        ]

    def head(self, pairs: int | None) -> Self:
        """The corpus up to that many filled pairs; all of it for None."""
        end = next(islice(self.filled_lines(), pairs, None), None) if pairs else None
        return self if end is None else self.of(self.name, self.sources[:end], self.targets[:end])

    def seen_in(self, other: Self) -> list[bool]:
        """For each line, whether its source also occurs in the other corpus."""
        known = {" ".join(source.split()) for source in other.sources} - {""}
        return [" ".join(source.split()) in known for source in self.sources]
