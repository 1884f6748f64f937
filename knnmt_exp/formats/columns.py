"""Which columns of a table hold the source and the target."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import languages_in, sides_of
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import closest_code, is_code, same_language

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
    r"comment|kommentar|note|status|state|context|definition|count|length|date", re.I
)
_CONTEXT = re.compile(r"context|msgctxt|kontext|contexte", re.I)
_NO_TEXT = re.compile(r"[\d\W]*|\S+\.[a-zA-Z]{2,8}")  # a number, or a file's name
log = logging.getLogger(__name__)

Row = list[str]


class Columns(NamedTuple):
    source: int = 0
    target: int = 1
    header: Sequence[str] = ()
    rows_before: int = 0  # the header is the last of them
    width: int = 2


def headed(top: Sequence[Row], reading: Reading, name: object) -> Columns | None:
    """The columns that a header among these first rows names, or that the settings choose."""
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
    """With no header that we know, only two columns are clear."""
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
    return Columns(source, target, (), (number + 1) * is_header, width)


def unclear(name: object, reading: Reading, candidates: dict[int, str]) -> UserError:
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
    """ValueError names a row with more cells than the table has columns."""
    header = list(columns.header)
    log.info("%s: %s", name, _described(columns))
    context = next((n for n, cell in enumerate(header) if _CONTEXT.fullmatch(cell.strip())), None)
    named = [  # columns that give each row's languages
        [
            n
            for n, cell in enumerate(header)
            if role.fullmatch(cell.strip()) and n not in columns[:2]
        ]
        for role in (_SOURCE, _TARGET)
    ]
    for number, row in enumerate(rows, 1):
        if number <= columns.rows_before:
            if number < columns.rows_before or not header:
                yield "above_header" if header else "header"
            continue
        if len(row) > columns.width:
            raise ValueError(f"row {number}: {len(row)} cells, where {columns.width} are expected")
        row = row + [""] * (columns.width - len(row))
        sides: tuple[str, str] | str = row[columns.source], row[columns.target]
        codes = [row[n].strip() for places in named for n in places if is_code(row[n])]
        if len(codes) == 2 and not languages_in(header[columns.source]):
            sides = sides_of(dict(zip(codes, sides, strict=True)), reading)
        yield (
            sides
            if isinstance(sides, str)
            else Pair(*sides, "" if context is None else row[context])
        )


def _described(columns: Columns) -> str:
    """It never quotes a row that may be someone's text."""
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
    """The places that the settings give, if this row has both."""
    known: dict[int | str, int] = {cell.strip().casefold(): n for n, cell in enumerate(row)}
    known |= {place + 1: place for place in range(len(row) * by_number)}
    wanted = (each if isinstance(each, int) else each.casefold() for each in reading.columns or ())
    places = [known[each] for each in wanted if each in known]
    return (places[0], places[1]) if len(set(places)) == 2 else None


def _candidates(
    row: Row, below: Sequence[Row], language: str, roles: Sequence[re.Pattern[str]], by_name: bool
) -> list[int]:
    """The columns of text whose heading names this language, or else this role."""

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
    headings = [row[place].strip() for place in places]
    if len(set(headings)) == len(places) > 1 and all(map(is_code, headings)):  # de-DE before de-AT
        return [places[headings.index(closest_code(language, headings) or headings[0])]]
    return places


def _is_foreign_header(row: Row) -> bool:
    """Whether it is the header of some other pair. `No` and `Ja` only look like one."""
    cells = [cell.strip() for cell in row if not (len(cell) <= 3 and cell.istitle())]
    codes = {found[0].lower()[:2] for cell in cells if (found := languages_in(cell))}
    has_role = any(role.fullmatch(cell) for cell in cells for role in (_SOURCE, _TARGET))
    return len(codes) + has_role > 1


def _names_one_side(row: Row, reading: Reading) -> bool:
    """As `de-DE` and `de-AT` do."""
    return any(
        all(is_code(cell) and same_language(language, cell.strip()) for cell in row)
        for language in (reading.src, reading.tgt)
    )


def trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows that are not empty, each without its empty last cells."""
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row
