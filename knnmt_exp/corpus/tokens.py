"""A corpus as token ids. Row = sentence offset + position, in corpus order."""

from array import array
from collections.abc import Iterable, Sequence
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


class Encoder(Protocol):
    unknown: int | None
    max_tokens: int

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]: ...
    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]: ...


class Ragged:
    """Sentences of different lengths, end to end in one array."""

    def __init__(self, ids: np.ndarray, offsets: np.ndarray) -> None:
        self.ids, self.offsets, self.lengths = ids, offsets, np.diff(offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, sentence: int) -> list[int]:
        ids: list[int] = self.ids[self.offsets[sentence] : self.offsets[sentence + 1]].tolist()
        return ids


class Tokens(Folder):
    """`lines` holds each sentence's line in the corpus, counted from 0."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.sources = Ragged(self.array("sources"), self.array("sources_offsets"))
        self.targets = Ragged(self.array("targets"), self.array("targets_offsets"))
        self.lines = self.array("lines")
        self.summary = read_json(path / "summary.json")

    def __len__(self) -> int:
        return len(self.lines)

    def batches(self, max_tokens: int) -> list[list[int]]:
        """Sentences of like length, with at most `max_tokens` padded tokens on either side."""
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


def write_tokens(folder: Path, corpus: Corpus, encoder: Encoder) -> None:
    """Encode every pair that has text on both sides and fits the model."""
    filled = corpus.filled_lines()
    longest = encoder.max_tokens * MAX_CHARACTERS_A_TOKEN
    usable = [i for i in filled if max(len(corpus.sources[i]), len(corpus.targets[i])) <= longest]
    ids = {"sources": array("i"), "targets": array("i")}
    offsets = {"sources": [0], "targets": [0]}
    lines = []
    with progress("tokenising", len(usable), "pairs") as bar:
        for start in range(0, len(usable), CHUNK):
            chunk = usable[start : start + CHUNK]
            sources = encoder.encode_sources([corpus.sources[i] for i in chunk])
            targets = encoder.encode_targets([corpus.targets[i] for i in chunk])
            for line, *pair in zip(chunk, sources, targets, strict=True):
                if max(map(len, pair)) <= encoder.max_tokens:
                    lines.append(line)
                    for side, sentence in zip(ids, pair, strict=True):
                        ids[side].extend(sentence)
                        offsets[side].append(len(ids[side]))
            bar.update(len(chunk))
    if not lines:
        raise UserError(
            f"Every pair of {corpus.name} is over the model's {encoder.max_tokens} tokens. "
            "Put one sentence on each line."
        )
    np.save(folder / "lines.npy", np.array(lines, np.int64))
    for side in ids:
        np.save(folder / f"{side}.npy", np.asarray(ids[side], np.int32))
        np.save(folder / f"{side}_offsets.npy", np.array(offsets[side], np.int64))
    summary = {
        "pairs": len(lines),
        "dropped": {"blank": len(corpus) - len(filled), "too_long": len(filled) - len(lines)},
        "unknown_share": {
            side: float(np.mean(np.asarray(ids[side]) == encoder.unknown)) for side in ids
        },
    }
    write_json(folder / "summary.json", summary)
