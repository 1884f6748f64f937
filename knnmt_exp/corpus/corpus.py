"""A parallel corpus in memory."""

import unicodedata
from collections.abc import Mapping, Sequence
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
    dropped: Mapping[str, int] = field(compare=False)  # entries of the file, by reason

    @classmethod
    def of(
        cls,
        name: str,
        sources: Sequence[str],
        targets: Sequence[str],
        dropped: Mapping[str, int] | None = None,
    ) -> Self:
        return cls(name, sources, targets, digest([sources, targets]), dropped or {})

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
        if end is None:
            return self
        return self.of(self.name, self.sources[:end], self.targets[:end], self.dropped)

    def seen_in(self, others: Sequence[str]) -> list[bool]:
        """For each line, whether its source is among the others."""
        known = set(map(wording, others)) - {""}
        return [wording(source) in known for source in self.sources]


def wording(segment: str) -> str:
    """Two segments are the same, word for word, if this is."""
    return " ".join(unicodedata.normalize("NFC", segment).split())
