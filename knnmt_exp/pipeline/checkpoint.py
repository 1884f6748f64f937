"""A translating job's finished segments, kept in the cache so that it can resume after a kill."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.artifacts.entry import Entry
from knnmt_exp.artifacts.locks import lock
from knnmt_exp.formats import Outcome, Pair, Segment

KIND = "translations"  # its folder in the cache


class Translated(NamedTuple):
    """A segment's outcome, with the note for its reviewer."""

    outcome: Outcome
    note: str


class Checkpoint:
    """A file of JSON Lines that only grows. The cache lists and prunes it as unfinished work."""

    def __init__(self, cache_root: Path, key: str) -> None:
        """`key` is a digest of all that a translation depends on beside its segment."""
        self._entry = Entry(cache_root / KIND / key)
        self._file = self._entry.checkpoints / "segments.jsonl"

    def load(self) -> dict[Segment, Translated]:
        """Return what an earlier run of the same job saved."""
        saved = {}
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # a kill may have cut the line short
                    segment, outcome, match, note = json.loads(line)
                    restored = Outcome(*outcome).with_match(match and Pair(*match))
                    saved[Segment(*segment)] = Translated(restored, note)
        return saved

    def save(self, finished: Mapping[Segment, Translated]) -> None:
        """Add these segments."""
        if not finished:
            return
        rows = ([key, outcome, outcome.match, note] for key, (outcome, note) in finished.items())
        with self._leased():
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("a", encoding="ascii") as file:
                file.write("".join(f"\n{json.dumps(row)}" for row in rows))
                file.flush()
                os.fsync(file.fileno())

    def clear(self) -> None:
        """Delete what was saved, once the outputs hold it."""
        shutil.rmtree(self._entry.checkpoints, ignore_errors=True)

    @contextmanager
    def _leased(self) -> Iterator[None]:
        with lock(self._entry.lease, shared=True):
            self._entry.lease.touch()
            yield
