"""Translating a text, PO or XLIFF file."""

import gzip
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from knnmt_exp.artifacts.files import write_bytes
from knnmt_exp.corpus.formats import READERS, kind_of
from knnmt_exp.corpus.formats.text import Reading, decode, read_bytes, split_lines
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.engine import Outcome
from knnmt_exp.localisation.po import PoDocument
from knnmt_exp.localisation.xliff import XliffDocument

STANDARD = Path("-")


class Document(Protocol):
    sources: list[str]  # what is still to be translated
    places: list[str]  # where a person finds each

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        """The new file, and the outcomes less any that the format could not take."""


class TextDocument:
    def __init__(self, path: Path, reading: Reading) -> None:
        if path == STANDARD:
            text = decode(sys.stdin.buffer.read(), "Standard input", reading.encoding)
        else:
            text = decode(read_bytes(path), path, reading.encoding)
        self.sources = split_lines(text)
        self.places = [f"line {number + 1}" for number in range(len(self.sources))]

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        lines = (" ".join(outcome.text.splitlines()).rstrip() for outcome in outcomes)
        return "".join(f"{line}\n" for line in lines).encode(), list(outcomes)


def read_document(path: Path, reading: Reading) -> Document:
    if path != STANDARD and (path.is_dir() or not path.exists()):
        raise UserError(f"input={path} is not a file.")
    kind = kind_of(path)
    if kind in ("po", "pot"):
        return PoDocument(path, reading)
    if kind in ("xliff", "xlf", "sdlxliff"):
        return XliffDocument(path, reading)
    if kind in READERS:
        raise UserError(
            f"input= takes plain text, PO or XLIFF. To use {path} as the memory, "
            f"write data.train={path}."
        )
    return TextDocument(path, reading)


def write_output(path: Path, content: bytes) -> None:
    """A file is written whole or not at all."""
    if path == STANDARD:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    elif path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
        path.write_bytes(content)
    else:
        packed = path.suffix.lower() == ".gz"
        write_bytes(path.resolve(), gzip.compress(content) if packed else content)
