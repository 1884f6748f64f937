"""Translation Memory eXchange."""

import re
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import XML, Element, elements, pair_of, readable
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for unit in elements(path, reading.encoding, "tu"):
        variants = {
            variant.get(f"{XML}lang") or variant.get("lang", ""): variant
            for variant in unit.iterfind("{*}tuv")
        }
        found = sides_of(variants, reading)
        if isinstance(found, str):
            yield found
        elif _property(unit, "x-confirmationlevel").startswith(("Draft", "Rejected")):  # Trados
            yield "fuzzy"
        else:
            pair = pair_of(*(variant.find("{*}seg") for variant in found))
            context = _property(unit, "context", "x-context", "msgctxt")
            yield readable(pair._replace(context=context, date=_date(found[1], unit)))
        unit.clear()


def _property(unit: Element, *types: str) -> str:
    found = (each for each in unit.iterfind("{*}prop") if each.get("type", "").lower() in types)
    return next((each.text or "" for each in found), "")


def _date(*holders: Element) -> str:
    stamps = (each.get(name, "") for name in ("changedate", "creationdate") for each in holders)
    stamp = next(filter(None, stamps), "")
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:", stamp)
