"""Finding the two languages in a file: in its headings, its header or its units."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import langcodes

from knnmt_exp.errors import UserError
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import closest_code, is_code, same_language

Side = TypeVar("Side")
_WORDS = {"id", "mt", "no", "to", "or", "as", "is", "be", "my"}  # in a heading, hardly languages


@lru_cache(maxsize=1_024)
def languages_in(heading: str) -> list[str]:
    """Those that a heading names, as `de-DE`, `deu`, `Deutsch`, `German term` and `title_de` do."""
    words = re.findall(r"[^\W\d_]+", heading[:100])
    if is_code(heading):
        return [heading.strip()]
    if len(words) > 4 or len(heading) > 60 or re.search(r"[.!?]$", heading.strip()):
        return []
    if re.fullmatch("[a-z]{3}", heading.strip(), re.I) and langcodes.tag_is_valid(words[0]):
        return [code] if len(code := langcodes.standardize_tag(words[0])) == 2 else []
    # A code stands apart, or is in capitals: "de" in "texte de base" is none.
    parts = [*re.split(r"[()\[\]:./]", heading), *filter(str.isupper, heading.split())]
    ends = (end.strip() for part in parts for end in (part, *re.split("[-_]", part)))
    codes = [end for end in ends if is_code(end) and end.lower() not in _WORDS]
    return list(filter(None, map(_language_called, words))) or codes[:1]


def _language_called(word: str) -> str | None:
    """Only languages with a two-letter code: the others have names such as Even and Male."""
    with suppress(LookupError):
        language = langcodes.find(word)
        return str(language) if len(word) > 3 and len(language.language or "") == 2 else None
    return None


def require_direction(path: Path, source: str, target: str, reading: Reading) -> None:
    if not (same_language(reading.src, source) and same_language(reading.tgt, target)):
        raise UserError(
            f"{path} goes from {source} to {target}, and data.src and data.tgt are "
            f"{reading.src} and {reading.tgt}."
        )


def sides_of(texts: Mapping[str, Side], reading: Reading) -> tuple[Side, Side] | str:
    """The source and the target among texts by language, or why they are not there."""
    source, target = closest_code(reading.src, texts), closest_code(reading.tgt, texts)
    if source and target and source != target:
        return texts[source], texts[target]
    return "untranslated" if source and len(texts) == 1 else "other_languages"
