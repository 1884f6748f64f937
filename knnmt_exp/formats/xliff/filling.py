"""Filling the untranslated segments of an XLIFF file, each marked for review."""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import AUTHOR, Document, Filling, with_former
from knnmt_exp.formats.languages import require_direction
from knnmt_exp.formats.markup import (
    XML,
    Element,
    name_of,
    plain_text,
    read_xml,
    root_of,
    serialised,
    sibling_named,
    tagged_text,
    write_tagged,
)
from knnmt_exp.formats.pair import Outcome, Segment, normalised
from knnmt_exp.formats.text import Reading
from knnmt_exp.formats.xliff.units import (
    MEMOQ,
    UNITS,
    Sides,
    inherited,
    languages_of,
    marks_in,
    segments_of,
)

_WRAP = re.compile(r"(?<![ \t])[ \t]*+\n[ \t\n]*+")


class XliffDocument(Document):
    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._original, self._language = read_xml(path, reading.encoding), reading.tgt
        self._root = _root(self._original, path, reading)
        if earlier := filling.earlier:
            _adopt(self._root, _root(read_xml(earlier, reading.encoding), earlier, reading))
        self._open: list[Sides] = []
        for unit in _units(self._root):
            segments = segments_of(unit)
            for number, sides in enumerate(segments, 1):
                status = sides.status
                if status == "not_for_translation" or sides.is_locked:
                    self.passed_over["locked"] += 1
                elif status == "untranslated" or (status == "fuzzy" and filling.redraft):
                    self._open.append(sides)
                    place = f"unit {unit.get('id') or f'at line {unit.sourceline}'}"
                    self._ask(_segment(sides), place + f", segment {number}" * (len(segments) > 1))
                else:
                    self.passed_over[status] += 1

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        formers = [plain_text(s.target) if s.status == "fuzzy" else "" for s in self._open]
        for number, (sides, outcome) in enumerate(zip(self._open, outcomes, strict=True)):
            if outcome.origin == "untranslated":
                continue
            written = sibling_named(sides.unit, "target")
            try:
                write_tagged(written, outcome.text, sides.source)
            except ValueError:
                problem = "XML cannot hold its translation's characters or order of tags"
                taken[number] = self._refused(number, problem)
                continue
            target = _target(sides)
            target.text, target[:] = written.text, list(written)
            _mark(sides, from_memory=outcome.origin == "memory")
            replaced = "" if formers[number] == plain_text(target) else formers[number]
            if note := with_former(notes[number], replaced):
                part = self.places[number].partition(", segment ")[2]
                _note(sides.unit, f"Segment {part}: {note}" if part else note)
            if name_of(sides.unit) == "unit":
                self._root.set("trgLang", self._root.get("trgLang", self._language))
        return serialised(self._root, self._original), taken


def _units(root: Element) -> list[Element]:
    return list(root.iter(*(f"{{*}}{name}" for name in UNITS)))


def _root(text: str, path: Path, reading: Reading) -> Element:
    root = root_of(text, path, "xliff", "an XLIFF file")
    for source, target in {languages_of(unit, reading) for unit in _units(root)}:
        require_direction(path, source, target, reading)
    return root


def _segment(sides: Sides) -> Segment:
    text = tagged_text(sides.source)
    if inherited(sides.source, f"{XML}space") != "preserve":
        text = _WRAP.sub(" ", text)
        text = text.strip(" ") if text != tagged_text(sides.source) else text
    width = inherited(sides.unit, "maxwidth") or ""
    limited = width.isdecimal() and inherited(sides.unit, "size-unit") == "char"
    return Segment(text, sides.context, max_length=int(width) if limited else None)


def _target(sides: Sides) -> Element:
    """The segment's target, made if it is missing."""
    holder = sides.holder
    whole, segmented = holder.find("{*}target"), holder.find("{*}seg-source")
    if whole is None:
        whole = sibling_named(holder, "target")
        before = holder.findall("{*}source")[0] if segmented is None else segmented
        before.addnext(whole)
        whole.tail, before.tail = (
            before.tail,
            holder.text if (holder.text or "").isspace() else None,
        )
    if segmented is None or name_of(sides.source) != "mrk":
        return whole
    begun = any(len(mark) or mark.text for mark in marks_in(whole).values())
    if not begun or sides.source.get("mid") not in marks_in(whole):
        # What lies between the segments comes from the source.
        frame = deepcopy(segmented)
        for mark in marks_in(frame).values():
            mark.text, mark[:] = None, []
        whole.text, whole[:] = frame.text, list(frame)
    return marks_in(whole)[sides.source.get("mid", "")]


def _mark(sides: Sides, from_memory: bool) -> None:
    unit = sides.unit
    if name_of(unit) == "unit":  # version 2 has no state for review
        sides.holder.attrib.update({"state": "initial", "subState": f"{AUTHOR}:needs-review"})
        return
    qualifier = "leveraged-tm" if from_memory else "mt-suggestion"
    marks = {"state": "needs-review-translation", "state-qualifier": qualifier}
    unit.findall("{*}target")[0].attrib.update(marks)
    unit.attrib.pop("approved", "")
    if unit.get(f"{MEMOQ}status"):
        unit.set(f"{MEMOQ}status", "PreTranslated" if from_memory else "PartiallyEdited")
    if sides.trados is not None:
        sides.trados.attrib.pop("percent", "")
        origin = {"origin": "tm", "percent": "100"} if from_memory else {"origin": "mt"}
        sides.trados.attrib.update({"conf": "Draft", **origin})


def _note(unit: Element, text: str) -> None:
    """Each version's schema has one place for it."""
    note = sibling_named(unit, "note")
    note.text = text
    if name_of(unit) == "unit":
        note.set("category", AUTHOR)
        if unit.find("{*}notes") is None:
            first = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            first.addprevious(sibling_named(unit, "notes"))
        unit.findall("{*}notes")[0].append(note)
    else:
        note.set("from", AUTHOR)
        sides = unit.iterchildren("{*}source", "{*}seg-source", "{*}target", "{*}note")
        *_, last = sides
        last.addnext(note)
        note.tail, last.tail = last.tail, unit.text if (unit.text or "").isspace() else None


def _wording(unit: Element) -> tuple[str, ...]:
    return tuple(normalised(tagged_text(sides.source)) for sides in segments_of(unit))


def _work(unit: Element) -> str:
    done = (each for each in segments_of(unit) if each.status != "untranslated")
    return " ".join(plain_text(each.target) for each in done).strip()


def _identity(unit: Element) -> tuple[str | None, ...]:
    file = next(unit.iterancestors("{*}file"), unit)
    return file.get("original") or file.get("id"), unit.get("id")


def _adopt(root: Element, earlier: Element) -> None:
    """Take over every unit of an earlier output that holds a translation."""
    units = _units(root)
    if not units or root.tag != earlier.tag:
        raise UserError("output= is an XLIFF file of another job. Name a new file.")
    waiting: dict[object, list[Element]] = defaultdict(list)
    for unit in reversed(units):
        waiting[_identity(unit), _wording(unit)].append(unit)
        if unit.find("{*}seg-source") is None:  # ids may shift, but a segment's mark must not
            waiting[_wording(unit)].append(unit)
    by_identity = {_identity(unit): unit for unit in units}
    last_parent, replaced = next(units[-1].iterancestors()), {}
    left = [(old, _identity(old)) for old in _units(earlier) if _work(old)]
    for by_wording_alone in (False, True):
        unplaced = []
        for old, identity in left:
            found = waiting[_wording(old) if by_wording_alone else (identity, _wording(old))]
            while found and found[-1] in replaced:
                found.pop()
            if found:
                replaced[found.pop()] = old
            else:
                unplaced.append((old, identity))
        left = unplaced
    for new, old in replaced.items():
        old.attrib.update({"id": new.get("id", "")} if new.get("id") else {})
        old.tail = new.tail
        next(new.iterancestors()).replace(new, old)
    for old, identity in left:
        if (heir := by_identity.get(identity)) is None:
            last_parent.append(old)
        else:
            said = f"“{' '.join(_wording(old))}” had this id, and was translated “{_work(old)}”."
            _note(replaced.get(heir, heir), said)
