"""The interface of a store transform."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import CHUNK, COLUMNS, Columns, Content, Entries, Header
from knnmt_exp.method import Method


@dataclass(frozen=True)
class Change:
    """`kept` is a mask over the rows. `columns` are new or replaced, and have every row.

    A column is an array or, so that it need not be held whole, its consecutive pieces.
    """

    kept: np.ndarray | None = None
    columns: Mapping[str, np.ndarray | Iterable[np.ndarray]] = field(default_factory=dict)
    scale: float | None = None  # by default the store keeps its own
    projection: np.ndarray | None = None  # [width, narrower]: multiplies keys, and later queries

    def applied_to(self, entries: Entries, header: Header) -> Content:
        kept = np.ones(len(entries), bool) if self.kept is None else np.asarray(self.kept)
        if kept.shape != (len(entries),) or kept.dtype != bool:
            raise UserError(f"A transform's `kept` must be {len(entries)} booleans, one a row.")

        columns = {**entries.columns, **self.columns}
        if (matrix := self.projection) is not None:
            if matrix.ndim != 2 or len(matrix) != entries.width:
                raise UserError(f"A transform's `projection` must have {entries.width} rows.")
            header = replace(header, key_space=header.key_space.projected(matrix))
            columns["keys"] = (
                keys.astype(np.float32) @ matrix for keys in _pieces(columns["keys"])
            )

        def blocks() -> Iterator[tuple[int, Columns]]:
            for name, column in columns.items():
                read = written = 0
                for piece in _pieces(column):
                    mask, read = kept[read : read + len(piece)], read + len(piece)
                    if len(mask) == len(piece):
                        yield written, {name: np.asarray(piece[mask], COLUMNS.get(name))}
                        written += int(mask.sum())
                if read != len(kept):
                    raise UserError(f"A transform gave {read} rows of {name}, not {len(kept)}.")

        pairs = (pair for _, pair in entries.texts)
        return Content(header, entries.sentences, pairs, int(kept.sum()), blocks())


def _pieces(column: np.ndarray | Iterable[np.ndarray]) -> Iterable[np.ndarray]:
    if hasattr(column, "shape"):
        return np.array_split(np.asarray(column), 1 + column.shape[0] // CHUNK)
    return map(np.asarray, column)


class Transform(Method):
    package = "knnmt_exp.transforms"

    needs: ClassVar[tuple[str, ...]] = ()  # of `model`, `store` and `trained_reviser`

    @abstractmethod
    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        """What to change. Each of `needs` is built first, and passed by its name."""
