"""Filling the untranslated entries of a PO file or template, each marked fuzzy."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from translate.lang.data import languages

from knnmt_exp.corpus.formats.gettext import forms, has_rare_escape, language_of, read_po
from knnmt_exp.corpus.formats.text import Reading
from knnmt_exp.corpus.languages import closest_code, same_language
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.engine import Outcome

_DIRECTIVE = re.compile(
    r"%(?:[1-9](?![\d$.a-z])|(?:\([^()]*\))?[-+ #\d$*.]*+[a-zA-Z%]?)|\{[^{}]*\}|[{}]"
)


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
    if has_rare_escape(unit):
        return Outcome(source, "untranslated", "it has an escape such as \\a or \\033")
    if "-format" in "".join(unit.typecomments):  # then even a stray % or brace is a directive
        ours, theirs = (sorted(_DIRECTIVE.findall(text)) for text in (source, outcome.text))
        if ours != theirs:
            return Outcome(source, "untranslated", "a placeholder did not survive")
    return outcome
