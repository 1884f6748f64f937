"""The entries of a PO or MO catalog."""

import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from translate.storage.base import ParseError
from translate.storage.mo import mofile, mounit
from translate.storage.pypo import pofile

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import LabelledPair, catalog_language, languages_in
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.plurals import is_singular, slots_of, usual_rule
from knnmt_exp.formats.text import Reading, read_bytes, read_text
from knnmt_exp.language.codes import same_language
from knnmt_exp.placeholders.dialects import arguments_of

_CHARSET = r'(?m)^(msgid ""\s*+msgstr\s*+(?:"[^\n]*+\s*+)*?"[^\n]*?charset=) *([\w-]+)'
log = logging.getLogger(__name__)


def read_po(path: Path, encoding: str) -> Any:
    """Return the parsed catalog, which from now on is in UTF-8."""
    text = read_text(path, encoding, re.compile(_CHARSET.encode()))
    text = re.sub(_CHARSET, r"\1UTF-8", text, count=1)
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    try:
        return pofile.parsestring(text.encode())
    except (ValueError, ParseError) as error:
        raise UserError(f"{path} is not a PO file: {error}. Check it with msgfmt.") from None


def language_of(catalog: Any) -> str | None:
    """Return the code of the language in the catalog's header, which some name in words."""
    written: str = catalog.parseheader().get("Language", "").strip()
    named = languages_in(written) if re.match(r"[^\W\d_]{4}", written) else []
    return next(iter(named), written) or None


def forms_of(text: Any) -> list[str]:
    """Return a message's singular, then its plurals."""
    return [str(form) for form in getattr(text, "strings", [text or ""])]


def sources_of(unit: Any, slots: list[set[int]]) -> list[str]:
    """Return the text that each of the entry's translations translates."""
    singular, *plural = forms_of(unit.source)
    if not plural:
        return [singular]
    shows_number = all(
        arguments_of(singular, dialect) == arguments_of(plural[0], dialect)
        for dialect in ("c", "python-brace")
    )
    return [singular if is_singular(numbers, shows_number) else plural[0] for numbers in slots]


def has_rare_escape(unit: Any) -> bool:
    """Return whether it has an escape such as \\a or \\033, which the parser reads as letters."""
    raw = "" if isinstance(unit, mounit) else re.sub(r"(?m)^#.*", "", str(unit))
    return "\\" in re.sub(r'\\[ntr"\\]', "", raw)


def po_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of a PO file, and the reason for each entry that is left out."""
    return _entries(read_po(path, reading.encoding), path, reading)


def mo_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of a compiled catalog."""
    try:
        content = read_bytes(path)
        # A later revision only adds tables, for the few strings that differ between systems.
        catalog = mofile.parsestring(content[:4] + bytes(4) + content[8:])
    except (ValueError, LookupError, ParseError, struct.error) as error:
        raise UserError(f"{path} is not a MO file: {error}. Use its PO file.") from None
    return _entries(catalog, path, reading)


def _entries(catalog: Any, path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield a catalog's pairs. It is read backwards if its translations are in `reading.src`."""
    stated = catalog_language(language_of(catalog), path, reading)
    language = stated or reading.tgt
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
    slots = slots_in(catalog) or slots_of(usual_rule(language))
    for unit in catalog.units:
        if unit.isheader():
            continue
        if unit.isobsolete() or unit.isfuzzy():
            yield "obsolete" if unit.isobsolete() else "fuzzy"
        elif has_rare_escape(unit):
            yield "rare_escape"
        elif len(forms_of(unit.source)) > 1 and not slots:
            yield "no_plural_rule"
        else:
            has_slots = len(forms_of(unit.source)) > 1 and not backwards
            sides = zip(sources_of(unit, slots), forms_of(unit.target), strict=False)
            for slot, texts in enumerate(sides):
                source, target = texts[::-1] if backwards else texts
                pair = Pair(source, target, unit.getcontext(), slot if has_slots else None)
                yield LabelledPair.of(pair, None if backwards else stated)


def slots_in(catalog: Any) -> list[set[int]]:
    """Return the numbers in each plural slot, by the catalog's own rule."""
    return slots_of(catalog.parseheader().get("Plural-Forms", ""))
