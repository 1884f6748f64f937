"""Gettext catalogs, PO and MO."""

import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from translate.storage.base import ParseError
from translate.storage.mo import mofile, mounit
from translate.storage.pypo import pofile

from knnmt_exp.corpus.formats.text import Entry, Reading, read_bytes, read_text
from knnmt_exp.corpus.languages import same_language
from knnmt_exp.errors import UserError

_CHARSET = r'(?m)^("Content-Type:[^\n]*?charset=) *([\w-]+)'  # at a line's start, as in a header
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
        for message, translation in zip(messages, translations, strict=False):
            yield (translation, message) if backwards else (message, translation)
