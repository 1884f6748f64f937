"""Filling the untranslated entries of a PO file or template, each marked fuzzy."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from translate.lang.data import get_language

from knnmt_exp.corpus.formats.gettext import forms, language_of, read_po
from knnmt_exp.corpus.formats.text import Reading
from knnmt_exp.corpus.languages import same_language
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.engine import Outcome
from knnmt_exp.localisation.placeholders import PLACEHOLDER


class PoDocument:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._catalog = catalog = read_po(path, reading.encoding)
        language = language_of(catalog)
        if language and not same_language(reading.tgt, language):
            raise UserError(f"{path} is a catalog for {language}, and data.tgt is {reading.tgt}.")
        if not language:
            catalog.settargetlanguage(reading.tgt)
        self._units = [unit for unit in catalog.unit_iter() if not any(forms(unit.target))]
        if any(unit.hasplural() for unit in self._units) and not catalog.getheaderplural()[0]:
            _, *plural_rule = get_language(reading.tgt) or (None, 2, "(n != 1)")
            catalog.updateheaderplural(*plural_rule)
        self.sources = [form for unit in self._units for form in forms(unit.source)]
        self.places = [f"msgid {source[:60]!r}" for source in self.sources]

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
    """In a format string, even a stray % or brace is a directive."""
    if "-format" in "".join(unit.typecomments):
        ours, theirs = (PLACEHOLDER.sub("", text) for text in (source, outcome.text))
        if any(ours.count(sign) != theirs.count(sign) for sign in "%{}"):
            return Outcome(source, "untranslated", "a placeholder did not survive")
    return outcome
