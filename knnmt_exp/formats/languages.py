"""Finding the two languages of a file: in its name, its headings, its header or its units."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

import langcodes
from babel import Locale
from babel.localedata import locale_identifiers

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import closest_code, is_code, parse_code, same_language

Side = TypeVar("Side")
_WORDS = {"id", "mt", "no", "to", "or", "as", "is", "be", "my"}  # in a heading, hardly languages
_WORD = re.compile(r"[^\W\d_]+")
_SCRIPT, _REGION = r"[A-Z][a-z]{3}", r"(?:[A-Za-z]{2}|r[A-Z]{2}|\d{3})"
# As a name or a heading has it: de, pt_BR, pt-rBR, zh-Hant-TW, sr@latin or b+sr+Latn.
_LOCALE = re.compile(
    rf"b(?:\+[a-zA-Z\d]+)+|(?:[a-z]{{2,3}}|[A-Z]{{2}})(?:[-_](?i:{_SCRIPT}))?(?:[-_]{_REGION})?"
    r"(?:@[a-zA-Z]+)?"
)
# Common names of regions and scripts that are not CLDR's.
_OTHER_NAMES = {"uk": "GB", "usa": "US", "swiss": "CH", "latam": "419", "prc": "CN"}
_ENGLISH_REGIONS = {"AU", "CA", "GB", "IE", "IN", "NZ", "SG", "US", "ZA"}


class LabelledPair(Pair):
    """A pair with the code that its file gives to the target, by which regions are told apart."""

    language = ""  # empty if the file does not say

    @classmethod
    def of(cls, pair: Pair, language: str | None) -> Self:
        labelled = cls._make(pair)
        labelled.language = language or ""
        return labelled


class Sides(NamedTuple, Generic[Side]):
    """The source and the target of a unit, and the code of the target's language."""

    source: Side
    target: Side
    language: str


def sides_of(texts: Mapping[str, Side], reading: Reading) -> Sides[Side] | str:
    """Return the source and the target among texts by language, or why they are not there."""
    source, target = closest_code(reading.src, texts), closest_code(reading.tgt, texts)
    if source and target and source != target:
        return Sides(texts[source], texts[target], target)
    return "untranslated" if source and len(texts) == 1 else "other_languages"


def require_direction(path: Path, source: str, target: str, reading: Reading) -> None:
    """Raise UserError unless a file's two languages are those of the settings."""
    if not (same_language(reading.src, source) and same_language(reading.tgt, target)):
        raise UserError(
            f"{path} goes from {source} to {target}, and data.src and data.tgt are "
            f"{reading.src} and {reading.tgt}."
        )


# Names of files and folders


@lru_cache(maxsize=4_096)
def locale_span(name: str) -> tuple[int, int] | None:
    """Return where a name has its locale, as `de`, `app_pt_BR.arb` and `values-de` do.

    The locale ends the name, apart from its extension. CLDR must know it, since most short words
    are the code of some language.
    """
    stem = name.removesuffix(".gz")
    for end in (len(stem.rpartition(".")[0]), len(stem)):
        for start in (0, *(gap.end() for gap in re.finditer("[-_.]", stem[:end]))):
            is_extension = stem[start - 1 : start] == "." and end == len(stem)
            if not is_extension and _is_locale(stem[start:end]):
                return start, end
    return None


def locale_in(name: str) -> str | None:
    """Return the locale that the name of a file or a folder ends in, if any."""
    span = locale_span(name)
    return name[slice(*span)] if span else None


def catalog_language(declared: str | None, path: Path, reading: Reading) -> str | None:
    """Return the language of a catalog's translations, from what it declares and where it lies.

    The place adds a region or a script that the catalog leaves out, as where sr@latin.po says `sr`.
    Among many files, it also stands in for a missing declaration.
    """
    in_tree = path.parent.name == "LC_MESSAGES"
    folder = path.parent.parent.name if in_tree else path.parent.name
    if not declared:
        by_place = folder if in_tree and parse_code(folder) else locale_in(path.name)
        return by_place if reading.among_others else None
    if declared.isalpha() and (tag := parse_code(declared)):
        for code in filter(None, map(locale_in, (path.name, folder))):
            if (placed := parse_code(code)) and placed.language == tag.language:
                return code
    return declared


def _is_locale(text: str) -> bool:
    """Return whether it is a code for a language of CLDR, in a region where that is in use."""
    tag = parse_code(text) if _LOCALE.fullmatch(text) else None
    if tag is None or tag.language not in _subtags():
        return False
    if tag.region is None or tag.region in text:
        return True
    # In lower case, `pt-br` is a locale, while in `it_de` and `en-de` only `de` is.
    return tag.region in (_ENGLISH_REGIONS if tag.language == "en" else _subtags()[tag.language])


@cache
def _subtags() -> Mapping[str, set[str]]:
    """Return the scripts and regions that CLDR lists for each language."""
    subtags = defaultdict(set)
    for identifier in locale_identifiers():
        language, *rest = identifier.split("_")
        subtags[language].update(rest)
    return dict(subtags)


# Headings


@lru_cache(maxsize=1_024)
def languages_in(heading: str) -> list[str]:
    """Return the languages that a heading names, each with any script and region that it gives.

    `de-DE`, `deu`, `Deutsch`, `German term`, `title_de` and `Chinese (Traditional)` name one.
    """
    heading = heading.strip()
    words = _WORD.findall(heading[:100])
    if is_code(heading):
        return [heading]
    if len(words) > 5 or len(heading) > 60 or heading.endswith((".", "!", "?")):
        return []
    if re.fullmatch("[a-z]{3}", heading, re.I) and langcodes.tag_is_valid(heading):
        return [code] if len(code := langcodes.standardize_tag(heading)) == 2 else []
    for start in re.finditer(r"(?<![^\W_])\w", heading):
        match = _LOCALE.match(heading, start.start())
        is_whole = match and not heading[match.end() : match.end() + 1].isalnum()
        if match and is_whole and _is_qualified_code(match[0]):
            return [match[0]]
    if languages := list(filter(None, map(_language_called, words))):
        for language in languages:
            if (qualified := _qualified(language, words)) != language:
                return [qualified]
        return languages if len(words) <= 4 else []
    # A code stands apart, or is in capitals: "de" in "texte de base" is none.
    parts = [*re.split(r"[()\[\]:./]", heading), *filter(str.isupper, heading.split())]
    ends = (end.strip() for part in parts for end in (part, *re.split("[-_]", part)))
    codes = [end for end in ends if is_code(end) and end.lower() not in _WORDS]
    return codes[:1] if len(words) <= 4 else []


def _is_qualified_code(text: str) -> bool:
    """Return whether it is a language with one of its scripts or regions, as `pt_BR` is."""
    tag = None if text.isalpha() else parse_code(text)
    if tag is None or tag.language not in _subtags():
        return False
    return tag.region is None or tag.region in _subtags()[tag.language]


def _language_called(word: str) -> str | None:
    """Return the two-letter code of the language. The others have names such as Even and Male."""
    with suppress(LookupError):
        language = langcodes.find(word)
        return str(language) if len(word) > 3 and len(language.language or "") == 2 else None
    return None


def _qualified(language: str, words: list[str]) -> str:
    """Return the code with the script and the region that these words name."""
    if language == "no" and "nynorsk" in map(str.casefold, words):
        return "nn"
    phrase = f" {' '.join(words).casefold()} "
    named = [subtag for name, subtag in _subtag_names(language).items() if f" {name} " in phrase]
    scripts = [subtag for subtag in named if len(subtag) == 4]
    regions = [subtag for subtag in named if len(subtag) < 4]
    return "-".join([language, *scripts[:1], *regions[:1]])


@lru_cache(maxsize=256)
def _subtag_names(language: str) -> dict[str, str]:
    """Return a language's scripts and regions by their names in English and in that language."""
    subtags = _subtags().get(language, set())
    names = {name: subtag for name, subtag in _OTHER_NAMES.items() if subtag in subtags}
    for subtag in sorted(subtags):
        called = [subtag] if subtag.isupper() and subtag.lower() not in _WORDS | {"in"} else []
        for locale in (Locale("en"), Locale(language)):
            called += [
                locale.scripts.get(subtag, ""),
                locale.territories.get(subtag, "").partition(" SAR")[0],
                locale.languages.get(f"{language}_{subtag}", ""),  # such as Brazilian Portuguese
            ]
        names |= {" ".join(_WORD.findall(name)).casefold(): subtag for name in called if name}
    return dict(sorted(names.items(), key=lambda item: -len(item[0])))
