"""Which columns of a table hold the source and the target."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import LabelledPair, Sides, languages_in, sides_of
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import (
    NO_REGION,
    closest_code,
    is_code,
    region_distance,
    same_language,
)

HEADER_WITHIN = 20  # rows
_TEXT = r"(?:text|texte|texto|segment|string|sentence|satz|term|begriff|language|lang|sprache)"
_SOURCE, _TARGET, _MAYBE_SOURCE, _MAYBE_TARGET = (
    re.compile(rf"(?:{_TEXT}[ _-]?)?(?:{names})(?:[ _-]?{_TEXT})?[ _:-]*+(?:\(.*\)|\d)?", re.I)
    for names in (
        "source|src|original|msgid|quelle?|ausgangs|origen|origine",
        "target|tgt|trg|translation|translated|msgstr|ziel|übersetzung|cible|traduction"
        "|traducción|destino|post[ -]?edit(?:ed)?",
        "input|term|begriff|text",
        "output|ref|reference",
    )
)
_ROLES = (_SOURCE, _MAYBE_SOURCE), (_TARGET, _MAYBE_TARGET)
_ASIDE = re.compile(
    r"comment|kommentar|note|status|state|context|definition|count|length|date"
    r"|forbidden|deprecated",
    re.I,
)
_CONTEXT = re.compile(r"context|msgctxt|kontext|contexte", re.I)
_NO_TEXT = re.compile(r"[\d\W]*|True|False|\S+\.[a-zA-Z]{2,8}")  # a value, or a file's name
log = logging.getLogger(__name__)

Row = list[str]


class Columns(NamedTuple):
    """Where a table has its text. Columns count from 0."""

    source: int = 0
    target: int = 1
    header: Sequence[str] = ()
    rows_before: int = 0  # the header is the last of them
    width: int = 2


class RowPair(LabelledPair):
    """A pair with the row that holds it, whose other cells a glossary reads."""

    table: object  # its name
    columns: Columns
    number: int  # from 1, with empty rows counted
    cells: Row


def headed(top: Sequence[Row], reading: Reading, name: object) -> Columns | None:
    """Return the columns that a header among these rows names, or that the settings choose."""
    for number, row in enumerate(top):
        # Below what could be pairs, "English" and "Deutsch" are one more pair.
        by_name = all(len(above) < len(row) for above in top[:number])
        sources, targets = (
            _candidates(row, top[number + 1 :], language, roles, by_name)
            for language, roles in zip((reading.src, reading.tgt), _ROLES, strict=True)
        )
        is_header = bool(sources and targets) and len({*sources, *targets}) > 1
        chosen = _chosen(row, reading, is_header)
        if chosen or (is_header and len(sources) == len(targets) == 1):
            source, target = chosen or (sources[0], targets[0])
            return Columns(source, target, row, number + 1, len(row))
        if is_header:
            raise unclear(name, reading, {place: row[place] for place in sorted(sources + targets)})
    return None


def unheaded(top: Sequence[Row], reading: Reading) -> Columns | None:
    """Return the columns of a table with no known header. Only two columns are clear."""
    width = max(map(len, top), default=0)
    number = next((n for n, row in enumerate(top) if len(row) > 1), 0)
    first, *rest = top[number:] or [[]]
    chosen = _chosen([""] * width, reading, True)
    is_foreign = _is_foreign_header(first) or _names_one_side(first, reading)
    if not chosen and (width != 2 or is_foreign):
        return None
    source, target = chosen or (0, 1)
    # Bare labels above nothing but sentences are a header in words that we do not know.
    ends = [[cell.rstrip()[-1:] in tuple(".!?。") for cell in row] for row in (first, *rest)]
    is_label = not any(ends[0]) and all(len(cell.split()) <= 2 for cell in first)
    is_header = is_foreign or (is_label and len(rest) > 2 and all(map(any, ends[1:])))
    return Columns(source, target, (), number + 1 if is_header else 0, width)


def is_for_other_languages(top: Sequence[Row], reading: Reading) -> bool:
    """Return whether it is one of many tables, and its first row names only other targets."""
    if not reading.among_others or reading.columns:
        return False
    first = next((row for row in top if len(row) > 1), [])
    codes = [code for cell in first for code in languages_in(cell)]
    has_target = any(same_language(reading.tgt, code) for code in codes)
    has_other = not all(same_language(reading.src, code) for code in codes)
    return _is_foreign_header(first) and has_other and not has_target


def unclear(name: object, reading: Reading, candidates: dict[int, str]) -> UserError:
    """Return the error for a table whose columns the user must choose among these."""
    listed = ", ".join(f"{place + 1} ({cell.strip()[:30]})" for place, cell in candidates.items())
    return UserError(
        f"It is not clear which columns of {name} hold {reading.src} and {reading.tgt}. "
        + (f"The candidates are {listed}. " if listed else "")
        + "Choose the source's and the target's with data.columns=[N,M], or name them in a header "
        f"row, such as {reading.src},{reading.tgt}."
    )


def pairs_in(
    rows: Iterable[Row], columns: Columns, reading: Reading, name: object
) -> Iterator[Entry]:
    """Yield each row's pair. Raises ValueError for a row with more cells than there are columns."""
    header = list(columns.header)
    log.info("%s: %s", name, _described(columns))
    context = next((n for n, cell in enumerate(header) if _CONTEXT.fullmatch(cell.strip())), None)
    language_columns = [  # they may give each row's languages
        place
        for role in (_SOURCE, _TARGET)
        for place, cell in enumerate(header)
        if role.fullmatch(cell.strip()) and place not in columns[:2]
    ]
    language = _language_of(header[columns.target], reading.tgt) if header else ""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if row)
    for count, (number, row) in enumerate(numbered, 1):
        if count <= columns.rows_before:
            if count < columns.rows_before or not header:
                yield "above_header" if header else "header"
            continue
        if len(row) > columns.width:
            raise ValueError(f"row {number}: {len(row)} cells, where {columns.width} are expected")
        row = row + [""] * (columns.width - len(row))
        texts = row[columns.source], row[columns.target]
        sides: Sides[str] | str = Sides(*texts, language)
        codes = [row[place].strip() for place in language_columns if is_code(row[place])]
        if len(codes) == 2 and not languages_in(header[columns.source]):
            sides = sides_of(dict(zip(codes, texts, strict=True)), reading)
        if isinstance(sides, str):
            yield sides
            continue
        pair = RowPair(sides.source, sides.target, "" if context is None else row[context])
        pair.language = sides.language
        pair.table, pair.columns, pair.number, pair.cells = name, columns, number, row
        yield pair


def pairs_under_header(rows: Sequence[Row], name: object, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of a table whose first row is known to be its header."""
    columns = headed(rows[:HEADER_WITHIN], reading, name)
    if columns and columns.rows_before == 1:
        yield from pairs_in(rows, columns, reading, name)
    elif is_for_other_languages(rows[:1], reading):
        yield from ("other_languages" for _ in rows[1:])
    else:
        raise unclear(name, reading, dict(enumerate(rows[0][:HEADER_WITHIN])))


def _language_of(heading: str, language: str) -> str:
    """Return the code with which a heading names this language, or "" if it does not."""
    return closest_code(language, languages_in(heading)) or ""


def _described(columns: Columns) -> str:
    """Return a sentence on which columns are read. It quotes no row that may be someone's text."""
    source, target = (
        f"column {place + 1}" + (f" ({columns.header[place].strip()})" if columns.header else "")
        for place in columns[:2]
    )
    first_row = "a header" if columns.rows_before else "a pair"
    remark = (
        "" if columns.header else f" Its first row names no language, and is read as {first_row}."
    )
    return f"the source is {source}, and the target {target}.{remark}"


def _chosen(row: Row, reading: Reading, by_number: bool) -> tuple[int, int] | None:
    """Return the places that the settings give, if this row has both."""
    known: dict[int | str, int] = {cell.strip().casefold(): n for n, cell in enumerate(row)}
    if by_number:
        known |= {place + 1: place for place in range(len(row))}
    wanted = (name if isinstance(name, int) else name.casefold() for name in reading.columns or ())
    places = [known[name] for name in wanted if name in known]
    return (places[0], places[1]) if len(set(places)) == 2 else None


def _candidates(
    row: Row, below: Sequence[Row], language: str, roles: Sequence[re.Pattern[str]], by_name: bool
) -> list[int]:
    """Return the columns of text whose heading names this language, or else this role."""

    def holds_text(place: int) -> bool:
        cells = [other[place].strip() for other in below if any(other[place : place + 1])]
        return not cells or not all(is_code(cell) or _NO_TEXT.fullmatch(cell) for cell in cells)

    named = [languages_in(cell) if by_name or is_code(cell) else [] for cell in row]
    places = [n for n, codes in enumerate(named) if any(same_language(language, c) for c in codes)]
    unnamed = {place: cell.strip() for place, cell in enumerate(row) if not named[place]}
    for role in roles:
        places = places or [place for place, cell in unnamed.items() if role.fullmatch(cell)]
    for fits in (holds_text, lambda place: not _ASIDE.search(row[place])):
        places = list(filter(fits, places)) or places
    by_code = {_language_of(row[place], language): place for place in places}
    if len(by_code) == len(places) > 1:  # one for each region, such as de-DE and de-AT
        closest = closest_code(language, by_code) or ""
        are_codes = all(is_code(row[place]) for place in places)
        rivals = [code for code in by_code if region_distance(closest, code) < NO_REGION]
        if are_codes or len(rivals) == 1:
            return [by_code[closest]]
    return places


def _is_foreign_header(row: Row) -> bool:
    """Return whether it is the header of some other pair. `No` and `Ja` only look like one."""
    cells = [cell.strip() for cell in row if not (len(cell) <= 3 and cell.istitle())]
    codes = {named[0].lower()[:2] for cell in cells if (named := languages_in(cell))}
    has_role = any(role.fullmatch(cell) for cell in cells for role in (_SOURCE, _TARGET))
    return len(codes) + has_role > 1


def _names_one_side(row: Row, reading: Reading) -> bool:
    """Return whether all its cells name one side, as `de;de` and `German;Swiss German` do."""
    for language in (reading.src, reading.tgt):
        codes = {_language_of(cell, language) for cell in row}
        if "" not in codes and (len(codes) > 1 or all(map(is_code, row))):
            return True
    return False


def trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield each row without its empty last cells. An empty row stays, so that rows count right."""
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
        yield row


def top_of(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows among which a header may be."""
    return islice(filter(None, rows), HEADER_WITHIN)
