"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import closest_code, language_named
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import MAX_SEGMENT, Reading, read_text, split_lines

SEPARATORS = "\t;,|"
HEADER_WITHIN = 20  # rows
_SOURCE = re.compile(r"(source|src|original|msgid)([ _-]?(text|segment|string))?", re.I)
_TARGET = re.compile(r"(target|tgt|trg|translation|msgstr)([ _-]?(text|segment|string))?", re.I)
_ROLE = re.compile(
    r"[ _:-]{0,3}(source|target|original|translation|text|segment|sentence)[ _:-]*", re.I
)
# A spreadsheet quotes every cell that holds a quote. Other tab-separated text quotes nothing,
# and a quotation there may span a tab and a line end.
_QUOTED_TSV = re.compile(
    r'(?:(?:"(?:[^"\t]|"")*+"|"(?:[^"\n]|"")*+"|[^"\t\r\n]*+)(?:[\t\r\n]|\Z))*+'
)

Row = list[str]


class _Layout(NamedTuple):
    separator: str
    rows_before: int = 0
    source: int = 0
    target: int = 1
    width: int = 2


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    text = read_text(path, reading.encoding)
    csv.field_size_limit(MAX_SEGMENT + 1)
    layout, number = _layout(path, text, reading), 0
    try:
        for number, row in enumerate(_rows(text, layout.separator), 1):
            if number <= layout.rows_before:
                yield from ["above_header"] * (number < layout.rows_before)
                continue
            if len(row) > layout.width:
                raise csv.Error(f"{len(row)} cells, where {layout.width} are expected")
            row += [""] * (layout.width - len(row))
            yield Pair(row[layout.source], row[layout.target])
    except csv.Error as error:
        raise UserError(
            f"{path}, near row {number}: {error}. Name each column in a header, and put cells "
            f"that hold {layout.separator!r} in double quotes."
        ) from None


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty, each without its empty last cells."""
    if separator == "\t" and not _QUOTED_TSV.fullmatch(text):
        rows: Iterator[Row] = (line.split("\t") for line in split_lines(text))
    else:
        lines = io.StringIO(text, newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row


def _layout(path: Path, text: str, reading: Reading) -> _Layout:
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    for separator, top in tops.items():
        with suppress(csv.Error):  # as a wrong separator often causes
            top.extend(islice(_rows(text, separator), HEADER_WITHIN))
    if 2 * sum(len(row) > 1 for row in tops["\t"]) > len(tops["\t"]):
        tops = {"\t": tops["\t"]}  # a tab is hardly ever part of a sentence
    for separator, top in tops.items():
        for number, row in enumerate(top):
            # Below what could be pairs, "English" and "Deutsch" are one more pair.
            by_name = all(len(above) < len(row) for above in top[:number])
            if columns := _columns(row, reading, by_name):
                return _Layout(separator, number + 1, *columns, len(row))
    # With no header, only two columns are clear.
    filled = {each: sum(len(row) == 2 for row in top) for each, top in tops.items()}
    fitting = [each for each, top in tops.items() if max(map(len, top), default=0) == 2]
    best = [each for each in fitting if filled[each] == max(map(filled.__getitem__, fitting))]
    if len(best) == 1 and not _other_languages(next(r for r in tops[best[0]] if len(r) == 2)):
        return _Layout(best[0])
    raise UserError(
        f"It is not clear which columns of {path} hold {reading.src} and {reading.tgt}. Give it a "
        f"header row that names them, such as {reading.src},{reading.tgt} or source,target."
    )


def _columns(row: Row, reading: Reading, by_name: bool) -> tuple[int, int] | None:
    """The source's and the target's place, if this row is a header."""
    tags = [language_named(_ROLE.sub("", cell)) if by_name else cell for cell in row]

    def place(language: str, role: re.Pattern[str]) -> int | None:
        if tag := closest_code(language, tags):
            return tags.index(tag)
        return next((i for i, cell in enumerate(row) if role.fullmatch(cell.strip())), None)

    source, target = place(reading.src, _SOURCE), place(reading.tgt, _TARGET)
    return None if source is None or target is None or source == target else (source, target)


def _other_languages(row: Row) -> bool:
    """Whether this is the header of some other pair. `No` and `Ja` only look like one."""
    tags = {language_named(cell) for cell in row if not (len(cell) <= 3 and cell.istitle())}
    return len(tags - {None}) == 2
