"""Filling the untranslated units of an XLIFF file, each marked for review."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from lxml import etree

from knnmt_exp.corpus.formats.markup import Element, elements, name_of, text_slots
from knnmt_exp.corpus.formats.text import Reading
from knnmt_exp.corpus.formats.xliff import (
    UNITS,
    is_translatable,
    is_untranslated,
    languages_of,
    segments,
)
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
        self.sources = [
            INLINE_TAG.join(getattr(*slot) or "" for slot in text_slots(source))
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
                taken[number] = Outcome(self.sources[number], "untranslated", problem)
        tree = self._root.getroottree()
        return etree.tostring(tree, encoding="UTF-8", xml_declaration=True) + b"\n", taken

    def _fill(self, unit: Element, source: Element, old: Element | None, outcome: Outcome) -> None:
        target = deepcopy(source)
        if name_of(source) != "mrk":
            target.tag = etree.QName(etree.QName(unit).namespace, "target").text
        target.attrib.clear()
        for slot, text in zip(text_slots(target), outcome.text.split(INLINE_TAG), strict=True):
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
