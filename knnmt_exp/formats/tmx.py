"""Translation Memory eXchange."""

import re
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import XML, Element, elements, entry_of, pair_of
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield each unit's pair, or the reason to leave it out."""
    for unit in elements(path, reading.encoding, "tu"):
        variants = {
            variant.get(f"{XML}lang") or variant.get("lang", ""): variant
            for variant in unit.iterfind("{*}tuv")
        }
        sides = sides_of(variants, reading)
        if isinstance(sides, str):
            yield sides
        elif _property(unit, "x-confirmationlevel").startswith(("Draft", "Rejected")):  # Trados
            yield "fuzzy"
        else:
            pair = pair_of(sides.source.find("{*}seg"), sides.target.find("{*}seg"))
            context = _property(unit, "context", "x-context", "msgctxt")
            pair = pair._replace(context=context, date=_date(sides.target, unit))
            yield entry_of(pair, sides.language)
        unit.clear()


def _property(unit: Element, *types: str) -> str:
    """Return the text of the unit's first property of any of these types."""
    matching = (prop for prop in unit.iterfind("{*}prop") if prop.get("type", "").lower() in types)
    return next((prop.text or "" for prop in matching), "")


def _date(*holders: Element) -> str:
    """Return the date of the last change, or else of creation, in ISO 8601's extended form."""
    names = ("changedate", "creationdate")
    stamp = next(filter(None, (holder.get(name) for name in names for holder in holders)), "")
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:", stamp)
