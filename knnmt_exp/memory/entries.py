"""What every store is made of: pairs, their tokens, and rows of named columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.texts import Edited, Texts

CHUNK = 16_384
BUCKETS = 2**15  # tokens are counted modulo this, so that no table is as large as a vocabulary
COUNTED_PAIRS = 5_000
Columns = Mapping[str, np.ndarray]
# The columns that every store has. A transform or a combiner may add more.
COLUMNS = {
    "keys": np.float16,  # the decoder's state before the token
    "values": np.int32,  # the token; -1 once it is erased
    "pair": np.int32,  # the number of its pair, never falling from one row to the next
    "position": np.int32,  # its place in that pair's target
    "confidence": np.float32,  # the model's log-probability of it, there
    "best": np.int32,  # the model's most probable token there
    "best_confidence": np.float32,
}
# The default reviser's columns.
SHIFT = "shift"  # how far the key moved, squared, over the scale
TAUGHT = "taught"  # whether the reviser learned from the row as a query


def no_rows(width: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
    return columns | {"keys": columns["keys"].reshape(0, width)}


def origins(offsets: np.ndarray) -> dict[str, np.ndarray]:
    """The `pair` and `position` columns, where each target token has a row."""
    pair = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    return {"pair": pair, "position": (np.arange(len(pair)) - offsets[pair]).astype(np.int32)}


def absent(name: str, like: np.ndarray, rows: int) -> np.ndarray:
    """What a column holds for rows that were made without it."""
    value = 1 if name == "weight" else np.nan if like.dtype.kind == "f" else 0
    return np.full((rows, *like.shape[1:]), value, like.dtype)


@dataclass(frozen=True)
class Header:
    """`scale` is the typical squared distance from a new sentence's state to its nearest key."""

    key_space: KeySpace
    scale: float | None = None
    transforms: Mapping[str, str] = field(default_factory=dict)  # as in {"reviser": "paper"}


@dataclass(frozen=True)
class PairTokens:
    """One of each for every pair. A pair that is too long for the model has no tokens."""

    sources: Ragged
    targets: Ragged
    lines: np.ndarray  # in the corpus that it came from

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def document_frequencies(self) -> tuple[np.ndarray, int]:
        """In how many of a sample of the sources each token occurs, and the sample's size."""
        pairs = np.arange(0, len(self), 1 + len(self) // COUNTED_PAIRS)
        starts, ends = self.sources.offsets[pairs], self.sources.offsets[pairs + 1]
        tokens = self.sources.ids[spans(starts, ends)] % BUCKETS
        met = np.sort(np.repeat(pairs, ends - starts) * BUCKETS + tokens)
        distinct = met[np.diff(met, prepend=-1) > 0]
        return np.bincount(distinct % BUCKETS, minlength=BUCKETS), len(pairs)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "sources": self.sources.ids,
            "source_offsets": self.sources.offsets,
            "targets": self.targets.ids,
            "offsets": self.targets.offsets,
            "lines": self.lines,
        }

    @classmethod
    def read(cls, array: Callable[[str], np.ndarray]) -> "PairTokens":
        sources = Ragged(array("sources"), array("source_offsets"))
        return cls(sources, Ragged(array("targets"), array("offsets")), array("lines"))


class Entries:
    """In RAM, or mapped from a folder."""

    def __init__(
        self, header: Header, columns: Columns, sentences: PairTokens, texts: Texts
    ) -> None:
        self.header, self.columns, self.sentences, self.texts = header, columns, sentences, texts
        self.keys, self.values = columns["keys"], columns["values"]
        self.width: int = self.keys.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def origin(self, rows: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The corpus line and the target position behind each row, both counted from 0."""
        return self.sentences.lines[self.columns["pair"][rows]], self.columns["position"][rows]

    def rows_of(self, pairs: Sequence[int]) -> np.ndarray:
        column = self.columns["pair"]
        wanted = np.array(pairs, column.dtype)  # or the whole column would be converted
        return spans(column.searchsorted(wanted), column.searchsorted(wanted, "right"))

    def keys_at(self, rows: np.ndarray | slice) -> Tensor:
        """A fp32 copy of some keys."""
        return torch.from_numpy(np.require(self.keys[rows], requirements="W")).float()

    def chunks(self, size: int = CHUNK) -> list[slice]:
        return [slice(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    @cached_property
    def moments(self) -> Tensor:
        """The sums of the keys and of their squares."""
        sums = torch.zeros(2, self.width, dtype=torch.float64)
        for keys in map(self.keys_at, self.chunks()):
            sums += torch.stack([keys, keys.square()]).sum(1, dtype=torch.float64)
        return sums


@dataclass(frozen=True)
class Content:
    """Entries on their way to RAM or to a folder, so that they need never be held whole.

    Each block is a first row with some columns from there on. They come once, in any order.
    """

    header: Header
    sentences: PairTokens
    pairs: Iterable[Edited]
    rows: int
    blocks: Iterable[tuple[int, Columns]]

    def in_ram(self) -> Entries:
        columns: dict[str, np.ndarray] = {}
        for first, block in self.blocks:
            for name, values in block.items():
                if name not in columns:
                    columns[name] = absent(name, values, self.rows)
                columns[name][first : first + len(values)] = values
        return Entries(self.header, columns, self.sentences, Texts.create(self.pairs))


def joined(header: Header, selected: Sequence[tuple[Entries, np.ndarray]]) -> Content:
    """The pairs that each mask keeps, with the rows that they have."""
    everywhere = {name: values for each, _ in selected for name, values in each.columns.items()}
    wanted = [kept[each.columns["pair"]] for each, kept in selected]

    def blocks() -> Iterator[tuple[int, Columns]]:
        yield 0, {name: values[:0] for name, values in everywhere.items()}
        written = pairs_before = 0
        for (entries, kept), mask in zip(selected, wanted, strict=True):
            numbers = (pairs_before + np.cumsum(kept) - 1).astype(np.int32)
            for chunk in entries.chunks():
                rows = chunk.start + np.flatnonzero(mask[chunk])
                block = {name: values[rows] for name, values in entries.columns.items()}
                for name in everywhere.keys() - block.keys():
                    block[name] = absent(name, everywhere[name], len(rows))
                yield written, block | {"pair": numbers[block["pair"]]}
                written += len(rows)
            pairs_before += int(kept.sum())

    sentences = PairTokens(
        Ragged.joined([(each.sentences.sources, kept) for each, kept in selected]),
        Ragged.joined([(each.sentences.targets, kept) for each, kept in selected]),
        np.concatenate([each.sentences.lines[kept] for each, kept in selected]),
    )
    pairs = (pair for each, kept in selected for number, pair in each.texts if kept[number])
    return Content(header, sentences, pairs, sum(int(mask.sum()) for mask in wanted), blocks())


def spans(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The ranges from each start to its end, one after another."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
