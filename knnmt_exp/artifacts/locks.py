"""File locks that the system releases when their process dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER_LOCK = ".lock"


@contextmanager
def lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock on `path`. With `wait=False`, raise BlockingIOError if it is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
        yield


@contextmanager
def lock_folder(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold a lock on a file in the folder, since a lock on a folder does not reach an NFS server.

    The first writer creates the file. A reader never does, so a read-only folder can be shared.
    """
    lock_file = path / FOLDER_LOCK
    while not shared or os.access(lock_file, os.R_OK):
        descriptor = os.open(lock_file, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if not shared:
                with suppress(OSError):  # whoever may change the folder must be able to lock it
                    os.fchmod(descriptor, path.stat().st_mode & 0o666)
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            if is_file_at(descriptor, lock_file):  # or the folder was swapped during the wait
                yield
                return
        finally:
            os.close(descriptor)
    yield


def is_file_at(descriptor: int, path: Path) -> bool:
    """Whether `path` still names the open file."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
