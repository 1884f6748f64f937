"""Translation Memory eXchange."""

import re
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import Element, elements, pair_of_elements
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for unit in elements(path, reading.encoding, "tu"):
        variants = {
            variant.get(XML_LANG) or variant.get("lang", ""): variant
            for variant in unit.iterfind("{*}tuv")
        }
        found = sides_of(variants, reading)
        if isinstance(found, str):
            yield found
        else:
            pair = pair_of_elements(*(variant.find("{*}seg") for variant in found))
            yield pair._replace(date=_date(found[1], unit))
        unit.clear()


def _date(*holders: Element) -> str:
    stamps = (each.get(name, "") for name in ("changedate", "creationdate") for each in holders)
    stamp = next(filter(None, stamps), "")
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:", stamp)
