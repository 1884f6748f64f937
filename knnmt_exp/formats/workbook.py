"""Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import (
    HEADER_WITHIN,
    Row,
    headed,
    pairs_in,
    trimmed,
    unclear,
    unheaded,
)
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading, read_bytes


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Every sheet that has a header, or else the first."""
    sheets = {f"{path}, sheet {title}": rows for title, rows in _sheets(path).items() if rows}
    found = {name: headed(rows[:HEADER_WITHIN], reading, name) for name, rows in sheets.items()}
    if sheets and not any(found.values()):
        name, rows = next(iter(sheets.items()))
        found[name] = unheaded(rows[:HEADER_WITHIN], reading)
        if not found[name]:
            raise unclear(name, reading, dict(enumerate(rows[0][:HEADER_WITHIN])))
    for name, rows in sheets.items():
        if columns := found[name]:
            # A cell cannot spill over here, so one without a heading is only a remark.
            yield from pairs_in((row[: columns.width] for row in rows), columns, reading, name)
        else:
            yield from ["other_sheets"] * len(rows)


def _sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.utils.escape import unescape

    content = io.BytesIO(read_bytes(path))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state them wrongly
            return {
                sheet.title: list(
                    trimmed(
                        ["" if cell is None else unescape(str(cell)) for cell in row]
                        for row in sheet.iter_rows(values_only=True)
                    )
                )
                for sheet in sheets
            }
    except Exception as error:  # the zip, XML and workbook readers each have their own
        raise UserError(f"{path} is not an Excel workbook ({error}). Save it again.") from None
