"""From bytes to text, and plain text with one segment a line."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import webencodings

from knnmt_exp.errors import UserError

MAX_SEGMENT = 1_000_000  # characters
MAX_NESTING = 256  # levels; libxml2's own limit
# What a compressed file may unpack to: this many bytes, and so many more for each packed one.
# Text shrinks to about a quarter, and the most repetitive XML to a fiftieth.
UNPACKED_ALLOWANCE, MAX_COMPRESSION = 32_000_000, 200
CHUNK = 1 << 20  # bytes
STANDARD = Path("-")


class Reading(NamedTuple):
    """The settings with which a file is read."""

    src: str
    tgt: str
    encoding: str = "utf-8"
    columns: tuple[int | str, int | str] | None = None  # a table's, by number from 1 or by heading
    among_others: bool = False  # it is one of many files, which may be for other languages


def read_bytes(path: Path) -> bytes:
    """Return the file's content, unpacked if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    packed, content = io.BytesIO(path.read_bytes()), io.BytesIO()
    try:
        with gzip.open(packed) as stream:
            while chunk := stream.read(CHUNK):
                content.write(chunk)
                require_unpacked_size(path, content.tell(), packed.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Pack it again.") from None
    return content.getvalue()


def require_unpacked_size(path: Path, unpacked: int, packed: int) -> None:
    """Raise UserError if so many packed bytes have grown to more than real text does."""
    if unpacked > UNPACKED_ALLOWANCE + MAX_COMPRESSION * packed:
        raise UserError(
            f"{path} unpacks to more than the limit, which is {UNPACKED_ALLOWANCE // 10**6} MB "
            f"plus {MAX_COMPRESSION} times its packed size. If it really holds that much text, "
            "save it in a format that is not compressed."
        )


def decode(raw: bytes, name: Path | str, encoding: str) -> str:
    """Return the bytes as text. A byte-order mark overrides `encoding`."""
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
    """Return the file's text. `declaration` finds the encoding in a format that names its own."""
    raw = read_bytes(path)
    declared = declaration and declaration.search(raw)
    label = declared.groups()[-1].decode() if declared else ""
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    trusted = webencodings.lookup(label) and "16" not in label[:6]
    return decode(raw, path, label if trusted else encoding)


def split_lines(text: str) -> list[str]:
    """Return the lines without their ends."""
    # Not splitlines: a U+2028, form feed or stray CR inside a segment would shift the alignment.
    line_end = "\n" if "\n" in text else "\r"
    lines = text.removesuffix(line_end).split(line_end) if text else []
    return [line.rstrip("\r") for line in lines]


def read_lines(path: Path, encoding: str) -> list[str]:
    """Return the file's lines, stripped."""
    return [line.strip() for line in split_lines(read_text(path, encoding))]


def read_aligned(source: Path, target: Path, encoding: str) -> tuple[list[str], list[str]]:
    """Return the lines of two files that translate each other line by line."""
    sources, targets = read_lines(source, encoding), read_lines(target, encoding)
    shared = min(len(sources), len(targets))
    if any(sources[shared:]) or any(targets[shared:]):
        raise UserError(
            f"{source} has {len(sources)} lines and {target} has {len(targets)}. "
            "Line n of one must translate line n of the other."
        )
    return sources[:shared], targets[:shared]


def require_segments(name: Path | str, segments: Iterable[str]) -> None:
    """Raise UserError if a segment is longer than the limit."""
    for number, segment in enumerate(segments, 1):
        if len(segment) > MAX_SEGMENT:
            raise UserError(
                f"Segment {number} of {name} has {len(segment):,} characters, and the limit is "
                f"{MAX_SEGMENT:,}. Split it into sentences."
            )
