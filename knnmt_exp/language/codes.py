"""Matching the many spellings of a language's code."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import langcodes

# What gettext writes after an @. Any other modifier, such as `euro`, does not change the language.
_MODIFIERS = {
    "latin": "Latn",
    "latn": "Latn",
    "iqtelif": "Latn",
    "ijekavianlatin": "Latn",
    "cyrillic": "Cyrl",
    "devanagari": "Deva",
    "arabic": "Arab",
    "shaw": "Shaw",
}
_SAME_LANGUAGE = {"no": "nb"}
_SAME_SCRIPT = {"Hang": "Kore"}


class Tag(NamedTuple):
    """A parsed code. The script is always known, since CLDR gives each language a usual one."""

    language: str
    script: str
    region: str | None  # None unless the code names one
    usual_region: str | None


@lru_cache(maxsize=4_096)
def parse_code(code: str) -> Tag | None:
    """Return the parts of a BCP 47, POSIX, Android, mBART or NLLB code, or None if it is none."""
    written = _as_bcp47(code)
    if not langcodes.tag_is_valid(written):
        return None
    given = langcodes.get(langcodes.standardize_tag(written, macro=True))
    if not given.language:
        return None
    full = given.maximize()
    script = full.script or "Latn"
    return Tag(
        _SAME_LANGUAGE.get(given.language, given.language),
        _SAME_SCRIPT.get(script, script),
        given.territory,
        full.territory,
    )


def _as_bcp47(code: str) -> str:
    """Rewrite `sr_RS.UTF-8@latin`, `pt-rBR`, `b+sr+Latn`, mBART's `ja_XX` or Wordfast's `DE-01`."""
    name, _, modifier = code.strip().partition("@")
    name = re.sub(r"^b\+|_XX$|-\d\d$|\..*|(?<=-)r(?=[A-Z]{2}$)", "", name)
    language, *rest = re.split("[-_+]", name)
    script = _MODIFIERS.get(modifier.lower())
    return "-".join([language, *([script] if script else []), *rest])


def same_language(language: str, code: str | None) -> bool:
    """Return whether two codes have the same language and script. Their regions may differ."""
    if not code:
        return False
    wanted, given = parse_code(language), parse_code(code)
    return language == code or bool(wanted and given and wanted[:2] == given[:2])


def region_distance(language: str, code: str) -> int:
    """Return how far `code` is from the region that `language` asks for. Both are one language.

    It is 0 for the same spelling of the region, 1 where one of them leaves the region to its usual
    value, 2 for a code with no region, and `OTHER_REGION` for any other.
    """
    wanted, given = parse_code(language), parse_code(code)
    if not (wanted and given) or wanted.region == given.region:
        return 0
    if wanted.usual_region == given.usual_region:
        return 1
    return OTHER_REGION if given.region else 2


OTHER_REGION = 3


def closest_code(language: str, codes: Collection[str | None]) -> str | None:
    """Return the code that means this language: `de` finds `DE`, `de-DE`, `de_AT` or `deu_Latn`.

    Of several, the one of the nearest region is taken.
    """
    return _closest_code(language, tuple(filter(None, codes)))


@lru_cache(maxsize=1_024)  # a memory asks the same for each of its pairs
def _closest_code(language: str, codes: tuple[str, ...]) -> str | None:
    def distance(code: str) -> tuple[int, bool, int]:
        by_cldr = langcodes.tag_distance(_as_bcp47(language), _as_bcp47(code))
        return region_distance(language, code), "@" in code, by_cldr

    if language in codes:
        return language
    matching = (code for code in codes if same_language(language, code))
    return min(matching, key=distance, default=None)


def standard_code(code: str) -> str:
    """Return the code as translation tools write it: `de` for `deu_Latn`."""
    return langcodes.standardize_tag(_as_bcp47(code)) if parse_code(code) else code


def short_code(code: str) -> str:
    """Return the language alone: `jpn_Jpan`, `ja_XX` and `JA` are all `ja`."""
    language = re.split("[-_@.]", code.lower())[0]
    is_valid = langcodes.tag_is_valid(language)
    return langcodes.standardize_tag(language, macro=True) if is_valid else language


def is_code(text: str) -> bool:
    """Return whether the text looks like `de` or `de-DE`.

    Nearly any three letters are some language's code, so those do not count.
    """
    shaped = re.fullmatch(r"[a-z]{2}(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{2,3})){0,2}", text.strip(), re.I)
    return bool(shaped and parse_code(text))
