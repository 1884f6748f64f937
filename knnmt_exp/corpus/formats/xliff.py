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
        texts = {
            source: plain_text(unit.find("{*}source")),
            target: plain_text(unit.find("{*}target")),
        }
        if not is_translatable(unit):
            yield "not_for_translation"
        elif is_untranslated(unit):
            yield "untranslated"
        elif _is_unconfirmed(unit):
            yield "fuzzy"
        else:
            yield pair_of(texts, reading.src, reading.tgt)
        unit.clear()


def _inherited(unit: Element, *names: str) -> str | None:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element, reading: Reading) -> tuple[str, str]:
    """The languages that the file names, or else the settings'."""
    source = _inherited(unit, "source-language", "srcLang") or reading.src
    return source, _inherited(unit, "target-language", "trgLang") or reading.tgt


def is_translatable(unit: Element) -> bool:
    return _inherited(unit, "translate") != "no"


def is_untranslated(unit: Element) -> bool:
    """Some tools fill a new target with a copy of the source."""
    source, target = (plain_text(unit.find(f"{{*}}{side}")) for side in ("source", "target"))
    is_new = _state(unit) in ("new", "needs-translation", "initial")
    return not target.strip() or (is_new and target == source)


def _is_unconfirmed(unit: Element) -> bool:
    state = _state(unit)
    return state in ("new", "initial") or state.startswith("needs-")


def _state(unit: Element) -> str:
    holder = unit if name_of(unit) == "segment" else unit.find("{*}target")
    return "" if holder is None else holder.get("state", "")
