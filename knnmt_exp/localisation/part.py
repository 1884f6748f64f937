"""One part of a user's store: a datastore, its index and its text. A part never changes."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from knnmt_exp.artifacts.budget import Cost, require_room
from knnmt_exp.artifacts.files import new_folder
from knnmt_exp.memory.datastore import Datastore, Rows, write_datastore

PREFIX = "part-"
TEXT = "pairs.jsonl"


class Pair(NamedTuple):
    source: str
    target: str
    edition: int = 0  # 0 as exported, then one more for each addition


class Part(Datastore):
    """`lines` points into `pairs`. A pair that was too long for the model has text and no keys."""

    @cached_property
    def pairs(self) -> list[Pair]:
        with (self.path / TEXT).open("rb") as lines:
            return [Pair(**json.loads(line)) for line in lines]

    def rows_of(self, pairs: np.ndarray) -> np.ndarray:
        """From a mask over the pairs to one over the rows."""
        return np.repeat(pairs[self.lines], np.diff(self.offsets))


@contextmanager
def new_part(store: Path, pairs: Sequence[Pair]) -> Iterator[tuple[Path, Path]]:
    """Yield a folder to put the keys and the index in, and the path that it then gets."""
    path = store / f"{PREFIX}{uuid.uuid4().hex[:12]}"
    with new_folder(path) as draft:
        with (draft / TEXT).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(pair._asdict(), ensure_ascii=False) + "\n" for pair in pairs)
        yield draft, path


def write_selection(folder: Path, selected: Sequence[tuple[Part, np.ndarray]]) -> Datastore:
    """One datastore from the pairs that each part's mask keeps, with the keys that they have."""
    values, lengths, lines, pairs_before = [], [], [], 0
    for part, kept in selected:
        values.append(part.values[part.rows_of(kept)])
        lengths.append(np.diff(part.offsets)[kept[part.lines]])
        lines.append(pairs_before + (np.cumsum(kept) - 1)[part.lines[kept[part.lines]]])
        pairs_before += int(kept.sum())
    offsets = np.cumsum(np.concatenate([[0], *lengths]))
    rows, first = Rows(np.concatenate(values), offsets, np.concatenate(lines)), selected[0][0]
    require_room([("the store", Cost(disk=2.2 * len(rows.values) * first.width))], folder)

    def keys() -> Iterator[tuple[int, Tensor]]:
        written = 0
        for part, kept in selected:
            wanted = part.rows_of(kept)
            for chunk in part.chunks():
                block = part.keys_at(chunk.start + np.flatnonzero(wanted[chunk]))
                yield written, block
                written += len(block)

    return write_datastore(folder, first.owner, rows, first.width, keys(), first.scale)
