"""XLIFF 1.2 and 2."""

from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.corpus.formats.markup import Element, elements, name_of, plain_text
from knnmt_exp.corpus.formats.text import Entry, Reading
from knnmt_exp.corpus.languages import pair_of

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
                texts = dict(zip((source, target), map(plain_text, sides), strict=True))
                yield pair_of(texts, reading.src, reading.tgt)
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
