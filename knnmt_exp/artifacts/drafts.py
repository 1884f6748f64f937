"""The temporary files that are renamed into place, and deleting those that a killed job left.

A job locks its draft while it writes. The system releases the lock when the job dies, so a
draft that can be locked belongs to nobody.
"""

import fcntl
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from knnmt_exp.artifacts.locks import is_file_at

_FOLDER_SUFFIX = ".d"
# Earlier releases left out `knnmt-`. A user's own NAME.tmp-20240131 is no draft.
DRAFT_NAME = re.compile(
    r"(?P<target>.+)\.tmp-(?:(?P<signed>knnmt-)|(?!20\d{6}))[0-9a-f]{8}(?P<folder>\.d)?"
)
_NAMES_PER_WRITE = 200  # a larger folder is listed less often, so that filling it stays linear
_writes_until_listing: dict[Path, int] = {}


def draft_path(path: Path) -> Path:
    """Return a fresh name beside `path`."""
    return path.with_name(f"{path.name}.tmp-knnmt-{uuid.uuid4().hex[:8]}")


@contextmanager
def draft_file(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield a new locked file beside `path`, with its name. It is deleted unless it is renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _tidy_before_writing(path)
    while True:
        draft = draft_path(path)
        try:
            with draft.open("xb") as file:
                with suppress(OSError):  # where there are no locks, nobody deletes drafts either
                    fcntl.flock(file, fcntl.LOCK_EX)
                if is_file_at(file.fileno(), draft):  # or it was deleted before it was locked
                    yield draft, file
                    return
        finally:
            discard(draft)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder beside `path`. A file beside it holds its lock, as NFS needs."""
    with draft_file(path) as (lock_file, _):
        draft = lock_file.with_name(lock_file.name + _FOLDER_SUFFIX)
        draft.mkdir()
        try:
            yield draft
        finally:
            discard(draft)


def delete_abandoned(folder: Path, target: str | None = None) -> int:
    """Delete the draft files in `folder` that no job is writing, and all such drafts of `target`.

    Another target's folder stays, since the cache lists it as an unfinished build. Returns how
    many names it looked at.
    """
    try:
        names = [child.name for child in folder.iterdir()]
    except OSError:
        return 0
    for name in filter(None, map(DRAFT_NAME.fullmatch, names)):
        if name["target"] == target or (name["signed"] and not name["folder"]):
            _delete_if_abandoned(folder / name[0])
    return len(names)


def discard(draft: Path) -> None:
    """Delete a file or a folder, as far as that is possible."""
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        with suppress(OSError):
            draft.unlink()


def _tidy_before_writing(path: Path) -> None:
    writes_left = _writes_until_listing.pop(path.parent, 0) - 1
    if writes_left < 0:
        writes_left = delete_abandoned(path.parent, path.name) // _NAMES_PER_WRITE
    if writes_left:
        _writes_until_listing[path.parent] = writes_left


def _delete_if_abandoned(draft: Path) -> None:
    lock_file = draft.with_name(draft.name.removesuffix(_FOLDER_SUFFIX))
    if not lock_file.is_file():
        discard(draft)
        return
    with suppress(OSError), lock_file.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        discard(draft)
