"""The text of a store's pairs, in SQLite."""

import errno
import hashlib
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from knnmt_exp.formats.pair import Pair, gist

_FIELDS = ", ".join(f'"{name}"' for name in Pair._fields)
_PAGE = 10_000


class Edited(NamedTuple):
    """A pair, and the addition that brought it."""

    pair: Pair
    edition: int = 0  # 0 as first built, then higher for each later addition
    added: str = ""  # that addition's time, in ISO 8601; earlier releases did not record it


class Texts:
    """Pairs by number, from 0. An erased pair keeps its number. Threads may share it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        weakref.finalize(self, connection.close)
        added = "added" if "added" in _columns(connection) else "''"
        self._select = (
            f"SELECT number, edition, {added}, {_FIELDS} FROM pairs WHERE edition IS NOT NULL"
        )

    @classmethod
    def open(cls, path: Path, in_ram: bool = False) -> "Texts":
        """Open a file that `create` wrote. With `in_ram`, it is read now and never again."""
        if not in_ram:
            return cls(_connect(path))
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        with closing(_connect(path)) as connection:
            connection.backup(copy)
        return cls(copy)

    @classmethod
    def create(cls, pairs: Iterable[Edited], path: Path | None = None) -> "Texts":
        """Write the pairs to a new file or, with no `path`, to RAM."""
        rows = (
            (number, edition, added, _hash(pair.source), _hash(pair.target), *pair)
            for number, (pair, edition, added) in enumerate(pairs)
        )
        with _disk_errors_as_os_errors(path):
            connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
            connection.executescript(
                "PRAGMA secure_delete = ON; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE pairs"
                f"(number INTEGER PRIMARY KEY, edition, added, source_hash, target_hash, {_FIELDS})"
            )
            with connection:
                marks = ", ?" * len(Pair._fields)
                connection.executemany(f"INSERT INTO pairs VALUES (?, ?, ?, ?, ?{marks})", rows)
                for side in ("source", "target"):
                    connection.execute(f"CREATE INDEX by_{side} ON pairs({side}_hash)")
        return cls(connection)

    def like(self, text: str, side: str = "source") -> dict[int, Edited]:
        """Return the pairs that have the text's match key on that side, by number."""
        return self._where(f"AND {side}_hash = ?", _hash(text))

    def get(self, number: int) -> Edited | None:
        return self._where("AND number = ?", number).get(number)

    def first(self) -> Edited | None:
        return next(iter(self._where("ORDER BY number LIMIT 1").values()), None)

    @cached_property
    def sources(self) -> list[str | None]:
        """By number. They are read when a fuzzy match first needs them."""
        with self._lock:
            rows = self._connection.execute("SELECT source FROM pairs ORDER BY number")
            return [source or None for (source,) in rows]

    def __iter__(self) -> Iterator[tuple[int, Edited]]:
        last = -1
        while page := self._where(f"AND number > ? ORDER BY number LIMIT {_PAGE}", last):
            yield from page.items()
            last = max(page)

    def _where(self, condition: str, *values: Any) -> dict[int, Edited]:
        with self._lock:
            rows = self._connection.execute(f"{self._select} {condition}", values).fetchall()
        return {
            number: Edited(Pair(*fields), edition, added)
            for number, edition, added, *fields in rows
        }


def erase_texts(path: Path, numbers: Sequence[int]) -> None:
    """Empty these pairs' rows. Deleting would move other rows, and may leave copies of them."""
    with _disk_errors_as_os_errors(path), closing(_connect(path)) as connection, connection:
        emptied = ", ".join(f'"{name}" = NULL' for name in _columns(connection) if name != "number")
        connection.execute("PRAGMA secure_delete = ON")
        connection.executemany(f"UPDATE pairs SET {emptied} WHERE number = ?", zip(numbers))


def _columns(connection: sqlite3.Connection) -> list[str]:
    return [name for name, *_ in connection.execute("SELECT * FROM pairs LIMIT 0").description]


@contextmanager
def _disk_errors_as_os_errors(path: Path | None) -> Iterator[None]:
    """SQLite has its own error for a disk that is full, read-only or failing."""
    try:
        yield
    except sqlite3.OperationalError as error:
        code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
        raise OSError(code, f"Cannot write ({error})", str(path)) from error


def _connect(path: Path) -> sqlite3.Connection:
    """`mode=rw` never creates a file, and also reads one that cannot be written."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, check_same_thread=False)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(gist(text).encode(), digest_size=8).digest(), signed=True)
