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
    pairs_in,
    trimmed,
    unclear,
    unheaded,
)
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import MAX_SEGMENT, Reading, read_text

SEPARATORS = "\t;,|"
# A spreadsheet quotes every cell that holds a quote. Other tab-separated text quotes nothing,
# and a quotation there may span a tab and a line end.
_QUOTED = r'"(?:[^"\t]|"")*+"|"(?:[^"\n]|"")*+"'
_FROM_SPREADSHEET = re.compile(rf'(?:(?:{_QUOTED}|[^"\t\r\n]*+)(?:[\t\r\n]|\Z))*+')
# Where rows were typed below a spreadsheet's, only a cell that needs its quotes is quoted.
_MIXED_CELL = r'(?:"(?=[^"\t]*?(?:""|\n))((?:[^"\t]|"")*+)"(?:\r(?=\n))?|([^\t{0}]*+))(\t|{0}|\Z)'


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    text = read_text(path, reading.encoding)
    csv.field_size_limit(MAX_SEGMENT + 1)
    separator, columns = _layout(path, text, reading)
    try:
        yield from pairs_in(_rows(text, separator), columns, reading, path)
    except (csv.Error, ValueError) as error:
        raise UserError(
            f"{path} cannot be read: {error}. Name each column in a header, and put cells "
            f"that hold {separator!r} in double quotes."
        ) from None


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


def _layout(path: Path, text: str, reading: Reading) -> tuple[str, Columns]:
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    for separator, top in tops.items():
        with suppress(csv.Error):  # as a wrong separator often causes
            top.extend(islice(_rows(text, separator), HEADER_WITHIN))
    if 2 * sum(len(row) > 1 for row in tops["\t"]) > len(tops["\t"]):
        tops = {"\t": tops["\t"]}  # a tab is hardly ever part of a sentence
    for separator, top in tops.items():
        if columns := headed(top, reading, path):
            return separator, columns
    fitting = {each: columns for each, top in tops.items() if (columns := unheaded(top, reading))}
    filled = {each: sum(len(row) == fitting[each].width for row in tops[each]) for each in fitting}
    best = [each for each in fitting if filled[each] == max(filled.values())]
    # A list of sentences has a comma in some of its lines.
    if len(best) == 1 and (reading.columns or 2 * filled[best[0]] >= len(tops[best[0]])):
        return best[0], fitting[best[0]]
    first = max((row for top in tops.values() for row in top[:1]), key=len, default=[])
    raise unclear(path, reading, dict(enumerate(first[:HEADER_WITHIN])))
