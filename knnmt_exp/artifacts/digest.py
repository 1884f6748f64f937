"""Content digests: things count by what they hold, never by where they lie."""

import hashlib
import json
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    """The digest of anything that JSON can hold."""
    hasher = hashlib.sha256()
    for piece in json.JSONEncoder(sort_keys=True).iterencode(value):
        hasher.update(piece.encode())
    return hasher.hexdigest()[:24]


def file_digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _file_digest(path: Path, *_unchanged: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
