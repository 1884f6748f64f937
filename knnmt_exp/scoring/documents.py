"""Scores by a document's length and by the position in it."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.scoring.surface import Scored

LENGTHS = (0, 50, 100, 200, 500, 1_000)  # the buckets of the kNN-KMeans-MT paper
POSITIONS = (0, 10, 25, *LENGTHS[1:])


def _bucket(number: int, edges: Sequence[int]) -> str:
    """`50-100` holds 51 to 100."""
    upper = bisect_left(edges, number)
    return f"{edges[upper - 1]}-{edges[upper]}" if upper < len(edges) else f"{edges[-1]}+"


class Layout:
    """Where each scored line of the joined documents stands."""

    def __init__(self, documents: Sequence[Corpus]) -> None:
        lengths = (len(document.filled_lines()) for document in documents)
        places = list(enumerate((length, n + 1) for length in lengths for n in range(length)))
        self._documents: dict[str, list[Corpus]] = {}
        for document in sorted(documents, key=lambda document: len(document.filled_lines())):
            bucket = _bucket(len(document.filled_lines()), LENGTHS)
            self._documents.setdefault(bucket, []).append(document)
        self.by_length = _grouped([(length, line) for line, (length, _) in places], LENGTHS)
        self.by_position = _grouped([(number, line) for line, (_, number) in places], POSITIONS)

    def statistics(self) -> dict[str, dict[str, float]]:
        """For each bucket: its documents, and their mean sentences and source words."""
        return {
            bucket: {
                "documents": len(documents),
                "sentences": len(self.by_length[bucket]) / len(documents),
                "words": float(np.mean([len(" ".join(d.sources).split()) for d in documents])),
            }
            for bucket, documents in self._documents.items()
        }


def _grouped(numbered: Sequence[tuple[int, int]], edges: Sequence[int]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for number, line in sorted(numbered):
        groups.setdefault(_bucket(number, edges), []).append(line)
    return groups


def by_group(scored: Scored, groups: dict[str, list[int]]) -> dict[str, float]:
    """The corpus score of each group's lines."""
    return {name: scored.of_sum(scored.statistics[lines].sum(0)) for name, lines in groups.items()}
