"""Noticing damage to a folder's files without reading gigabytes each time it is opened."""

import os
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TypedDict

import numpy as np

BLOCK = 2**20
ALWAYS_READ = 2 * BLOCK  # a larger file is read only if its time stamp has changed
_MAX_STAMP = 2**33  # seconds; the system refuses much larger ones


class Checksum(TypedDict):
    size: int
    modified: int
    blocks: list[int]  # a CRC each, so that a change in place need not read the whole file


def checksums(folder: Path) -> dict[str, Checksum]:
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): checksum(file) for file in files}


def checksum(file: Path) -> Checksum:
    size = file.stat().st_size
    return {"size": size, "modified": _stamp(file), "blocks": _crcs(file, _blocks(size))}


def updated(file: Path, before: Checksum, blocks: Iterable[int]) -> Checksum:
    """After these blocks were overwritten."""
    crcs, changed = list(before["blocks"]), sorted(blocks)
    for block, crc in zip(changed, _crcs(file, changed), strict=True):
        crcs[block] = crc
    return {"size": before["size"], "modified": _stamp(file), "blocks": crcs}


def verify(folder: Path, expected: Mapping[str, Checksum]) -> None:
    """Raise ValueError or FileNotFoundError unless each file is as it was."""
    for name, known in expected.items():
        if not (isinstance(known["modified"], int) and abs(known["modified"]) < _MAX_STAMP):
            raise ValueError(f"the checksum of {name} has changed since it was written")
        file = folder / name
        status = file.stat()
        touched = status.st_mtime != known["modified"]
        if status.st_size != known["size"] or (
            (touched or status.st_size <= ALWAYS_READ)
            and _crcs(file, _blocks(status.st_size)) != known["blocks"]
        ):
            raise ValueError(f"{name} has changed since it was written")
        if touched:  # only copied, and the next reader need not find that out again
            with suppress(OSError):
                os.utime(file, (status.st_atime, known["modified"]))


def _stamp(file: Path) -> int:
    """Date the file to a past even second, which archives keep and any write changes."""
    modified = min(int(file.stat().st_mtime), int(time.time()) - 2) // 2 * 2
    os.utime(file, (modified, modified))
    return modified


def _blocks(size: int) -> range:
    return range(-(-size // BLOCK))


def _crcs(file: Path, blocks: Iterable[int]) -> list[int]:
    with file.open("rb") as opened:
        return [zlib.crc32(os.pread(opened.fileno(), BLOCK, block * BLOCK)) for block in blocks]


def overwrite(file: Path, places: np.ndarray, values: np.ndarray | int) -> set[int]:
    """Set some rows of a `.npy` file in place. Return the blocks that changed.

    A full disk is an OSError here; through a memory map it would be a bus error.
    """
    if len(places) == 0:
        return set()
    array = np.load(file, mmap_mode="r")
    rows = np.broadcast_to(np.asarray(values, array.dtype), (len(places), *array.shape[1:]))
    starts = array.offset + places.astype(np.int64) * array.strides[0]
    run_edges = [0, *(1 + np.flatnonzero(np.diff(places) != 1)), len(places)]
    with file.open("r+b") as opened:
        for first, end in pairwise(run_edges):
            opened.seek(starts[first])
            opened.writelines(row.tobytes() for row in rows[first:end])
        opened.flush()
        os.fsync(opened.fileno())
    return set(np.unique(np.append(starts, starts + array.strides[0] - 1) // BLOCK).tolist())
