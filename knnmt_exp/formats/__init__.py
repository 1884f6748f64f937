"""The files that people have, to read pairs from and to fill. A name's ending tells the format."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats import json_lines, po, table, tmx, xliff
from knnmt_exp.formats.document import Document
from knnmt_exp.formats.output import write_output
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.text import STANDARD, Reading, TextDocument

__all__ = [
    "FORMATS",
    "READERS",
    "STANDARD",
    "Document",
    "Outcome",
    "Pair",
    "Reading",
    "Segment",
    "files_of",
    "kind_of",
    "read_document",
    "write_output",
]


class Format(NamedTuple):
    entries: Callable[[Path, Reading], Iterable[Entry]] | None = None  # reads it as a memory
    document: Callable[[Path, Reading], Document] | None = None  # opens it to be filled


FORMATS = {
    "tmx": Format(tmx.entries),
    "xliff": Format(xliff.entries, xliff.XliffDocument),
    "xlf": Format(xliff.entries, xliff.XliffDocument),
    "sdlxliff": Format(xliff.entries, xliff.XliffDocument),
    "po": Format(po.po_entries, po.PoDocument),
    "pot": Format(document=po.PoDocument),
    "mo": Format(po.mo_entries),
    "tsv": Format(table.entries),
    "csv": Format(table.entries),
    "jsonl": Format(json_lines.entries),
}
READERS = {kind: each.entries for kind, each in FORMATS.items() if each.entries}


def kind_of(file: Path) -> str:
    """`tmx` for `memory.tmx`, `MEMORY.TMX` and `memory.tmx.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix[1:]


def files_of(named: Path, reading: Reading) -> list[Path]:
    """One file with both languages, or one for each. `named` is any of them, or their stem."""
    if kind_of(named) in READERS:
        return [named]
    languages = (reading.src, reading.tgt)
    if named.is_file() and kind_of(named) in map(str.lower, languages):
        named = Path(re.sub(r"\.[^.]+(\.gz)?$", "", str(named)))
    sides = [
        _existing(named, [code, code.upper()]) or Path(f"{named}.{code}") for code in languages
    ]
    bilingual = None if any(map(Path.exists, sides)) else _existing(named, READERS)
    return [bilingual] if bilingual else sides


def _existing(stem: Path, endings: Iterable[str]) -> Path | None:
    files = (Path(f"{stem}.{ending}{packed}") for ending in endings for packed in ("", ".gz"))
    return next(filter(Path.is_file, files), None)


def read_document(path: Path, reading: Reading) -> Document:
    if path != STANDARD and (path.is_dir() or not path.exists()):
        raise UserError(f"input={path} is not a file.")
    document = FORMATS.get(kind_of(path), Format(document=TextDocument)).document
    if document is None:
        raise UserError(
            f"input= takes plain text, PO or XLIFF. To use {path} as the memory, "
            f"write data.train={path}."
        )
    return document(path, reading)
