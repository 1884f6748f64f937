"""The segments of a unit, and how far each has come."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from knnmt_exp.formats.languages import catalog_language, sides_of
from knnmt_exp.formats.markup import (
    Element,
    elements,
    entry_of,
    name_of,
    pair_of,
    plain_text,
    with_changes_accepted,
)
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
        """The unit's resource name."""
        return self.unit.get("resname") or self.unit.get("name", "")

    @property
    def date(self) -> str:
        """When Trados or memoQ last changed it, in ISO 8601."""
        if self.trados is None:
            return self.unit.get(f"{MEMOQ}lastchangedtimestamp", "")
        stamp = self.trados.findtext("{*}value[@key='modified_on']", "")
        parts = re.fullmatch(r"(\d\d)/(\d\d)/(\d{4}) (\S+)", stamp)
        return parts.expand(r"\3-\1-\2T\4") if parts else ""

    @property
    def status(self) -> Status:
        """How far its translation has come."""
        source, target = (normalised(plain_text(side)) for side in (self.source, self.target))
        if inherited(self.unit, "translate") == "no":
            return "not_for_translation"
        if self.target is None:
            return "untranslated"
        source_tags, target_tags = map(len, map(with_changes_accepted, (self.source, self.target)))
        if not target and (source or source_tags > target_tags):
            return "untranslated"
        confirmed = self._is_confirmed()
        if source and source == target and not confirmed:  # tools start a target as a copy
            return "fuzzy" if self._state().startswith("needs-review") else "untranslated"
        return "fuzzy" if confirmed is False else "translated"

    @property
    def is_locked(self) -> bool:
        """Whether Trados or memoQ forbids editing it."""
        by_trados = self.trados is not None and self.trados.get("locked") == "true"
        return by_trados or self.unit.get(f"{MEMOQ}locked", "false") != "false"

    def _marked(self) -> Element | None:
        return self.holder if name_of(self.unit) == "unit" else self.unit.find("{*}target")

    def _state(self) -> str:
        marked = self._marked()
        return "" if marked is None else marked.get("state", "")

    def _is_confirmed(self) -> bool | None:
        """Return whether it is confirmed, or None if unstated. A tool's own mark counts first."""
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
    """Return the segment marks in a source or a target, by their ids."""
    marks = () if side is None else side.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", ""): mark for mark in marks}


def segments_of(unit: Element) -> list[Sides]:
    """Return a unit's segments. A unit of version 1.2 that marks none is one segment."""
    if name_of(unit) == "unit":
        return [
            Sides(unit, source, next(source.itersiblings("{*}target"), None))
            for source in unit.iterfind("{*}segment/{*}source")
        ]
    target = unit.find("{*}target")
    sources, targets = marks_in(unit.find("{*}seg-source")), marks_in(target)
    if sources and (sources.keys() == targets.keys() or not plain_text(target).strip()):
        trados = {seg.get("id"): seg for seg in unit.iterfind("{*}seg-defs/{*}seg")}
        return [
            Sides(unit, mark, targets.get(mid), trados.get(mid.replace("_x0020_", " ")))
            for mid, mark in sources.items()
        ]
    return [Sides(unit, source, target) for source in unit.findall("{*}source")]


def inherited(element: Element, *names: str) -> str | None:
    """Return the nearest of these attributes, on the element or above it."""
    values = (holder.get(name) for holder in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element, reading: Reading) -> tuple[str, str]:
    """Return the languages that the file names, or else the settings'."""
    source = inherited(unit, "source-language", "srcLang") or reading.src
    return source, inherited(unit, "target-language", "trgLang") or reading.tgt


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of the confirmed segments, and the reason for each that is left out."""
    language_of = cache(partial(catalog_language, path=path, reading=reading))
    for unit in elements(path, reading.encoding, *UNITS):
        source = languages_of(unit, reading)[0]
        stated = language_of(inherited(unit, "target-language", "trgLang"))
        for segment in segments_of(unit):
            by_language = {source: segment.source, stated or reading.tgt: segment.target}
            sides = sides_of(by_language, reading)
            if (status := segment.status) != "translated":
                yield status
            elif isinstance(sides, str):
                yield sides
            else:
                pair = pair_of(sides.source, sides.target)
                pair = pair._replace(context=segment.context, date=segment.date)
                yield entry_of(pair, stated and sides.language)
        unit.clear()
