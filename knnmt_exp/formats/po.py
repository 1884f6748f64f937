"""Gettext catalogs, PO and MO."""

import logging
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from translate.lang.data import languages
from translate.storage.base import ParseError
from translate.storage.mo import mofile, mounit
from translate.storage.pypo import pofile

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import closest_code, same_language
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.text import Reading, read_bytes, read_text

_CHARSET = r'(?m)^("Content-Type:[^\n]*?charset=) *([\w-]+)'  # at a line's start, as in a header
_DIRECTIVE = re.compile(
    r"%(?:[1-9](?![\d$.a-z])|(?:\([^()]*\))?[-+ #\d$*.]*+[a-zA-Z%]?)|\{[^{}]*\}|[{}]"
)
log = logging.getLogger(__name__)


def read_po(path: Path, encoding: str) -> Any:
    """The catalog, from now on in UTF-8."""
    text = read_text(path, encoding, re.compile(_CHARSET.encode()))
    text = re.sub(_CHARSET, r"\1UTF-8", text, count=1)
    if text.count("\r\n") != text.count("\n"):  # the parser takes one kind of line end a file
        text = text.replace("\r\n", "\n")
    try:
        return pofile.parsestring(text.encode())
    except (ValueError, ParseError) as error:
        raise UserError(f"{path} is not a PO file: {error}. Check it with msgfmt.") from None


def language_of(catalog: Any) -> str | None:
    language: str = catalog.parseheader().get("Language", "").strip()
    return language or None


def forms(text: Any) -> list[str]:
    """A message's singular, then its plurals."""
    return [str(form) for form in getattr(text, "strings", [text or ""])]


def has_rare_escape(unit: Any) -> bool:
    """The parser turns \\a or \\033 into letters and digits."""
    raw = "" if isinstance(unit, mounit) else re.sub(r"(?m)^#.*", "", str(unit))
    return "\\" in re.sub(r'\\[ntr"\\]', "", raw)


def po_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    return _entries(read_po(path, reading.encoding), path, reading)


def mo_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    try:
        catalog = mofile.parsestring(read_bytes(path))
    except (ValueError, LookupError, ParseError, struct.error) as error:
        raise UserError(f"{path} is not a MO file: {error}. Use its PO file.") from None
    return _entries(catalog, path, reading)


def _entries(catalog: Any, path: Path, reading: Reading) -> Iterator[Entry]:
    """A catalog names only the language of its translations, which may be our source."""
    language = language_of(catalog) or reading.tgt
    backwards = not same_language(reading.tgt, language)
    if backwards and not same_language(reading.src, language):
        raise UserError(
            f"{path} is a catalog for {language}, not for {reading.tgt}. Check data.tgt."
        )
    if backwards:
        log.warning("%s is a catalog for %s, so its msgids serve as the targets.", path, language)
    for unit in catalog.units:
        if unit.isheader():
            continue
        if unit.isobsolete() or unit.isfuzzy():
            yield "obsolete" if unit.isobsolete() else "fuzzy"
            continue
        if has_rare_escape(unit):
            yield "rare_escape"
            continue
        messages, translations = forms(unit.source), forms(unit.target)
        for slot, sides in enumerate(zip(messages, translations, strict=False)):
            source, target = sides[::-1] if backwards else sides
            yield Pair(source, target, unit.getcontext(), slot if len(messages) > 1 else None)


class PoDocument:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._catalog = catalog = read_po(path, reading.encoding)
        language = language_of(catalog)
        if language and not same_language(reading.tgt, language):
            raise UserError(f"{path} is a catalog for {language}, and data.tgt is {reading.tgt}.")
        catalog.updateheader(
            add=True, Language=language or reading.tgt, Content_Type="text/plain; charset=UTF-8"
        )
        self._units = [unit for unit in catalog.unit_iter() if not any(forms(unit.target))]
        needs_rule = "Plural-Forms" in catalog.parseheader() or any(
            unit.hasplural() for unit in self._units
        )
        if needs_rule and not re.fullmatch("[1-9]", (catalog.getheaderplural()[0] or "").strip()):
            code = closest_code(language or reading.tgt, languages)
            catalog.updateheaderplural(*languages[code or "en"][1:])
        self.segments = [
            Segment(form, unit.getcontext()) for unit in self._units for form in forms(unit.source)
        ]
        self.places = [f"msgid {segment.text[:60]!r}" for segment in self.segments]

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        remaining, taken = iter(outcomes), []
        for unit in self._units:
            sources = forms(unit.source)
            found = list(map(_checked, [unit] * 2, sources, islice(remaining, len(sources))))
            if problem := next((each.problem for each in found if each.problem), None):
                found = [Outcome(source, "untranslated", problem) for source in sources]
            else:
                unit.target = self._plurals(found) if unit.hasplural() else found[0].text
                unit.markfuzzy()
            taken += found
        return bytes(self._catalog), taken

    def _plurals(self, found: Sequence[Outcome]) -> list[str]:
        (singular, plural), count = found, int(self._catalog.getheaderplural()[0])
        return [singular.text] + [plural.text] * (count - 1) if count > 1 else [plural.text]


def _checked(unit: Any, source: str, outcome: Outcome) -> Outcome:
    if has_rare_escape(unit):
        return Outcome(source, "untranslated", "it has an escape such as \\a or \\033")
    if "-format" in "".join(unit.typecomments):  # then even a stray % or brace is a directive
        ours, theirs = (sorted(_DIRECTIVE.findall(text)) for text in (source, outcome.text))
        if ours != theirs:
            return Outcome(source, "untranslated", "a placeholder did not survive")
    return outcome
