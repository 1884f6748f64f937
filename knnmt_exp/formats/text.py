"""From bytes to text, and plain text with one segment a line."""

import gzip
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import webencodings

from knnmt_exp.errors import UserError

MAX_SEGMENT = 1_000_000  # characters
MAX_NESTING = 256  # levels; libxml2's own limit
STANDARD = Path("-")


class Reading(NamedTuple):
    src: str
    tgt: str
    encoding: str = "utf-8"
    columns: tuple[int | str, int | str] | None = None  # a table's, by number from 1 or by heading
    among_others: bool = False  # it is one of many files, which may be for other languages


def read_bytes(path: Path) -> bytes:
    try:
        return (
            gzip.decompress(path.read_bytes())
            if path.suffix.lower() == ".gz"
            else path.read_bytes()
        )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Pack it again.") from None


def decode(raw: bytes, name: Path | str, encoding: str) -> str:
    """A byte-order mark overrides `encoding`."""
    try:
        text: str = webencodings.decode(raw, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        raise UserError(
            f"{name} is not {error.encoding} text (byte {error.start}). Name its encoding, as in "
            "data.encoding=windows-1252 for a corpus, or input_encoding= for a file to translate. "
            "XML and PO files name theirs at their start."
        ) from None
    if "\0" in text:
        raise UserError(
            f"{name} holds a NUL character. If it is UTF-16, set data.encoding=utf-16 for a "
            "corpus, or input_encoding=utf-16 for a file to translate."
        )
    return text


def read_text(path: Path, encoding: str, declaration: re.Pattern[bytes] | None = None) -> str:
    """`declaration` finds the encoding in a format that names its own."""
    raw = read_bytes(path)
    declared = declaration and declaration.search(raw)
    label = declared.groups()[-1].decode() if declared else ""
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    trusted = webencodings.lookup(label) and "16" not in label[:6]
    return decode(raw, path, label if trusted else encoding)


def split_lines(text: str) -> list[str]:
    # Not splitlines: a U+2028, form feed or stray CR inside a segment would shift the alignment.
    line_end = "\n" if "\n" in text else "\r"
    lines = text.removesuffix(line_end).split(line_end) if text else []
    return [line.rstrip("\r") for line in lines]


def read_lines(path: Path, encoding: str) -> list[str]:
    """The file's lines, stripped."""
    return [line.strip() for line in split_lines(read_text(path, encoding))]


def read_aligned(source: Path, target: Path, encoding: str) -> tuple[list[str], list[str]]:
    sources, targets = read_lines(source, encoding), read_lines(target, encoding)
    shared = min(len(sources), len(targets))
    if any(sources[shared:]) or any(targets[shared:]):
        raise UserError(
            f"{source} has {len(sources)} lines and {target} has {len(targets)}. "
            "Line n of one must translate line n of the other."
        )
    return sources[:shared], targets[:shared]


def require_segments(name: Path | str, segments: Iterable[str]) -> None:
    for number, segment in enumerate(segments, 1):
        if len(segment) > MAX_SEGMENT:
            raise UserError(
                f"Segment {number} of {name} has {len(segment):,} characters, and the limit is "
                f"{MAX_SEGMENT:,}. Split it into sentences."
            )
