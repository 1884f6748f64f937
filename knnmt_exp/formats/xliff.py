"""XLIFF 1.2 and 2."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from lxml import etree

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import same_language, sides_of
from knnmt_exp.formats.markup import (
    Element,
    elements,
    name_of,
    pair_of_elements,
    plain_text,
    text_slots,
)
from knnmt_exp.formats.pair import Entry, Outcome, Segment
from knnmt_exp.formats.text import Reading

UNITS = ("trans-unit", "segment")  # of version 1.2 and of version 2


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for unit in elements(path, reading.encoding, *UNITS):
        source, target = languages_of(unit, reading)
        for sides in segments(unit):
            if not is_translatable(unit):
                yield "not_for_translation"
            elif is_untranslated(unit, *sides):
                yield "untranslated"
            elif _is_unconfirmed(unit):
                yield "fuzzy"
            else:
                found = sides_of(dict(zip((source, target), sides, strict=True)), reading)
                yield found if isinstance(found, str) else pair_of_elements(*found)
        unit.clear()


def segments(unit: Element) -> list[tuple[Element, Element | None]]:
    """Each source with its target. Version 1.2 may mark several segments in one unit."""
    sources, target = (
        unit.findall("{*}seg-source") or unit.findall("{*}source"),
        unit.find("{*}target"),
    )
    ours, theirs = (
        {mark.get("mid"): mark for mark in unit.iterfind(f"{{*}}{side}//{{*}}mrk[@mtype='seg']")}
        for side in ("seg-source", "target")
    )
    if ours and ours.keys() == theirs.keys():
        return [(ours[number], theirs[number]) for number in ours]
    return [(source, target) for source in sources]


def _inherited(unit: Element, *names: str) -> str | None:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element, reading: Reading) -> tuple[str, str]:
    """The languages that the file names, or else the settings'."""
    source = _inherited(unit, "source-language", "srcLang") or reading.src
    return source, _inherited(unit, "target-language", "trgLang") or reading.tgt


def is_translatable(unit: Element) -> bool:
    return _inherited(unit, "translate") != "no"


def is_untranslated(unit: Element, source: Element, target: Element | None) -> bool:
    """Some tools fill a new target with a copy of the source."""
    if target is None:
        return True
    if plain_text(target) == plain_text(source):
        return _state(unit) in ("new", "needs-translation", "initial")
    return bool(plain_text(source).strip()) and not plain_text(target).strip()


def _is_unconfirmed(unit: Element) -> bool:
    state = _state(unit)
    return state in ("new", "initial") or state.startswith("needs-")


def _state(unit: Element) -> str:
    holder = unit if name_of(unit) == "segment" else unit.find("{*}target")
    return "" if holder is None else holder.get("state", "")


class XliffDocument:
    """A target is a copy of its source with other text, so every inline tag stays as it is."""

    def __init__(self, path: Path, reading: Reading) -> None:
        found = list(elements(path, reading.encoding, "xliff", *UNITS))
        if not found or name_of(found[-1]) != "xliff":
            raise UserError(f"{path} has no xliff element, so it is not an XLIFF file.")
        *units, self._root = found
        self._language = reading.tgt
        self._open = [
            (unit, *sides)
            for unit in filter(is_translatable, units)
            for sides in segments(unit)
            if is_untranslated(unit, *sides)
        ]
        for source, target in {languages_of(unit, reading) for unit, _, _ in self._open}:
            if not (same_language(reading.src, source) and same_language(reading.tgt, target)):
                raise UserError(
                    f"{path} goes from {source} to {target}, and data.src and data.tgt are "
                    f"{reading.src} and {reading.tgt}."
                )
        self.segments = [
            Segment("\ufffc".join(getattr(*slot) or "" for slot in text_slots(source)))
            for _, source, _ in self._open
        ]
        self.places = [f"line {source.sourceline}" for _, source, _ in self._open]

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        for number, (segment, outcome) in enumerate(zip(self._open, outcomes, strict=True)):
            try:
                if not outcome.problem:
                    self._fill(*segment, outcome)
            except ValueError:
                problem = "its translation has a character that XML cannot hold"
                taken[number] = Outcome(self.segments[number].text, "untranslated", problem)
        tree = self._root.getroottree()
        return etree.tostring(tree, encoding="UTF-8", xml_declaration=True) + b"\n", taken

    def _fill(self, unit: Element, source: Element, old: Element | None, outcome: Outcome) -> None:
        target = deepcopy(source)
        if name_of(source) != "mrk":
            target.tag = etree.QName(etree.QName(unit).namespace, "target").text
        target.attrib.clear()
        for slot, text in zip(text_slots(target), outcome.text.split("\ufffc"), strict=True):
            setattr(*slot, text)
        if old is None:
            source.addnext(target)
        else:
            target.attrib.update(old.items())
            target.tail = old.tail
            next(old.iterancestors()).replace(old, target)
        if name_of(unit) == "segment":  # version 2 has no state for review
            unit.attrib.update({"state": "initial", "subState": "knnmt:needs-review"})
            self._root.set("trgLang", self._root.get("trgLang", self._language))
        else:
            qualifier = "leveraged-tm" if outcome.origin == "memory" else "mt-suggestion"
            marks = {"state": "needs-review-translation", "state-qualifier": qualifier}
            unit.findall("{*}target")[0].attrib.update(marks)
            unit.attrib.pop("approved", "")
