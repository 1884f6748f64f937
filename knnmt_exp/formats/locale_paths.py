"""The language that a file's path names, as `values-fr/strings.xml` or `locales/fr.json` do."""

import re
from collections.abc import Iterable
from pathlib import Path

from knnmt_exp.formats.languages import locale_in, locale_span
from knnmt_exp.language.codes import short_code

# Android puts other qualifiers around the locale, as in values-mcc262-de-night.
ANDROID_FOLDER = re.compile(
    r"(values(?:-m[cn]c\d+)*-)(?P<code>b\+[\w+]+|[a-z]{2,3}(?:-r[A-Z]{2})?)(?P<qualifiers>-.*)?"
)
# A platform gives these names no other meaning.
_PLATFORM_FOLDER = [ANDROID_FOLDER, re.compile(r"(?P<code>[\w-]+)\.lproj")]
_LOCALE_FOLDERS = re.compile(r"_?(?:locales?|i18n|l10n|lang(?:uage)?s?|translations?|po)", re.I)
# These codes are also words, abbreviations or file endings.
_AMBIGUOUS = re.compile(
    "[a-z]{3}|[A-Z]{2}|a[aemnrsv]|b[aeiors]|c[aeosv]|e[etu]|g[adl]|h[aeir]|i[adeinost]|k[ais]|l[abinot]"
    "|m[iklnorsty]|n[eo]|o[cmrs]|p[as]|r[mw]|s[acdehostw]|t[aeost]|u[kr]|yo"
)


def language_in_path(
    parts: Iterable[Path], file: Path, source: str, counterpart: Path | None = None
) -> str | None:
    """Return the language that the first of `parts` to name one names.

    `parts` are `file` and those of its folders that count. A code such as `it` or `id` may mean
    something else, and counts only in a folder of locales, or where the same name exists for the
    `source` language: beside it, or in the path `counterpart`.
    """
    languages = (_language_of(part, part == file, source, counterpart) for part in parts)
    return next(filter(None, languages), None)


def _language_of(path: Path, is_file: bool, source: str, counterpart: Path | None) -> str | None:
    name = path.name.removesuffix(".gz")
    for pattern in _PLATFORM_FOLDER:
        if match := pattern.fullmatch(name):
            return match["code"] if locale_in(match["code"]) == match["code"] else None
    stem, ending = (Path(name).stem, Path(name).suffix) if is_file else (name, "")
    if is_file and re.fullmatch(r"\.[a-z]{2}", ending) and ending not in (".po", ".ts", ".md"):
        stem, ending = name, ""  # plain text may end in its language
    span = locale_span(f"{stem}.")  # with an empty extension, so that the locale must end the stem
    if span is None or span[1] != len(stem) or (span[0] and not is_file):
        return None
    before_code, code = stem[: span[0]], stem[span[0] :]
    if not _AMBIGUOUS.fullmatch(code):
        return code
    if code == stem and _LOCALE_FOLDERS.fullmatch(path.parent.name):
        return code
    bare = before_code[:-1]
    source_names = {f"{before_code}{own}{ending}" for own in (source, short_code(source))}
    if bare and (ending in (".properties", ".arb") or before_code.endswith(".")):
        source_names.add(bare + ending)
    is_beside = any(path.with_name(other).exists() for other in source_names)
    is_in_counterpart = counterpart and not source_names.isdisjoint(counterpart.parts)
    return code if is_beside or is_in_counterpart else None
