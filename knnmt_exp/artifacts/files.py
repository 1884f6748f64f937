"""Reading and writing the files that artefacts are made of."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from knnmt_exp.artifacts.drafts import draft_file, draft_folder
from knnmt_exp.errors import UserError


class Folder:
    """Data that lives in a folder. Another process is sent its path, not its arrays."""

    def __init__(self, path: Path | str, in_ram: bool = False) -> None:
        """Arrays are memory-mapped, unless `in_ram` asks for copies."""
        self.path, self.in_ram = Path(path), in_ram

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)

    def array(self, name: str) -> np.ndarray:
        file = self.path / f"{name}.npy"
        if not self.in_ram:
            return open_array(file)
        array = np.load(file, allow_pickle=False)
        array.flags.writeable = False  # as a mapped one, so that the same kernels serve both
        return array


def open_array(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


@contextmanager
def array_writer(
    path: Path, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yield `write(first_row, rows)` for a new `.npy` file.

    A full disk is an OSError here; through a memory map it would be a bus error.
    """
    header = np.lib.format.open_memmap(path, "w+", dtype, shape).offset
    row_bytes = np.dtype(dtype).itemsize * int(np.prod(shape[1:]))
    with path.open("r+b") as file:

        def write(first_row: int, rows: np.ndarray) -> None:
            file.seek(header + int(first_row) * row_bytes)
            file.write(np.ascontiguousarray(rows, dtype).data)

        yield write


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block has written all of it."""
    with draft_file(path) as (draft, file):
        if path.exists():  # a private file stays private
            shutil.copymode(path, draft)
        yield file
        file.flush()
        os.fsync(file.fileno())
        draft.replace(path)
    _sync(path.parent)


def write_bytes(path: Path, content: bytes) -> None:
    with new_file(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, known_format: int) -> dict[str, Any]:
    return require_format(read_json(path), known_format, path)


def require_format(record: dict[str, Any], known_format: int, path: Path) -> dict[str, Any]:
    """Refuse a record that a later release wrote."""
    if record["format"] > known_format:
        raise UserError(
            f"{path} has format {record['format']}, and this release reads up to "
            f"{known_format}. Upgrade knnmt_exp."
        )
    return record


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` once the block has filled it."""
    with draft_folder(path) as draft:
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _sync(written)
        draft.rename(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    """A new name survives a power cut only if its folder is synced too, where that can be done."""
    with suppress(OSError) if path.is_dir() else nullcontext():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def file_sizes(folder: Path) -> dict[str, int]:
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}
