"""Filling a PO file or template."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import (
    AUTHOR,
    OUTPUT_ENCODING,
    Document,
    Filling,
    quotes_former,
    with_former,
)
from knnmt_exp.formats.pair import Outcome, Segment
from knnmt_exp.formats.plurals import usual_rule
from knnmt_exp.formats.po.catalog import (
    forms_of,
    has_rare_escape,
    language_of,
    read_po,
    slots_in,
    sources_of,
)
from knnmt_exp.formats.text import Reading, read_bytes
from knnmt_exp.language.codes import same_language
from knnmt_exp.language.plurals import typical_count
from knnmt_exp.placeholders.dialects import JAVA, arguments_of

FEW = 5  # msgfmt lets a plural slot with fewer numbers than this leave arguments out


class PoDocument(Document):
    """A catalog to fill. Each filled entry is marked fuzzy, unless it is an accepted match."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._catalog = catalog = _for_target(path, reading)
        if filling.earlier:
            earlier = _for_target(filling.earlier, reading._replace(encoding=OUTPUT_ENCODING))
            self._catalog = catalog = _merged(catalog, earlier)
        units = [unit for unit in catalog.unit_iter() if not unit.isobsolete()]
        header = {"Content_Type": "text/plain; charset=UTF-8"}
        if not catalog.parseheader().get("Language", "").strip():
            header["Language"] = reading.tgt
        has_plurals = any(unit.hasplural() for unit in units)
        if (has_plurals or "Plural-Forms" in catalog.parseheader()) and not slots_in(catalog):
            language = language_of(catalog) or reading.tgt
            if rule := usual_rule(language):
                header["Plural_Forms"] = rule
            elif has_plurals:
                raise UserError(
                    f"{path} has plural entries, and no plural rule is known for {language}. Add "
                    'one to its header, as in "Plural-Forms: nplurals=2; plural=(n != 1);\\n".'
                )
        catalog.updateheader(add=True, **header)
        self._accepts_matches = filling.accept_matches
        self._line_end = b"\r\n" if b"\r\n" in read_bytes(filling.earlier or path) else b"\n"
        self._slots = slots_in(catalog)
        self._open: list[tuple[Any, int]] = []  # each segment's entry and slot
        for unit in units:
            self._consider(unit, filling.redraft)

    def _consider(self, unit: Any, redraft: bool) -> None:
        sources, before = sources_of(unit, self._slots), len(self._open)
        targets = [] if redraft and unit.isfuzzy() else forms_of(unit.target)
        for slot, source in enumerate(sources):
            if not any(targets[slot : slot + 1]):
                self._open.append((unit, slot))
                segment = Segment(source, unit.getcontext(), dialect=_dialect(unit))
                if unit.hasplural():
                    count = typical_count(self._slots[slot])
                    segment = segment._replace(plural=slot, sample_count=count)
                self._ask(segment, f"msgid {source[:60]!r}")
        if len(self._open) == before:
            self.passed_over["fuzzy" if unit.isfuzzy() else "translated"] += 1

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = [self._checked(number, outcome) for number, outcome in enumerate(outcomes)]
        for _, group in groupby(range(len(taken)), lambda number: id(self._open[number][0])):
            numbers = list(group)
            failed = [taken[n].problem for n in numbers if taken[n].origin == "untranslated"]
            if failed:  # msgfmt wants all of an entry's forms, or none
                taken[numbers[0] : numbers[-1] + 1] = (self._refused(n, failed[0]) for n in numbers)
            else:
                forms = {self._open[n][1]: (taken[n].text, notes[n]) for n in numbers}
                unit = self._open[numbers[0]][0]
                keeps_fuzzy_form = unit.isfuzzy() and any(
                    text for slot, text in enumerate(forms_of(unit.target)) if slot not in forms
                )
                matches = all(taken[n].is_context_match(self.segments[n]) for n in numbers)
                _fill(unit, forms)
                unit.markfuzzy(keeps_fuzzy_form or not (self._accepts_matches and matches))
        return bytes(self._catalog).replace(b"\n", self._line_end), taken

    def _checked(self, number: int, outcome: Outcome) -> Outcome:
        """Return the outcome, or a refusal if msgfmt would reject it."""
        unit, slot = self._open[number]
        if has_rare_escape(unit):
            return self._refused(number, "it has an escape such as \\a or \\033")
        if outcome.origin == "untranslated":
            return outcome
        for dialect in _format_flags(unit):
            expected = arguments_of(forms_of(unit.source)[-1], dialect)
            written = arguments_of(outcome.text, dialect)
            may_omit = unit.hasplural() and len(self._slots[slot]) < FEW
            as_source = written == arguments_of(self.segments[number].text, dialect)
            if not (written == expected or as_source or (may_omit and written < expected)):
                return self._refused(number, "a placeholder did not survive")
        return outcome


def _format_flags(unit: Any) -> list[str]:
    """Return the dialects that the entry's flags name, such as `c` for `c-format`."""
    flags = "".join(unit.typecomments)
    return re.findall(r"[ ,](?!no-|impossible-)(?:possible-)?+([\w+-]+)-format", flags)


def _dialect(unit: Any) -> str:
    """Return the entry's dialect. Of several, Java's counts, since it changes what a quote is."""
    flags = _format_flags(unit)
    return JAVA if JAVA in flags else next(iter(flags), "")


def _for_target(path: Path, reading: Reading) -> Any:
    """Return the parsed catalog. Raises UserError if it is for another language."""
    catalog = read_po(path, reading.encoding)
    if (language := language_of(catalog)) and not same_language(reading.tgt, language):
        raise UserError(f"{path} is a catalog for {language}, and data.tgt is {reading.tgt}.")
    for unit in catalog.units:
        if unit.hasplural() and not isinstance(unit.msgstr, dict):  # a msgstr with no slot
            unit.target = forms_of(unit.target)
    return catalog


def _fill(unit: Any, forms: dict[int, tuple[str, str]]) -> None:
    """Write a translation and its note into each of these slots."""
    targets = dict(enumerate(forms_of(unit.target)))
    # Of our earlier notes, only one that keeps someone's wording stays.
    unit.othercomments = [
        line
        for line in unit.othercomments
        if not line.startswith(f"# {AUTHOR}:") or quotes_former(line)
    ]
    for slot, (text, note) in forms.items():
        former, targets[slot] = targets.get(slot, ""), text
        if note := with_former(note, "" if former == text else former):
            unit.addnote(f"{AUTHOR}: [{slot}] {note}" if unit.hasplural() else f"{AUTHOR}: {note}")
    # A template may have more empty slots than the language has forms.
    unit.target = [text for slot, text in sorted(targets.items()) if text or slot in forms]
    unit.prev_msgctxt, unit.prev_msgid, unit.prev_msgid_plural = [], [], []


def _merged(template: Any, earlier: Any) -> Any:
    """Return the template's entries with the earlier translations, then the other earlier ones."""
    header = earlier.header() or template.header()
    left = {
        (unit.getcontext(), str(unit.source)): unit
        for unit in sorted(earlier.units, key=lambda unit: not unit.isobsolete())
        if not unit.isheader()
    }
    units = []
    for unit in template.units:
        key = unit.getcontext(), str(unit.source)
        if not (unit.isheader() or (unit.isobsolete() and key in left)):
            units.append(_with_work_of(left.pop(key), unit) if key in left else unit)
    rest = [unit for unit in left.values() if any(forms_of(unit.target)) or unit.othercomments]
    earlier.units = [*([header] if header else []), *units, *rest]
    return earlier


def _with_work_of(old: Any, new: Any) -> Any:
    """Return the template's entry with the translation and comments of the earlier one."""
    new.othercomments = list(dict.fromkeys([*old.othercomments, *new.othercomments]))
    if not any(forms_of(old.target)):
        return new
    if isinstance(old.msgstr, dict) == new.hasplural():
        new.msgstr = old.msgstr  # as it was written, with any rare escape
        new._invalidate_target_cache()
    else:
        new.target = forms_of(old.target)[:1]
        if lost := " / ".join(forms_of(old.target)[1:]):
            new.addnote(f"{AUTHOR}: {with_former('', lost)}")
    new.prev_msgctxt, new.prev_msgid = old.prev_msgctxt, old.prev_msgid
    new.prev_msgid_plural = old.prev_msgid_plural
    new.markfuzzy(old.isfuzzy() or forms_of(old.source) != forms_of(new.source))
    return new
