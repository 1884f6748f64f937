"""Excel workbooks."""

import io
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import (
    HEADER_WITHIN,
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
from knnmt_exp.formats.text import CHUNK, MAX_SEGMENT, Reading, read_bytes, require_unpacked_size

MAX_ROWS = 1_048_576  # of a sheet, as in Excel
_POINTER = 8  # bytes that even an empty cell takes


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of every sheet that has a header, or else of the first."""
    sheets = {f"{path}, sheet {title}": rows for title, rows in _sheets(path).items() if any(rows)}
    tops = {name: list(top_of(rows)) for name, rows in sheets.items()}
    layouts = {name: headed(top, reading, name) for name, top in tops.items()}
    reason = "other_sheets"
    if sheets and not any(layouts.values()):
        name, top = next(iter(tops.items()))
        layouts[name] = unheaded(top, reading)
        if is_for_other_languages(top, reading):
            reason = "other_languages"
        elif not layouts[name]:
            raise unclear(name, reading, dict(enumerate(top[0][:HEADER_WITHIN])))
    for name, rows in sheets.items():
        if columns := layouts[name]:
            # A cell cannot spill over here, so one without a heading is only a remark.
            yield from pairs_in((row[: columns.width] for row in rows), columns, reading, name)
        else:
            yield from (reason for row in rows if row)


def _sheets(path: Path) -> dict[str, list[Row]]:
    """Return each sheet's rows by its title."""
    import openpyxl  # slow to import, and seldom needed

    content = io.BytesIO(read_bytes(path))
    try:
        _require_small_parts(path, content)
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
            return _texts(path, workbook.worksheets)
    except UserError:
        raise
    except Exception as error:  # the zip, XML and workbook readers each have their own
        raise UserError(f"{path} is not an Excel workbook ({error}). Save it again.") from None


def _require_small_parts(path: Path, content: io.BytesIO) -> None:
    """Refuse an archive that unpacks to too much, by the sizes that it states and in fact."""
    packed, unpacked = path.stat().st_size, 0
    with zipfile.ZipFile(content) as archive:
        require_unpacked_size(path, sum(part.file_size for part in archive.infolist()), packed)
        for part in archive.infolist():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is packed in a way that Excel does not use")
            part.file_size = sys.maxsize  # or reading would stop at the stated size
            with archive.open(part) as stream:
                while chunk := stream.read(CHUNK):
                    unpacked += len(chunk)
                    require_unpacked_size(path, unpacked, packed)


def _texts(path: Path, sheets: list[Any]) -> dict[str, list[Row]]:
    """Return the cells as text. They are measured again, since many may share one stored string."""
    from openpyxl.utils.escape import unescape

    texts: dict[str, list[Row]] = {}
    packed, unpacked = path.stat().st_size, 0
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        rows = texts[sheet.title] = []
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > MAX_ROWS:
                raise ValueError(f"a sheet has more than {MAX_ROWS:,} rows")
            row = ["" if cell is None else str(cell) for cell in cells]
            if max(map(len, row), default=0) > MAX_SEGMENT:
                raise UserError(
                    f"Row {number} of {path}, sheet {sheet.title}, has a cell that is too long. "
                    f"The limit is {MAX_SEGMENT:,} characters."
                )
            unpacked += _POINTER * (1 + len(row)) + sum(map(len, row))
            require_unpacked_size(path, unpacked, packed)
            rows += trimmed([[unescape(cell) for cell in row]])
    return texts
