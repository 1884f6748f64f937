"""Finding the source of a translated resource file, by the locale in its path."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats import kind_of, read_document
from knnmt_exp.formats.languages import locale_span
from knnmt_exp.formats.locale_paths import ANDROID_FOLDER
from knnmt_exp.formats.resources.memory import ResourcePair
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import OTHER_REGION, closest_code, region_distance, same_language

RESOURCES = ("json", "arb", "xml", "strings", "properties")


class _Name(NamedTuple):
    """The name of a file or a folder, cut around its locale."""

    before: str
    locale: str
    after: str

    @classmethod
    def of(cls, name: str) -> "_Name | None":
        if (android := ANDROID_FOLDER.fullmatch(name)) and android["qualifiers"]:
            return cls(*android.groups())
        span = locale_span(name)
        return span and cls(name[: span[0]], name[span[0] : span[1]], name[span[1] :])

    @property
    def defaults(self) -> list[str]:
        """The names that the same thing has with no locale, such as `values` and `Base.lproj`."""
        if self.before:
            return [self.before[:-1] + self.after]
        return [word + self.after for word in ("Base", "base", "default")]


def is_resource(file: Path) -> bool:
    """Return whether the name is that of a file with keys and values in one language."""
    return kind_of(file) in RESOURCES


def locale_of(file: Path, language: str) -> str | None:
    """Return the innermost locale of this language in the file's path, such as `de-rAT` for de."""
    names = filter(None, map(_Name.of, reversed(_absolute(file).parts)))
    return next((name.locale for name in names if same_language(language, name.locale)), None)


def _absolute(file: Path) -> Path:
    return Path(os.path.abspath(file))  # noqa: PTH100  # a link's own name may hold the locale


class PairFinder:
    """Pairs resource files with those beside them. It lists each folder only once."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._folders: dict[Path, dict[tuple[str, str], list[str]]] = {}

    def pair_of(self, file: Path) -> ResourcePair | None:
        """Return a translated file with its source, or None if it is no translation of one.

        Where the target is English, a file with no locale serves as the target instead.
        """
        file, (src, tgt) = _absolute(file), self._reading[:2]
        for part in (file, *file.parents):
            if not (name := _Name.of(part.name)):
                continue
            rest = file.relative_to(part)
            if self._is_target(name.locale):
                if source := self._best_source(self._siblings(part, name, rest, src)):
                    return ResourcePair(source, file)
            elif same_language(src, name.locale) and same_language("en", tgt):
                defaults = [part.with_name(default) / rest for default in name.defaults]
                targets = self._siblings(part, name, rest, tgt)
                if targets and targets[0] in defaults:
                    return ResourcePair(file, targets[0])
        return None

    def named_pair(self, first: Path, second: Path) -> ResourcePair | None:
        """Return two files that the user lists, the source first unless their names say otherwise.

        It is None for two files of one side. Raises UserError if one is named for a third language.
        """
        src, tgt = self._reading[:2]
        if self.pair_of(first) and self.pair_of(second):
            return None
        locales = self._own_locale(first, second), self._own_locale(second, first)
        for file, locale in zip((first, second), locales, strict=True):
            if locale and not self._is_either_side(locale):
                raise UserError(
                    f"{file} is named for {locale}, and data.src and data.tgt are {src} and {tgt}. "
                    "Correct those, or rename the file."
                )
        # Each is None where the path does not say.
        first_is_target, second_is_target = (self._is_target(c) if c else None for c in locales)
        if first_is_target is second_is_target is not None:
            return None
        is_reversed = first_is_target or second_is_target is False
        return ResourcePair(second, first) if is_reversed else ResourcePair(first, second)

    def _own_locale(self, file: Path, other: Path) -> str | None:
        """Return the locale in the part of the path that the other file does not share."""
        file, other = _absolute(file), _absolute(other)
        parts = [part.name for part in (file, *file.parents) if not other.is_relative_to(part)]
        locales = [name.locale for name in map(_Name.of, parts) if name]
        return next(filter(self._is_either_side, locales), locales[0] if locales else None)

    def _is_either_side(self, locale: str) -> bool:
        return any(same_language(language, locale) for language in self._reading[:2])

    def _is_target(self, locale: str) -> bool:
        """Return whether it is the target's locale. Both sides may be regions of one language."""
        src, tgt = self._reading[:2]
        return same_language(tgt, locale) and not (
            same_language(src, locale)
            and region_distance(src, locale) <= region_distance(tgt, locale)
        )

    def _siblings(self, part: Path, name: _Name, rest: Path, language: str) -> list[Path]:
        """Return the same file for another language, in the order in which they are to be tried.

        A file with no locale comes before one of another region, which may hold only a few keys.
        """
        locales = set(self._locales_in(part.parent)[name.before, name.after]) - {name.locale}
        near: list[str] = []
        far: list[str] = []
        while locale := closest_code(language, sorted(locales)):
            locales.remove(locale)
            is_near = region_distance(language, locale) < OTHER_REGION
            (near if is_near else far).append(name.before + locale + name.after)
        files = (part.with_name(sibling) / rest for sibling in (*near, *name.defaults, *far))
        return list(filter(Path.is_file, files))

    def _locales_in(self, folder: Path) -> dict[tuple[str, str], list[str]]:
        """Return the locales in a folder's names, by what stands before and after them."""
        if folder not in self._folders:
            self._folders[folder] = defaultdict(list)
            with suppress(OSError):  # a folder above the user's own may be closed to them
                for name in filter(None, (_Name.of(path.name) for path in folder.iterdir())):
                    self._folders[folder][name.before, name.after].append(name.locale)
        return self._folders[folder]

    def _best_source(self, files: list[Path]) -> Path | None:
        """Return the first that is not empty, as Java's messages_en.properties often is."""
        for file in files[:-1]:
            with suppress(UserError):  # which is raised again when the pair is read
                if not read_document(file, self._reading).segments:
                    continue
            return file
        return files[-1] if files else None
