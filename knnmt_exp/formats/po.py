"""Gettext catalogs, PO and MO."""

import logging
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import Any

from translate.storage.base import ParseError
from translate.storage.mo import mofile, mounit
from translate.storage.pypo import pofile

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import AUTHOR, Document, Filling, with_former
from knnmt_exp.formats.languages import languages_in, same_language
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.plurals import is_singular, slots_of, usual_rule
from knnmt_exp.formats.text import Reading, read_bytes, read_text

_CHARSET = r'(?m)^(msgid ""\s*+msgstr\s*+(?:"[^\n]*+\s*+)*?"[^\n]*?charset=) *([\w-]+)'
_PERCENT = re.compile(
    r"%(?P<which>\([^()]*+\)|\d++\$)?[-+ #0']*+(?P<width>[\d*$]*+(?:\.[\d*$]*+)?)"
    r"(?P<type>[hlLjzt]{0,2}[a-zA-Z%@]|<PRI\w++>)?"
)
_BRACES = re.compile(r"\{[^{}]*+\}|[{}]")
FEW = 5  # msgfmt lets a plural slot with fewer numbers than this leave arguments out
log = logging.getLogger(__name__)


def _read_po(path: Path, encoding: str) -> Any:
    """The catalog, from now on in UTF-8."""
    text = read_text(path, encoding, re.compile(_CHARSET.encode()))
    text = re.sub(_CHARSET, r"\1UTF-8", text, count=1)
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    try:
        return pofile.parsestring(text.encode())
    except (ValueError, ParseError) as error:
        raise UserError(f"{path} is not a PO file: {error}. Check it with msgfmt.") from None


def _language(catalog: Any) -> str | None:
    """Some headers name it in words."""
    written: str = catalog.parseheader().get("Language", "").strip()
    named = languages_in(written) if re.match(r"[^\W\d_]{4}", written) else []
    return next(iter(named), written) or None


def _forms(text: Any) -> list[str]:
    """A message's singular, then its plurals."""
    return [str(form) for form in getattr(text, "strings", [text or ""])]


def _sources(unit: Any, slots: list[set[int]]) -> list[str]:
    """What each of the entry's translations translates."""
    singular, *plural = _forms(unit.source)
    if not plural:
        return [singular]
    shows_number = _arguments(singular, "c") == _arguments(plural[0], "c")
    shows_number &= _BRACES.findall(singular) == _BRACES.findall(plural[0])
    return [singular if is_singular(numbers, shows_number) else plural[0] for numbers in slots]


def _arguments(text: str, kind: str) -> set[tuple[str, str]]:
    """What a format string of this kind asks its caller for. A stray % or brace counts too."""
    if kind.endswith("brace") or kind in ("java", "csharp", "rust", "c++"):
        return {(field, "") for field in _BRACES.findall(text)}
    if kind.startswith(("qt", "kde")):
        return {(field, "") for field in re.findall(r"%L?(?:\d\d?|n)", text)}
    positions = count(1)
    return {
        (each["which"] or f"{next(positions)}$", "*" * each[0].count("*") + (each["type"] or ""))
        for each in _PERCENT.finditer(text)
        if each["type"] != "%"
    }


def _has_rare_escape(unit: Any) -> bool:
    """The parser turns \\a or \\033 into letters and digits."""
    raw = "" if isinstance(unit, mounit) else re.sub(r"(?m)^#.*", "", str(unit))
    return "\\" in re.sub(r'\\[ntr"\\]', "", raw)


def po_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    return _entries(_read_po(path, reading.encoding), path, reading)


def mo_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    try:
        catalog = mofile.parsestring(read_bytes(path))
    except (ValueError, LookupError, ParseError, struct.error) as error:
        raise UserError(f"{path} is not a MO file: {error}. Use its PO file.") from None
    return _entries(catalog, path, reading)


def _entries(catalog: Any, path: Path, reading: Reading) -> Iterator[Entry]:
    """A catalog names only the language of its translations, which may be our source."""
    language = _language(catalog) or _language_by_place(path, reading) or reading.tgt
    backwards = not same_language(reading.tgt, language)
    foreign = backwards and not same_language(reading.src, language)
    # In a tree of locales, the English catalog's msgids are English too.
    if reading.among_others and (foreign or (backwards and same_language("en", language))):
        yield from ("other_languages" for unit in catalog.units if not unit.isheader())
        return
    if foreign:
        raise UserError(
            f"{path} is a catalog for {language}, not for {reading.tgt}. Check data.tgt."
        )
    if backwards:
        log.warning("%s is a catalog for %s, so its msgids serve as the targets.", path, language)
    slots = _slots(catalog) or slots_of(usual_rule(language))
    for unit in catalog.units:
        if unit.isheader():
            continue
        if unit.isobsolete() or unit.isfuzzy():
            yield "obsolete" if unit.isobsolete() else "fuzzy"
        elif _has_rare_escape(unit):
            yield "rare_escape"
        else:
            has_slots = len(_forms(unit.source)) > 1 and not backwards
            sides = zip(_sources(unit, slots), _forms(unit.target), strict=False)
            for slot, pair in enumerate(sides):
                source, target = pair[::-1] if backwards else pair
                yield Pair(source, target, unit.getcontext(), slot if has_slots else None)


def _language_by_place(path: Path, reading: Reading) -> str | None:
    """As in fr/LC_MESSAGES/app.po or po/fr.po, which matters where there are many."""
    name = path.parent.parent.name if path.parent.name == "LC_MESSAGES" else path.stem
    is_locale = re.fullmatch(r"[a-z]{2}([_@-]\w+)*", name)
    return name if is_locale and reading.among_others else None


def _slots(catalog: Any) -> list[set[int]]:
    return slots_of(catalog.parseheader().get("Plural-Forms", ""))


class PoDocument(Document):
    """Each entry that is filled is marked fuzzy."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._catalog = catalog = _for_target(path, reading)
        if filling.earlier:
            self._catalog = catalog = _merged(catalog, _for_target(filling.earlier, reading))
        units = [unit for unit in catalog.unit_iter() if not unit.isobsolete()]
        header = {"Content_Type": "text/plain; charset=UTF-8"}
        if not catalog.parseheader().get("Language", "").strip():
            header["Language"] = reading.tgt
        needs_rule = "Plural-Forms" in catalog.parseheader() or any(u.hasplural() for u in units)
        if needs_rule and not _slots(catalog):
            header["Plural_Forms"] = usual_rule(_language(catalog) or reading.tgt)
        catalog.updateheader(add=True, **header)
        self._line_end = b"\r\n" if b"\r\n" in read_bytes(filling.earlier or path) else b"\n"
        self._slots = _slots(catalog)
        self._open: list[tuple[Any, int]] = []  # each segment's entry and slot
        for unit in units:
            self._consider(unit, filling.redraft)

    def _consider(self, unit: Any, redraft: bool) -> None:
        sources, before = _sources(unit, self._slots), len(self._open)
        targets = [] if redraft and unit.isfuzzy() else _forms(unit.target)
        for slot, source in enumerate(sources):
            if not any(targets[slot : slot + 1]):
                self._open.append((unit, slot))
                segment = Segment(source, unit.getcontext(), slot if unit.hasplural() else None)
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
                _fill(self._open[numbers[0]][0], forms)
        return bytes(self._catalog).replace(b"\n", self._line_end), taken

    def _checked(self, number: int, outcome: Outcome) -> Outcome:
        unit, slot = self._open[number]
        if _has_rare_escape(unit):
            return self._refused(number, "it has an escape such as \\a or \\033")
        if outcome.origin == "untranslated":
            return outcome
        for kind in re.findall(r"[ ,](?!no-)([\w+-]+)-format", "".join(unit.typecomments)):
            ours, theirs = _arguments(_forms(unit.source)[-1], kind), _arguments(outcome.text, kind)
            may_omit = unit.hasplural() and len(self._slots[slot]) < FEW
            as_source = theirs == _arguments(self.segments[number].text, kind)
            if not (theirs == ours or as_source or (may_omit and theirs < ours)):
                return self._refused(number, "a placeholder did not survive")
        return outcome


def _for_target(path: Path, reading: Reading) -> Any:
    catalog = _read_po(path, reading.encoding)
    if (language := _language(catalog)) and not same_language(reading.tgt, language):
        raise UserError(f"{path} is a catalog for {language}, and data.tgt is {reading.tgt}.")
    for unit in catalog.units:
        if unit.hasplural() and not isinstance(unit.msgstr, dict):  # a msgstr with no slot
            unit.target = _forms(unit.target)
    return catalog


def _fill(unit: Any, forms: dict[int, tuple[str, str]]) -> None:
    targets = dict(enumerate(_forms(unit.target)))
    ours = [line for line in unit.othercomments if line.startswith(f"# {AUTHOR}:")]
    # Of our earlier notes, only one that keeps someone's wording stays.
    unit.othercomments = [c for c in unit.othercomments if c not in ours or "It replaces" in c]
    for slot, (text, note) in forms.items():
        former, targets[slot] = targets.get(slot, ""), text
        if note := with_former(note, "" if former == text else former):
            unit.addnote(f"{AUTHOR}: {f'[{slot}] ' * unit.hasplural()}{note}")
    # A template may have more empty slots than the language has forms.
    unit.target = [text for slot, text in sorted(targets.items()) if text or slot in forms]
    unit.prev_msgctxt, unit.prev_msgid, unit.prev_msgid_plural = [], [], []
    unit.markfuzzy()


def _merged(template: Any, earlier: Any) -> Any:
    """The template's entries with the earlier translations, then the other earlier entries."""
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
    rest = [unit for unit in left.values() if any(_forms(unit.target)) or unit.othercomments]
    earlier.units = [*([header] if header else []), *units, *rest]
    return earlier


def _with_work_of(old: Any, new: Any) -> Any:
    new.othercomments = list(dict.fromkeys([*old.othercomments, *new.othercomments]))
    if not any(_forms(old.target)):
        return new
    if isinstance(old.msgstr, dict) == new.hasplural():
        new.msgstr = old.msgstr  # as it was written, with any rare escape
        new._invalidate_target_cache()
    else:
        new.target = _forms(old.target)[:1]
        if lost := " / ".join(_forms(old.target)[1:]):
            new.addnote(f"{AUTHOR}: {with_former('', lost)}")
    new.prev_msgctxt, new.prev_msgid = old.prev_msgctxt, old.prev_msgid
    new.prev_msgid_plural = old.prev_msgid_plural
    new.markfuzzy(old.isfuzzy() or _forms(old.source) != _forms(new.source))
    return new
