"""The text of a store's pairs, in SQLite."""

import hashlib
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from knnmt_exp.formats.pair import Pair, gist

_FIELDS = ", ".join(f'"{name}"' for name in Pair._fields)
_SELECT = f"SELECT number, edition, {_FIELDS} FROM pairs WHERE edition IS NOT NULL"
_PAGE = 10_000


class Edited(NamedTuple):
    pair: Pair
    edition: int = 0  # 0 as first built, then higher for each later addition


class Texts:
    """Pairs by number, from 0. An erased pair keeps its number. Threads may share it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        weakref.finalize(self, connection.close)

    @classmethod
    def open(cls, path: Path) -> "Texts":
        return cls(_connect(path))

    @classmethod
    def create(cls, pairs: Iterable[Edited], path: Path | None = None) -> "Texts":
        """With no `path`, in RAM."""
        connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE pairs"
            f"(number INTEGER PRIMARY KEY, edition, source_hash, target_hash, {_FIELDS})"
        )
        rows = (
            (number, edition, _hash(pair.source), _hash(pair.target), *pair)
            for number, (pair, edition) in enumerate(pairs)
        )
        with connection:
            marks = ", ?" * len(Pair._fields)
            connection.executemany(f"INSERT INTO pairs VALUES (?, ?, ?, ?{marks})", rows)
            for side in ("source", "target"):
                connection.execute(f"CREATE INDEX by_{side} ON pairs({side}_hash)")
        return cls(connection)

    def like(self, text: str, side: str = "source") -> dict[int, Edited]:
        """The pairs that have the text's gist on that side."""
        return self._found(f"AND {side}_hash = ?", _hash(text))

    def get(self, number: int) -> Edited | None:
        return self._found("AND number = ?", number).get(number)

    def first(self) -> Edited | None:
        return next(iter(self._found("ORDER BY number LIMIT 1").values()), None)

    @cached_property
    def sources(self) -> list[str | None]:
        """By number. They are read when a fuzzy match first needs them."""
        with self._lock:
            rows = self._connection.execute("SELECT source FROM pairs ORDER BY number")
            return [source or None for (source,) in rows]

    def __iter__(self) -> Iterator[tuple[int, Edited]]:
        last = -1
        while page := self._found(f"AND number > ? ORDER BY number LIMIT {_PAGE}", last):
            yield from page.items()
            last = max(page)

    def _found(self, condition: str, *values: Any) -> dict[int, Edited]:
        with self._lock:
            rows = self._connection.execute(f"{_SELECT} {condition}", values).fetchall()
        return {number: Edited(Pair(*fields), edition) for number, edition, *fields in rows}


def erase_texts(path: Path, numbers: Sequence[int]) -> None:
    """Emptied, not deleted: deleting moves other rows, and may leave stray copies of them."""
    names = ("edition", "source_hash", "target_hash", *Pair._fields)
    emptied = ", ".join(f'"{name}" = NULL' for name in names)
    with closing(_connect(path)) as connection, connection:
        connection.execute("PRAGMA secure_delete = ON")
        connection.executemany(f"UPDATE pairs SET {emptied} WHERE number = ?", zip(numbers))


def _connect(path: Path) -> sqlite3.Connection:
    """`mode=rw` never creates a file, and also reads one that cannot be written."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, check_same_thread=False)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(gist(text).encode(), digest_size=8).digest(), signed=True)
