"""The language that a file's path names, as `values-fr/strings.xml` or `locales/fr.json` do."""

import re
from collections.abc import Iterable
from pathlib import Path

from babel import localedata

from knnmt_exp.language.codes import parse_code, same_language, short_code

_CODE = (
    r"(?P<code>(?P<language>[a-z]{2,3})(?P<rest>(?:[-_][A-Z][a-z]{3}|[-_](?:hans|hant|latn|cyrl))?"
    r"(?:[-_](?:[A-Z]{2}|419))?(?:@[a-z]+)?))"
)
# A platform gives these names no other meaning.
_PLATFORM_FOLDER = [
    re.compile(r"values(?:-m[cn]c\d+)*-(?P<code>b\+[\w+]+|[a-z]{2,3}(?:-r[A-Z]{2})?)(?:-.*)?"),
    re.compile(r"(?P<code>[\w-]+)\.lproj"),
]
_FOLDER = re.compile(_CODE)
_STEM = re.compile(rf"(?:^|[._-]){_CODE}$")
_LOWER_CASE_LOCALE = re.compile(r"([a-z]{2})([-_])([a-z]{2})")
_LOCALE_FOLDERS = re.compile(r"_?(?:locales?|i18n|l10n|lang(?:uage)?s?|translations?|po)", re.I)
# These codes are also words, abbreviations or file endings.
_AMBIGUOUS = re.compile(
    "[a-z]{3}|a[aemnrsv]|b[aeiors]|c[aeosv]|e[etu]|g[adl]|h[aeir]|i[adeinost]|k[ais]|l[abinot]"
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
            return match["code"] if _is_language(match["code"]) else None
    stem, ending = (Path(name).stem, Path(name).suffix) if is_file else (name, "")
    if (match := _LOWER_CASE_LOCALE.fullmatch(stem)) and not same_language(source, match[1]):
        locale = f"{match[1]}_{match[3].upper()}"  # as in pt-br, but not in en-de or to-do
        return stem if localedata.exists(locale) or locale in ("zh_CN", "zh_TW") else None
    if is_file and re.fullmatch(r"\.[a-z]{2}", ending) and ending not in (".po", ".ts", ".md"):
        stem, ending = name, ""  # plain text may end in its language
    match = _STEM.search(stem) if is_file else _FOLDER.fullmatch(stem)
    if not (match and _is_language(match["code"])):
        return None
    if match["rest"] or not _AMBIGUOUS.fullmatch(match["language"]):
        return match["code"]
    if match["code"] == stem and _LOCALE_FOLDERS.fullmatch(path.parent.name):
        return match["code"]
    before_code, bare = stem[: match.start("code")], stem[: match.start()]
    source_names = {f"{before_code}{code}{ending}" for code in (source, short_code(source))}
    if bare and (ending in (".properties", ".arb") or before_code.endswith(".")):
        source_names.add(bare + ending)
    is_beside = any(path.with_name(other).exists() for other in source_names)
    is_in_counterpart = counterpart and not source_names.isdisjoint(counterpart.parts)
    return match["code"] if is_beside or is_in_counterpart else None


def _is_language(code: str) -> bool:
    """Nearly any three letters are some language's code, so only CLDR's own spelling counts."""
    tag, letters = parse_code(code), re.split("[-_+@]", code.removeprefix("b+"))[0]
    return tag is not None and localedata.exists(tag.language if len(letters) == 2 else letters)
