"""The files that people have, to read pairs from and to fill. A name's ending tells the format."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats import json_lines, po, qt, table, tbx, tmx, workbook, xliff
from knnmt_exp.formats.document import Document, Filling
from knnmt_exp.formats.output import write_output
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.prose.document import (
    HtmlDocument,
    MarkdownDocument,
    SubtitleDocument,
    TextDocument,
)
from knnmt_exp.formats.resources.android import AndroidDocument
from knnmt_exp.formats.resources.apple import StringsDocument
from knnmt_exp.formats.resources.json import ArbDocument, JsonDocument
from knnmt_exp.formats.resources.properties import PropertiesDocument
from knnmt_exp.formats.text import STANDARD, Reading
from knnmt_exp.language.codes import is_code, same_language

__all__ = [
    "FORMATS",
    "READERS",
    "STANDARD",
    "Document",
    "Filling",
    "Outcome",
    "Pair",
    "Reading",
    "Segment",
    "document_type",
    "files_of",
    "kind_of",
    "read_document",
    "write_output",
]

Opener = Callable[[Path, Reading, Filling], Document]


class Format(NamedTuple):
    """What can be done with the files of one ending."""

    entries: Callable[[Path, Reading], Iterable[Entry]] | None = None  # reads it as a memory
    document: Opener | None = None  # opens it to be filled


FORMATS = {
    "tmx": Format(tmx.entries),
    "xliff": Format(xliff.entries, xliff.XliffDocument),
    "xlf": Format(xliff.entries, xliff.XliffDocument),
    "sdlxliff": Format(xliff.entries, xliff.XliffDocument),
    "mqxliff": Format(xliff.entries, xliff.XliffDocument),
    "po": Format(po.po_entries, po.PoDocument),
    "pot": Format(document=po.PoDocument),
    "mo": Format(po.mo_entries),
    "ts": Format(qt.entries, qt.QtDocument),
    "tsv": Format(table.entries),
    "csv": Format(table.entries),
    "xlsx": Format(workbook.entries),
    "jsonl": Format(json_lines.entries),
    "tbx": Format(tbx.entries),
    "json": Format(document=JsonDocument),
    "arb": Format(document=ArbDocument),
    "xml": Format(document=AndroidDocument),
    "strings": Format(document=StringsDocument),
    "properties": Format(document=PropertiesDocument),
    "md": Format(document=MarkdownDocument),
    "markdown": Format(document=MarkdownDocument),
    "html": Format(document=HtmlDocument),
    "htm": Format(document=HtmlDocument),
    "xhtml": Format(document=HtmlDocument),
    "srt": Format(document=SubtitleDocument),
    "vtt": Format(document=SubtitleDocument),
}
READERS = {kind: format_.entries for kind, format_ in FORMATS.items() if format_.entries}
# Beside these, plain text may end in its language or in a number.
PLAIN_TEXT = {"", "txt", "text", "src", "source", "in", "input", "raw", "tok", "dev", "test"}


def kind_of(file: Path) -> str:
    """Return the name's ending: `tmx` for `memory.tmx`, `MEMORY.TMX` and `memory.tmx.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix[1:]


def files_of(named: Path, reading: Reading) -> list[Path]:
    """Return a corpus's one bilingual file, or its two sides. `named` is one, or their stem."""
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


def document_type(path: Path, reading: Reading) -> Opener | None:
    """Return what opens this file for translation, if anything does."""
    kind = kind_of(path)
    if kind in FORMATS:
        return FORMATS[kind].document
    languages = (reading.src, reading.tgt) if len(kind) == 3 or is_code(kind) else ()
    is_language = any(same_language(language, kind) for language in languages)
    return TextDocument if kind in PLAIN_TEXT or kind.isdecimal() or is_language else None


def read_document(path: Path, reading: Reading, filling: Filling | None = None) -> Document:
    """Return the file opened for translation, merged with any existing output in `filling`."""
    if path != STANDARD and (path.is_dir() or not path.exists()):
        raise UserError(f"input={path} is not a file.")
    if opener := document_type(path, reading):
        return opener(path, reading, filling or Filling())
    endings = ", .".join(kind for kind, format_ in FORMATS.items() if format_.document)
    mend = (
        f"To use it as the memory, write data.train={path}."
        if kind_of(path) in READERS
        else "Convert it to one of these. If it is plain text, end its name in .txt."
    )
    raise UserError(f"{path} cannot be translated: input= takes .txt, .{endings}. {mend}")
