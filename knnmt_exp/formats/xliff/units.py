"""The segments of a unit, and how far each has come."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import Element, elements, name_of, pair_of, plain_text, readable
from knnmt_exp.formats.pair import Entry, normalised
from knnmt_exp.formats.text import Reading

UNITS = ("trans-unit", "unit")  # of version 1.2 and of version 2
MEMOQ = "{MQXliff}"
_CONFIRMED = {
    *("translated", "reviewed", "final", "signed-off"),
    *("Translated", "ApprovedTranslation", "ApprovedSignOff"),  # Trados
    *("ManuallyConfirmed", "Reviewer1Confirmed", "Reviewer2Confirmed", "Proofread"),  # memoQ
}
Status = Literal["not_for_translation", "untranslated", "fuzzy", "translated"]


class Sides(NamedTuple):
    """One segment. Version 1.2 may mark several in a unit, and version 2 lists them."""

    unit: Element
    source: Element
    target: Element | None
    trados: Element | None = None  # its sdl:seg

    @property
    def holder(self) -> Element:
        """The parent of <source> and <target>."""
        return next(self.source.iterancestors("{*}segment", "{*}trans-unit"))

    @property
    def context(self) -> str:
        return self.unit.get("resname") or self.unit.get("name", "")

    @property
    def date(self) -> str:
        if self.trados is None:
            return self.unit.get(f"{MEMOQ}lastchangedtimestamp", "")
        stamp = self.trados.findtext("{*}value[@key='modified_on']", "")
        parts = re.fullmatch(r"(\d\d)/(\d\d)/(\d{4}) (\S+)", stamp)
        return parts.expand(r"\3-\1-\2T\4") if parts else ""

    @property
    def status(self) -> Status:
        source, target = (normalised(plain_text(side)) for side in (self.source, self.target))
        if inherited(self.unit, "translate") == "no":
            return "not_for_translation"
        if self.target is None or (not target and (source or len(self.source) > len(self.target))):
            return "untranslated"
        confirmed = self._is_confirmed()
        if source and source == target and not confirmed:  # tools start a target as a copy
            return "fuzzy" if self._state().startswith("needs-review") else "untranslated"
        return "fuzzy" if confirmed is False else "translated"

    @property
    def is_locked(self) -> bool:
        by_trados = self.trados is not None and self.trados.get("locked") == "true"
        return by_trados or self.unit.get(f"{MEMOQ}locked", "false") != "false"

    def _marked(self) -> Element | None:
        return self.holder if name_of(self.unit) == "unit" else self.unit.find("{*}target")

    def _state(self) -> str:
        marked = self._marked()
        return "" if marked is None else marked.get("state", "")

    def _is_confirmed(self) -> bool | None:
        """None where the file does not say. A tool's own mark outranks the standard's."""
        if self.trados is not None and (self.trados.get("conf") or self.trados.get("origin")):
            return self.trados.get("conf") in _CONFIRMED
        state = self.unit.get(f"{MEMOQ}status") or self._state()
        if state and not state.startswith("x-"):
            return state in _CONFIRMED
        if self.unit.get("approved") == "yes":
            return True
        marked = self._marked()
        qualifier = "" if marked is None else marked.get("state-qualifier", "")
        return False if qualifier.startswith(("rejected", "fuzzy", "mt-", "leveraged-mt")) else None


def marks_in(side: Element | None) -> dict[str, Element]:
    marks = () if side is None else side.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", ""): mark for mark in marks}


def segments_of(unit: Element) -> list[Sides]:
    if name_of(unit) == "unit":
        sources = unit.iterfind("{*}segment/{*}source")
        return [Sides(unit, each, next(each.itersiblings("{*}target"), None)) for each in sources]
    target = unit.find("{*}target")
    ours, theirs = marks_in(unit.find("{*}seg-source")), marks_in(target)
    if ours and (ours.keys() == theirs.keys() or not plain_text(target).strip()):
        trados = {each.get("id"): each for each in unit.iterfind("{*}seg-defs/{*}seg")}
        return [
            Sides(unit, mark, theirs.get(mid), trados.get(mid.replace("_x0020_", " ")))
            for mid, mark in ours.items()
        ]
    return [Sides(unit, source, target) for source in unit.findall("{*}source")]


def inherited(element: Element, *names: str) -> str | None:
    values = (each.get(name) for each in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element, reading: Reading) -> tuple[str, str]:
    """The languages that the file names, or else the settings'."""
    source = inherited(unit, "source-language", "srcLang") or reading.src
    return source, inherited(unit, "target-language", "trgLang") or reading.tgt


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for unit in elements(path, reading.encoding, *UNITS):
        source, target = languages_of(unit, reading)
        for sides in segments_of(unit):
            found = sides_of({source: sides.source, target: sides.target}, reading)
            if sides.status != "translated":
                yield sides.status
            elif isinstance(found, str):
                yield found
            else:
                yield readable(pair_of(*found)._replace(context=sides.context, date=sides.date))
        unit.clear()
