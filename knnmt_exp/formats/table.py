"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import (
    HEADER_WITHIN,
    Columns,
    Row,
    headed,
    is_for_other_languages,
    pairs_in,
    top_of,
    trimmed,
    unclear,
    unheaded,
)
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import MAX_SEGMENT, Reading, read_text

SEPARATORS = "\t;,|"
MAX_LINE = 4 * MAX_SEGMENT  # characters
# A spreadsheet quotes every cell that holds a quote. Other tab-separated text quotes nothing,
# and a quotation there may span a tab and a line end.
_QUOTED = r'"(?:[^"\t]|"")*+"|"(?:[^"\n]|"")*+"'
_FROM_SPREADSHEET = re.compile(rf'(?:(?:{_QUOTED}|[^"\t\r\n]*+)(?:[\t\r\n]|\Z))*+')
# Where rows were typed below a spreadsheet's, only a cell that needs its quotes is quoted.
_MIXED_CELL = r'(?:"(?=[^"\t]*?(?:""|\n))((?:[^"\t]|"")*+)"(?:\r(?=\n))?|([^\t{0}]*+))(\t|{0}|\Z)'


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield each row's pair, or the reason to leave it out."""
    text = read_text(path, reading.encoding)
    _require_short_lines(path, text)
    csv.field_size_limit(MAX_LINE)
    separator, columns = _layout(path, text, reading)
    try:
        if columns:
            yield from pairs_in(_rows(text, separator), columns, reading, path)
        else:
            yield from (
                "other_languages" for _ in islice(filter(None, _rows(text, separator)), 1, None)
            )
    except (csv.Error, ValueError) as error:
        raise UserError(
            f"{path} cannot be read: {error}. Name each column in a header, and put cells "
            f"that hold {separator!r} in double quotes."
        ) from None


def _require_short_lines(path: Path, text: str) -> None:
    """Refuse a line that is too long for any cells, before each separator is tried on it."""
    line_end, start = "\n" if "\n" in text else "\r", 0
    while len(text) - start > MAX_LINE:
        end = text.rfind(line_end, start, start + MAX_LINE + 1)
        if end < 0:
            raise UserError(
                f"Line {text.count(line_end, 0, start) + 1} of {path} is too long. The limit is "
                f"{MAX_SEGMENT:,} characters for a cell, and {MAX_LINE:,} for a line."
            )
        start = end + 1


def _rows(text: str, separator: str) -> Iterator[Row]:
    if separator == "\t" and not _FROM_SPREADSHEET.fullmatch(text):
        return trimmed(_typed_rows(text))
    return trimmed(_quoted_rows(text, separator))


def _quoted_rows(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from rows
    except csv.Error as error:
        raise csv.Error(f"line {rows.line_num}: {error}") from None


def _typed_rows(text: str) -> Iterator[Row]:
    row = []
    for cell in re.finditer(_MIXED_CELL.format("\n" if "\n" in text else "\r"), text):
        row.append(cell[2].rstrip("\r") if cell[1] is None else cell[1].replace('""', '"'))
        if cell[3] != "\t":
            yield row
            row = []


def _layout(path: Path, text: str, reading: Reading) -> tuple[str, Columns | None]:
    """Return the separator and the columns, which a table for other languages does not have."""
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    for separator, top in tops.items():
        with suppress(csv.Error):  # as a wrong separator often causes
            top.extend(top_of(_rows(text, separator)))
    if 2 * sum(len(row) > 1 for row in tops["\t"]) > len(tops["\t"]):
        tops = {"\t": tops["\t"]}  # a tab is hardly ever part of a sentence
    for separator, top in tops.items():
        if columns := headed(top, reading, path):
            return separator, columns
    for separator, top in tops.items():
        if is_for_other_languages(top, reading):
            return separator, None
    fitting = {mark: columns for mark, top in tops.items() if (columns := unheaded(top, reading))}
    filled = {mark: sum(len(row) == fitting[mark].width for row in tops[mark]) for mark in fitting}
    best = [mark for mark in fitting if filled[mark] == max(filled.values())]
    # A list of sentences has a comma in some of its lines.
    if len(best) == 1 and (reading.columns or 2 * filled[best[0]] >= len(tops[best[0]])):
        return best[0], fitting[best[0]]
    first = max((row for top in tops.values() for row in top[:1]), key=len, default=[])
    raise unclear(path, reading, dict(enumerate(first[:HEADER_WITHIN])))
