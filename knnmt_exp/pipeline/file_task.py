"""One input on its way to its output."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats import (
    FORMATS,
    STANDARD,
    Document,
    Filling,
    Outcome,
    Segment,
    document_type,
    kind_of,
    write_output,
)
from knnmt_exp.formats.document import MonolingualDocument
from knnmt_exp.formats.output import is_stream
from knnmt_exp.formats.prose.document import TextDocument
from knnmt_exp.formats.record import recording, short_digest
from knnmt_exp.formats.resources.json import JsonDocument
from knnmt_exp.formats.text import read_bytes
from knnmt_exp.pipeline.checkpoint import Translated
from knnmt_exp.pipeline.files import input_document
from knnmt_exp.pipeline.recipes import Recipes

MAX_MERGES = 10


class Filled(NamedTuple):
    """What was written for each of a document's segments."""

    outcomes: list[Outcome]
    notes: list[str]


class _OutputChangedError(Exception):
    """Someone saved the output after it was read."""


class FileTask:
    """Reads an input with its existing output, and later writes the two merged."""

    def __init__(self, recipes: Recipes, path: Path, output: Path) -> None:
        self._recipes, self.path, self.output = recipes, path, output
        self._in_place = self._has_output() and path.is_file() and output.samefile(path)
        self._merged_version = self._output_version()
        self.document = self._read()

    @property
    def needs_notes(self) -> bool:
        """Whether a reviewer gets a note on each segment. Plain lines have none."""
        return not (isinstance(self.document, TextDocument) and self.document.is_plain)

    def write(self, translate: Callable[[Sequence[Segment]], Sequence[Translated]]) -> Filled:
        """Fill the output as it is at this moment, so that what was saved meanwhile stays."""
        is_current = self._output_version() == self._merged_version
        for _ in range(MAX_MERGES):
            if not is_current:
                self._merge_again()
            translated = translate(self.document.segments)
            notes = [note for _, note in translated]
            content, outcomes = self.document.filled([outcome for outcome, _ in translated], notes)
            with suppress(_OutputChangedError):
                self._save(content)
                return Filled(outcomes, notes)
            is_current = False
        raise UserError(f"{self.output} keeps changing. Run again when nothing else writes to it.")

    def _save(self, content: bytes) -> None:
        if is_stream(self.output):
            write_output(self.output, content)
            return
        document = self.document
        with (
            recording(self.output, content, document.earlier_record, document.record)
            if isinstance(document, MonolingualDocument)
            else nullcontext()
        ):
            if short_digest(content) == self._merged_version:
                self._require_unchanged()
            else:
                write_output(self.output, content, self._require_unchanged)

    def _require_unchanged(self) -> None:
        if self._output_version() != self._merged_version:
            raise _OutputChangedError

    def _output_version(self) -> str | None:
        """Return the digest of the output's content. A time of change may be too coarse."""
        return short_digest(read_bytes(self.output)) if self._has_output() else None

    def _has_output(self) -> bool:
        return self.output != STANDARD and self.output.is_file() and self.output.stat().st_size > 0

    def _merge_again(self) -> None:
        self._merged_version = self._output_version()
        if isinstance(self.document, MonolingualDocument):
            self.document.merge(self.output if self._has_output() else None)
        else:
            self.document = self._read()

    def _read(self) -> Document:
        settings = self._recipes.settings
        earlier = self.output if self._has_output() and not self._in_place else None
        has_format = earlier and kind_of(earlier) in FORMATS
        if has_format and self._family(self.output) is not self._family(self.path):
            raise UserError(
                f"output={earlier} exists, and is of another format than the input, so its "
                "content would be lost. Name another file."
            )
        filling = Filling(
            earlier, settings.redraft, settings.accept_matches, settings.overwrite, self._in_place
        )
        return input_document(self._recipes, self.path, filling)

    def _family(self, path: Path) -> object:
        """Return what is the same for two files if one may be the other's output."""
        opener = document_type(path, self._recipes.settings.data.reading)
        bases = (TextDocument, JsonDocument)
        return next(
            (b for b in bases if isinstance(opener, type) and issubclass(opener, b)), opener
        )
