"""A corpus as token ids. Row = sentence offset + position, in corpus order."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from knnmt_exp.artifacts.files import Folder, read_json, write_json
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.progress import progress

CHUNK = 2_000
# No vocabulary has tokens this long on average, so such a line is dropped without tokenising it.
MAX_CHARACTERS_A_TOKEN = 40


class Tokenizer(Protocol):
    unknown: int | None
    max_tokens: int

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]: ...
    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]: ...


class Ragged:
    """Sentences of different lengths, end to end in one array."""

    def __init__(self, ids: np.ndarray, offsets: np.ndarray) -> None:
        self.ids, self.offsets = ids, offsets

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, sentence: int) -> list[int]:
        ids: list[int] = self.ids[self.offsets[sentence] : self.offsets[sentence + 1]].tolist()
        return ids

    def only(self, sentences: Sequence[int]) -> "Ragged":
        ids = [self.ids[self.offsets[i] : self.offsets[i + 1]] for i in sentences]
        return Ragged(np.concatenate([self.ids[:0], *ids]), np.cumsum([0, *map(len, ids)]))

    @classmethod
    def joined(cls, selected: Sequence[tuple["Ragged", np.ndarray]]) -> "Ragged":
        """Return the sentences that each mask keeps."""
        ids = [part.ids[np.repeat(kept, part.lengths)] for part, kept in selected]
        lengths = [part.lengths[kept] for part, kept in selected]
        return cls(np.concatenate(ids), np.cumsum(np.concatenate([[0], *lengths])))


class Tokens(Folder):
    """A tokenised corpus on disk. `lines` holds each sentence's line, counted from 0."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.sources = Ragged(self.array("sources"), self.array("sources_offsets"))
        self.targets = Ragged(self.array("targets"), self.array("targets_offsets"))
        self.lines = self.array("lines")
        self.summary = read_json(path / "summary.json")

    def __len__(self) -> int:
        return len(self.lines)

    def batches(self, max_tokens: int) -> list[list[int]]:
        """Return batches of like length, with at most `max_tokens` padded tokens on a side."""
        return length_batches(np.maximum(self.sources.lengths, self.targets.lengths), max_tokens)


def length_batches(lengths: Iterable[int], max_tokens: int) -> list[list[int]]:
    """Group indices by length, longest first, so that a lack of memory shows at once."""
    sizes = np.fromiter(lengths, np.int64)
    order = np.argsort(-sizes, kind="stable")
    batches, start = [], 0
    while start < len(order):
        end = start + max(1, max_tokens // sizes[order[start]])
        batches.append(order[start:end].tolist())
        start = end
    return batches


def tokenise(corpus: Corpus, tokenizer: Tokenizer) -> tuple[Ragged, Ragged, np.ndarray]:
    """Return the sources, targets and lines of the filled pairs that fit the model."""
    filled = corpus.filled_lines()
    longest = tokenizer.max_tokens * MAX_CHARACTERS_A_TOKEN
    usable = [i for i in filled if max(len(corpus.sources[i]), len(corpus.targets[i])) <= longest]
    ids = {"sources": array("i"), "targets": array("i")}
    offsets = {"sources": [0], "targets": [0]}
    lines = []
    with progress("tokenising", len(usable), "pairs") as bar:
        for start in range(0, len(usable), CHUNK):
            chunk = usable[start : start + CHUNK]
            sources = tokenizer.encode_sources([corpus.sources[i] for i in chunk])
            targets = tokenizer.encode_targets([corpus.targets[i] for i in chunk])
            for line, *pair in zip(chunk, sources, targets, strict=True):
                if max(map(len, pair)) <= tokenizer.max_tokens:
                    lines.append(line)
                    for side, sentence in zip(ids, pair, strict=True):
                        ids[side].extend(sentence)
                        offsets[side].append(len(ids[side]))
            bar.update(len(chunk))
    sides = [Ragged(np.asarray(ids[side], np.int32), np.array(offsets[side])) for side in ids]
    return sides[0], sides[1], np.array(lines, np.int64)


def write_tokens(folder: Path, corpus: Corpus, tokenizer: Tokenizer) -> None:
    """Save the tokenised corpus in the folder, as `Tokens` reads it."""
    sources, targets, lines = tokenise(corpus, tokenizer)
    if len(lines) == 0:
        raise UserError(
            f"Every pair of {corpus.name} is over the model's {tokenizer.max_tokens} tokens. "
            "Put one sentence on each line."
        )
    sides, filled = {"sources": sources, "targets": targets}, len(corpus.filled_lines())
    np.save(folder / "lines.npy", lines)
    for name, side in sides.items():
        np.save(folder / f"{name}.npy", side.ids)
        np.save(folder / f"{name}_offsets.npy", side.offsets)
    summary = {
        "pairs": len(lines),
        "dropped": {"blank": len(corpus) - filled, "too_long": filled - len(lines)},
        "unknown_share": {
            name: float(np.mean(side.ids == tokenizer.unknown)) for name, side in sides.items()
        },
    }
    write_json(folder / "summary.json", summary)
