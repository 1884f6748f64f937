"""Filling the untranslated units of an XLIFF file, each marked for review."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from lxml import etree

from knnmt_exp.corpus.formats.markup import Element, elements, name_of, text_slots
from knnmt_exp.corpus.formats.text import Reading
from knnmt_exp.corpus.formats.xliff import UNITS, is_translatable, is_untranslated, languages_of
from knnmt_exp.corpus.languages import same_language
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.engine import Outcome
from knnmt_exp.localisation.placeholders import INLINE_TAG


class XliffDocument:
    """A target is a copy of its source with other text, so every inline tag stays as it is."""

    def __init__(self, path: Path, reading: Reading) -> None:
        found = list(elements(path, reading.encoding, "xliff", *UNITS))
        if not found or name_of(found[-1]) != "xliff":
            raise UserError(f"{path} has no xliff element, so it is not an XLIFF file.")
        *units, self._root = found
        self._units, self._language = list(filter(_is_open, units)), reading.tgt
        for source, target in {languages_of(unit, reading) for unit in self._units}:
            if not (same_language(reading.src, source) and same_language(reading.tgt, target)):
                raise UserError(
                    f"{path} goes from {source} to {target}, and data.src and data.tgt are "
                    f"{reading.src} and {reading.tgt}."
                )
        self.sources = [
            INLINE_TAG.join(getattr(*slot) or "" for slot in text_slots(_source(unit)))
            for unit in self._units
        ]
        self.places = [f"line {unit.sourceline}" for unit in self._units]

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        for number, (unit, outcome) in enumerate(zip(self._units, outcomes, strict=True)):
            try:
                if not outcome.problem:
                    self._fill(unit, outcome)
            except ValueError:
                problem = "its translation has a character that XML cannot hold"
                taken[number] = Outcome(self.sources[number], "untranslated", problem)
        tree = self._root.getroottree()
        return etree.tostring(tree, encoding="UTF-8", xml_declaration=True) + b"\n", taken

    def _fill(self, unit: Element, outcome: Outcome) -> None:
        source, old = _source(unit), unit.find("{*}target")
        target = deepcopy(source)
        target.tag = etree.QName(etree.QName(unit).namespace, "target").text
        target.attrib.clear()
        for slot, text in zip(text_slots(target), outcome.text.split(INLINE_TAG), strict=True):
            setattr(*slot, text)
        if old is None:
            source.addnext(target)
        else:
            target.attrib.update(old.items())
            target.tail = old.tail
            unit.replace(old, target)
        if name_of(unit) == "segment":  # version 2 has no state for review
            unit.attrib.update({"state": "initial", "subState": "knnmt:needs-review"})
            self._root.set("trgLang", self._root.get("trgLang", self._language))
        else:
            qualifier = "leveraged-tm" if outcome.origin == "memory" else "mt-suggestion"
            target.attrib.update(
                {"state": "needs-review-translation", "state-qualifier": qualifier}
            )
            unit.attrib.pop("approved", "")


def _source(unit: Element) -> Element:
    """The segmented source, where there is one, is what the target must mirror."""
    return [*unit.findall("{*}seg-source"), *unit.findall("{*}source")][0]


def _is_open(unit: Element) -> bool:
    return unit.find("{*}source") is not None and is_translatable(unit) and is_untranslated(unit)
