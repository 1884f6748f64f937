"""Writing a translated file."""

import gzip
import sys
from pathlib import Path

from knnmt_exp.artifacts.files import write_bytes
from knnmt_exp.formats.text import STANDARD


def write_output(path: Path, content: bytes) -> None:
    """A file is written whole or not at all."""
    if path == STANDARD:
        rest = memoryview(content)
        while rest:  # an unbuffered stream may take only a part, and fails on the next
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    elif path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
        path.write_bytes(content)
    else:
        packed = path.suffix.lower() == ".gz"
        write_bytes(path.resolve(), gzip.compress(content) if packed else content)
