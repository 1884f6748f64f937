"""Filling the untranslated segments of an XLIFF file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import (
    AUTHOR,
    OUTPUT_ENCODING,
    Document,
    Filling,
    quotes_former,
    with_former,
)
from knnmt_exp.formats.languages import require_direction
from knnmt_exp.formats.markup import (
    XML,
    Element,
    is_deletion,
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
from knnmt_exp.placeholders.dialects import JAVA

_WRAP = re.compile(r"(?<![ \t])[ \t]*+\n[ \t\n]*+")
_JAVA_BUNDLE = re.compile(r"java(?!script)|properties", re.I)  # in a datatype
_JAVA_ARGUMENT = re.compile(r"\{\d++\s*+[,}]")


class XliffDocument(Document):
    """An XLIFF file to fill. Each filled segment needs review, unless it is an accepted match."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._original, self._language = read_xml(path, reading.encoding), reading.tgt
        self._root = _root(self._original, path, reading)
        if earlier := filling.earlier:
            _adopt(self._root, _root(read_xml(earlier, OUTPUT_ENCODING), earlier, reading))
        self._accepts_matches = filling.accept_matches
        self._open: list[Sides] = []
        self._unconfirmed = Counter[Element]()  # how many such segments each unit has
        for unit in _units(self._root):
            segments = segments_of(unit)
            for number, sides in enumerate(segments, 1):
                status = sides.status
                self._unconfirmed[unit] += status in ("untranslated", "fuzzy")
                if status == "not_for_translation" or sides.is_locked:
                    self.passed_over["locked"] += 1
                elif status == "untranslated" or (status == "fuzzy" and filling.redraft):
                    self._open.append(sides)
                    place = f"unit {unit.get('id') or f'at line {unit.sourceline}'}"
                    self._ask(
                        _segment(sides), f"{place}, segment {number}" if segments[1:] else place
                    )
                else:
                    self.passed_over[status] += 1

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        formers = [plain_text(s.target) if s.status == "fuzzy" else "" for s in self._open]
        unconfirmed = self._unconfirmed.copy()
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
            # A reviewer's tracked deletions stay, so that they can still be rejected.
            deletions = [child for child in target if is_deletion(child) and name_of(child) != "sm"]
            for deletion in deletions:
                deletion.tail = None
            target.text, target[:] = written.text, [*written, *deletions]
            is_accepted = self._accepts_matches and outcome.is_context_match(self.segments[number])
            unconfirmed[sides.unit] -= is_accepted
            _mark_segment(sides, outcome, is_accepted)
            _mark_unit(sides.unit, outcome, is_accepted=not unconfirmed[sides.unit])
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
    """Return what is to be translated. Its lines are joined unless its spaces are preserved."""
    text = tagged_text(sides.source)
    if inherited(sides.source, f"{XML}space") != "preserve":
        text = _WRAP.sub(" ", text)
        text = text.strip(" ") if text != tagged_text(sides.source) else text
    width = inherited(sides.unit, "maxwidth") or ""
    limited = width.isdecimal() and inherited(sides.unit, "size-unit") == "char"
    in_bundle = _JAVA_BUNDLE.search(inherited(sides.unit, "datatype") or "")
    is_format = in_bundle and _JAVA_ARGUMENT.search("".join(sides.source.itertext()))
    return Segment(
        text,
        sides.context,
        max_length=int(width) if limited else None,
        dialect=JAVA if is_format else "",
    )


def _target(sides: Sides) -> Element:
    """Return the segment's target, which is made if it is missing."""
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


def _mark_segment(sides: Sides, outcome: Outcome, is_accepted: bool) -> None:
    """Set the state of a filled segment, where version 2 or Trados keeps one."""
    if name_of(sides.unit) == "unit":
        if is_accepted:
            sides.holder.set("state", "translated")
            sides.holder.attrib.pop("subState", "")
        else:  # version 2 has no state for review
            sides.holder.attrib.update({"state": "initial", "subState": f"{AUTHOR}:needs-review"})
    elif sides.trados is not None:
        sides.trados.attrib.pop("percent", "")
        sides.trados.set("conf", "Translated" if is_accepted else "Draft")
        from_memory = outcome.origin == "memory"
        sides.trados.attrib.update(
            {"origin": "tm", "percent": "100"} if from_memory else {"origin": "mt"}
        )


def _mark_unit(unit: Element, outcome: Outcome, is_accepted: bool) -> None:
    """Set the state that all segments of a unit share in version 1.2 and in memoQ."""
    if name_of(unit) == "unit":
        return
    if is_accepted:
        state, qualifier, memoq = "translated", "exact-match", "ManuallyConfirmed"
    elif outcome.origin == "memory":
        state, qualifier, memoq = "needs-review-translation", "leveraged-tm", "PreTranslated"
    else:
        state, qualifier, memoq = "needs-review-translation", "mt-suggestion", "PartiallyEdited"
    unit.findall("{*}target")[0].attrib.update({"state": state, "state-qualifier": qualifier})
    unit.attrib.pop("approved", "")
    if unit.get(f"{MEMOQ}status"):
        unit.set(f"{MEMOQ}status", memoq)


def _note(unit: Element, text: str) -> None:
    """Add a note of the product's own to the unit."""
    note = sibling_named(unit, "note")
    note.text = text
    note.set("category" if name_of(unit) == "unit" else "from", AUTHOR)
    _insert_note(unit, note)


def _insert_note(unit: Element, note: Element) -> None:
    """Put a note into the unit, in the one place that its version's schema allows."""
    if name_of(unit) == "unit":
        if unit.find("{*}notes") is None:
            first = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            first.addprevious(sibling_named(unit, "notes"))
        unit.findall("{*}notes")[0].append(note)
    else:
        sides = unit.iterchildren("{*}source", "{*}seg-source", "{*}target", "{*}note")
        *_, last = sides
        last.addnext(note)
        note.tail, last.tail = last.tail, unit.text if (unit.text or "").isspace() else None


def _notes(unit: Element) -> list[Element]:
    return [*unit.iterfind("{*}note"), *unit.iterfind("{*}notes/{*}note")]


def _remarks(unit: Element) -> list[Element]:
    """Return the notes that may be a translator's, or that keep a replaced wording."""
    return [
        note
        for note in _notes(unit)
        if (note.get("from") or note.get("category")) not in (AUTHOR, "developer")
        or quotes_former(note.text or "")
    ]


def _copy_remarks(old: Element, new: Element) -> None:
    present = {note.text for note in _notes(new)}
    for note in _remarks(old) if segments_of(new) else ():
        if note.text not in present:
            _insert_note(new, deepcopy(note))


def _is_locked(unit: Element) -> bool:
    return inherited(unit, "translate") == "no" or any(s.is_locked for s in segments_of(unit))


def _copy_locks(old: Element, new: Element) -> None:
    """Lock in `new` what is locked in `old`, which has the same segments."""
    if inherited(old, "translate") == "no" and inherited(new, "translate") != "no":
        new.set("translate", "no")
    if (lock := old.get(f"{MEMOQ}locked", "false")) != "false":
        new.set(f"{MEMOQ}locked", lock)
    if new.find("{*}seg-defs") is None:
        new.extend(map(deepcopy, old.iterfind("{*}seg-defs")))
    for before, now in zip(segments_of(old), segments_of(new), strict=True):
        is_locked = before.trados is not None and before.trados.get("locked") == "true"
        if is_locked and now.trados is not None:
            now.trados.set("locked", "true")


def _wording(unit: Element) -> tuple[str, ...]:
    return tuple(normalised(tagged_text(sides.source)) for sides in segments_of(unit))


def _work(unit: Element) -> str:
    """Return the text of the unit's translated segments."""
    done = (sides for sides in segments_of(unit) if sides.status != "untranslated")
    return " ".join(plain_text(sides.target) for sides in done).strip()


def _identity(unit: Element) -> tuple[str | None, ...]:
    file = next(unit.iterancestors("{*}file"), unit)
    return file.get("original") or file.get("id"), unit.get("id")


def _adopt(root: Element, earlier: Element) -> None:
    """Take over the translated units of an earlier output, and the others' notes and locks."""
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
    marked = (old for old in _units(earlier) if _work(old) or _remarks(old) or _is_locked(old))
    left = [(old, _identity(old)) for old in sorted(marked, key=lambda old: not _work(old))]
    for by_wording_alone in (False, True):
        unplaced = []
        for old, identity in left:
            heirs = waiting[_wording(old) if by_wording_alone else (identity, _wording(old))]
            while heirs and heirs[-1] in replaced:
                heirs.pop()
            if heirs:
                replaced[heirs.pop()] = old
            else:
                unplaced.append((old, identity))
        left = unplaced
    standing = {}  # the unit that has taken each new one's place
    for new, old in replaced.items():
        if not _work(old):
            _copy_remarks(old, new)
            _copy_locks(old, new)
            continue
        if inherited(old, "translate") == "no" and inherited(new, "translate") != "no":
            old.set("translate", "no")  # it leaves the group that may have said so
        old.attrib.update({"id": new.get("id", "")} if new.get("id") else {})
        old.tail, standing[new] = new.tail, old
        next(new.iterancestors()).replace(new, old)
    for old, identity in left:
        if (heir := by_identity.get(identity)) is not None:
            heir = standing.get(heir, heir)
            _copy_remarks(old, heir)
            if work := _work(old):
                _note(
                    heir, f"“{' '.join(_wording(old))}” had this id, and was translated “{work}”."
                )
        elif _work(old) or _remarks(old):
            last_parent.append(old)
