"""Matching the many spellings of a language's code."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import langcodes

# The scripts that gettext writes after an @.
_MODIFIERS = {
    "latin": "Latn",
    "latn": "Latn",
    "iqtelif": "Latn",
    "ijekavianlatin": "Latn",
    "cyrillic": "Cyrl",
    "cyrl": "Cyrl",
    "devanagari": "Deva",
    "arabic": "Arab",
    "shaw": "Shaw",
}
# The variants whose words or spelling differ as a region's do. Others, such as `euro`, do not.
_VARIANT = re.compile(r"(?<=[-_@+])(?:valencia|ije|tarask|1901|quot|boldquot)")
_SAME_LANGUAGE = {"no": "nb"}
_SAME_SCRIPT = {"Hang": "Kore"}
# A bare `pt` is Brazilian to CLDR and Apple, and European to gettext and most translators.
_NO_USUAL_REGION = {"pt"}

# What `region_distance` returns.
SAME_REGION, USUAL_REGION, NO_REGION, OTHER_REGION = range(4)


class Tag(NamedTuple):
    """A parsed code. The script is always known, since CLDR gives each language a usual one."""

    language: str
    script: str
    region: str | None  # None unless the code names one
    usual_region: str | None  # the one that it names, or else the one that it most likely means
    variant: str = ""  # such as `valencia`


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
    variant = _VARIANT.search(code.lower())
    return Tag(
        _SAME_LANGUAGE.get(given.language, given.language),
        _SAME_SCRIPT.get(script, script),
        given.territory,
        given.territory if given.language in _NO_USUAL_REGION else full.territory,
        variant[0] if variant else "",
    )


def _as_bcp47(code: str) -> str:
    """Rewrite `sr_RS.UTF-8@latin`, `pt-rBR`, `b+sr+Latn`, mBART's `ja_XX` or Wordfast's `DE-01`.

    Old Windows programs write `sr-SP-Latn` for `sr-Latn`, and `zh-CHT` for `zh-Hant`.
    """
    name, _, modifier = code.strip().partition("@")
    name = re.sub(r"^b\+|_XX$|-\d\d$|-SP\b|\..*|(?<=-)r(?=[A-Z]{2}$)", "", name)
    name = re.sub(r"([-_][A-Z]{2})([-_][A-Z][a-z]{3})$", r"\2\1", name)
    name = re.sub(r"(?i)(?<=^zh[-_])CH([ST])$", r"Han\1", name)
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

    For `de-DE` it is SAME_REGION from `de_DE`, USUAL_REGION from `de`, and OTHER_REGION from
    `de-CH`. For `de-CH` it is NO_REGION from `de`. A variant counts as a region.
    """
    wanted, given = parse_code(language), parse_code(code)
    if not (wanted and given):
        return SAME_REGION
    if wanted.variant == given.variant:
        if wanted.region == given.region:
            return SAME_REGION
        if wanted.usual_region == given.usual_region:
            return USUAL_REGION
    is_general = not (given.region or given.variant or given.language in _NO_USUAL_REGION)
    return NO_REGION if is_general else OTHER_REGION


def closest_code(language: str, codes: Collection[str | None]) -> str | None:
    """Return the code that means this language: `de` finds `DE`, `de-DE`, `de_AT` or `deu_Latn`.

    Of several, the one of the nearest region is taken, in whatever order they come.
    """
    return _closest_code(language, tuple(filter(None, codes)))


@lru_cache(maxsize=1_024)  # a memory asks the same for each of its pairs
def _closest_code(language: str, codes: tuple[str, ...]) -> str | None:
    def distance(code: str) -> tuple[int, int, bool, bool, bool, int, str]:
        wanted, given = _as_bcp47(language), _as_bcp47(code)
        by_region = region_distance(language, code)
        is_alias = wanted.lower().partition("-")[0] != given.lower().partition("-")[0]
        return (
            min(by_region, NO_REGION),  # beyond that CLDR knows best: en-GB is near to en-AU
            langcodes.tag_distance(wanted, given),
            langcodes.get(wanted).language != langcodes.get(given).language,  # Twi is also Akan
            is_alias,
            "@" in code,
            by_region,
            code,
        )

    if language in codes:
        return language
    matching = (code for code in codes if same_language(language, code))
    return min(matching, key=distance, default=None)


def standard_code(code: str) -> str:
    """Return the code as translation tools write it: `de` for `deu_Latn`."""
    return langcodes.standardize_tag(_as_bcp47(code)) if parse_code(code) else code


def short_code(code: str) -> str:
    """Return the language alone: `jpn_Jpan`, `ja_XX` and `JA` are all `ja`."""
    language = re.split("[-_@.+]", code.lower().removeprefix("b+"))[0]
    is_valid = langcodes.tag_is_valid(language)
    return langcodes.standardize_tag(language, macro=True) if is_valid else language


def is_code(text: str) -> bool:
    """Return whether the text looks like `de`, `de-DE` or `sr@latin`.

    Nearly any three letters are some language's code, so those do not count.
    """
    shape = r"[a-z]{2}(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{2,3})){0,2}(?:@[a-z]+|-valencia)?"
    return bool(re.fullmatch(shape, text.strip(), re.I) and parse_code(text))
