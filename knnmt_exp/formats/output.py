"""Writing a translated file."""

import gzip
import os
import sys
from collections.abc import Callable
from pathlib import Path

from knnmt_exp.artifacts.files import new_file
from knnmt_exp.formats.text import STANDARD


def is_stream(path: Path) -> bool:
    """Return whether the path is standard output, a pipe or a device, which cannot be replaced."""
    return path == STANDARD or (path.exists() and not path.is_file())


def write_output(path: Path, content: bytes, last_check: Callable[[], None] | None = None) -> None:
    """Write to a stream, or replace a file whole or not at all.

    `last_check` is called just before the file is replaced, and may raise to prevent that.
    """
    if path == STANDARD:
        rest = memoryview(content)
        while rest:  # an unbuffered stream may take only a part, and fails on the next
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    elif is_stream(path):
        path.write_bytes(content)
    else:
        with new_file(path.resolve()) as file:
            file.write(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
            if last_check:
                file.flush()
                os.fsync(file.fileno())  # the slow part, which must not come after the check
                last_check()
