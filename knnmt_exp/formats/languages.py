"""Matching the many spellings of a language."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import langcodes

from knnmt_exp.formats.text import Reading

Side = TypeVar("Side")


def closest_code(language: str, codes: Collection[str | None]) -> str | None:
    """The code that means this language: `de` finds `DE`, `de-DE`, `de_DE` or `deu_Latn`."""
    return _closest_code(language, tuple(filter(None, codes)))


@lru_cache(maxsize=1_024)  # a memory asks the same for each of its pairs
def _closest_code(language: str, codes: tuple[str, ...]) -> str | None:
    if language in codes:
        return language
    tags = {_tag(code): code for code in codes}
    valid = [tag for tag in tags if langcodes.tag_is_valid(tag)]
    if not langcodes.tag_is_valid(_tag(language)):
        return None
    return tags.get(langcodes.closest_supported_match(_tag(language), valid, max_distance=9) or "")


def _tag(code: str) -> str:
    """Without mBART's `_XX`, or a locale's `.UTF-8` or `@euro`."""
    return re.sub(r"_XX$|[.@].*", "", code.strip())


def same_language(language: str, code: str | None) -> bool:
    return closest_code(language, [code]) is not None


def language_named(heading: str) -> str | None:
    """The tag behind a column heading such as `de-DE`, `German`, `Deutsch` or `Text (de)`."""
    for part in map(str.strip, re.split(r"[()]", heading)):
        if re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", part, re.I) and langcodes.tag_is_valid(part):
            return part
        if part.isalpha():
            with suppress(LookupError):
                return str(langcodes.find(part))
    return None


def sides_of(texts: Mapping[str, Side], reading: Reading) -> tuple[Side, Side] | str:
    """The source and the target among texts by language, or why they are not there."""
    source, target = closest_code(reading.src, texts), closest_code(reading.tgt, texts)
    if source and target and source != target:
        return texts[source], texts[target]
    return "untranslated" if source and len(texts) == 1 else "other_languages"
