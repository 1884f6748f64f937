"""A translation is spliced into the file's own text, so that nothing but values changes.

translate-toolkit gives the escapes. Its writers would also reformat the file and drop parts of it.
"""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats.document import Document, Filling
from knnmt_exp.formats.pair import Outcome, Segment
from knnmt_exp.formats.text import Reading, read_text

log = logging.getLogger(__name__)


class Value(NamedTuple):
    key: str
    text: str
    span: tuple[int, int]  # in the file's text
    escape: Callable[[str], str]  # ValueError if the format cannot hold the text


class ResourceDocument(Document):
    """What stays untranslated keeps its source, as the program that reads the file would."""

    has_notes = False

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._text = self.for_language(self.read(path, reading.encoding), reading.tgt)
        self._open = list(self.values(self._text))
        if filling.earlier:
            self._keep(self.read(filling.earlier, reading.encoding), filling.earlier)
        for value in self._open:
            self._ask(Segment(value.text, value.key), f"key {value.key}")

    def read(self, path: Path, encoding: str) -> str:
        """The file's text, if it is well-formed."""
        return read_text(path, encoding)

    def for_language(self, text: str, language: str) -> str:
        """For a format that names its language."""
        return text

    @abstractmethod
    def values(self, text: str) -> Iterator[Value]:
        """Those that are for translation, in order."""

    @abstractmethod
    def completed(self, earlier: str, source: str) -> str:
        """An earlier output, with the source's entries that it lacks."""

    def _keep(self, earlier: str, path: Path) -> None:
        sources = {value.key: value for value in self._open}
        theirs = {value.key: value.text for value in self.values(earlier)}
        begun = any(sources[key].text != theirs[key] != "" for key in theirs.keys() & sources)
        self._text, self._open = self.completed(earlier, self._text), []
        for value in self.values(self._text):
            source = sources.get(value.key)
            if source is None or (value.text.strip() and value.text != source.text):
                self.passed_over["translated"] += 1
            elif begun and theirs.get(value.key) == source.text and _is_name(source.text):
                log.warning("Key %s of %s is as in the source, and stays so.", value.key, path)
                self.passed_over["translated"] += 1
            else:
                self._open.append(source._replace(span=value.span))

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken, pieces, done = list(outcomes), [], 0
        for number, (value, outcome) in enumerate(zip(self._open, outcomes, strict=True)):
            try:
                written = value.escape(outcome.text)
            except ValueError as error:
                taken[number], written = self._refused(number, str(error)), value.escape(value.text)
            start, end = value.span
            if taken[number].text != value.text or not self._text[start:end].strip('" '):
                pieces += [self._text[done:start], written]
                done = end
        return "".join([*pieces, self._text[done:]]).encode(), taken


def _is_name(text: str) -> bool:
    """A translator may well leave "OK" or "Night Shift" as it is."""
    words = text.split()
    return len(words) == 1 or (len(words) <= 3 and all(word[0].isupper() for word in words))


def appended(text: str, entries: Sequence[str]) -> str:
    line_end = "\r\n" if "\r\n" in text else "\n"
    opening = line_end if entries and not text.endswith("\n") else ""
    return text + opening + "".join(entry + line_end for entry in entries)
