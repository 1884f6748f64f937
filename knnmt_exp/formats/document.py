"""A file that is being translated."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats.pair import Outcome, Segment
from knnmt_exp.formats.record import Record, read_record
from knnmt_exp.formats.text import Reading

AUTHOR = "knnmt"  # signs the product's notes, so that a later run can replace them
OUTPUT_ENCODING = "utf-8"  # also of an existing output, whatever the input's encoding is


class Filling(NamedTuple):
    """How a file is to be filled."""

    earlier: Path | None = None  # an existing output, whose translations stay
    redraft: bool = False  # whether fuzzy entries and unedited drafts count as untranslated
    accept_matches: bool = False  # whether a context match is written as translated, not as fuzzy
    overwrite: bool = False  # whether a text that a person may have edited is replaced
    in_place: bool = False  # whether the input is also the output; `earlier` is then None


class Document(ABC):
    """An input merged with its existing output. It lists what is untranslated, and fills that."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []  # what is still to be translated
        self.places: list[str] = []  # where a person finds each segment
        self.passed_over = Counter[str]()  # the other entries: translated, fuzzy, draft or locked
        self.outdated: list[str] = []  # a sentence on each translation that may no longer fit

    def filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str] = ()
    ) -> tuple[bytes, list[Outcome]]:
        """Return the new file and the outcomes, of which the format may have refused some."""
        notes = ["".join(filter(str.isprintable, note)) for note in notes]
        return self._filled(outcomes, notes or [""] * len(outcomes))

    @abstractmethod
    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        """A format that has notes for translators gives each filled entry its own."""

    def _ask(self, segment: Segment, place: str) -> None:
        self.segments.append(segment)
        self.places.append(place)

    def _refused(self, number: int, problem: str) -> Outcome:
        return Outcome(self.segments[number].text, "untranslated", problem)


class MonolingualDocument(Document):
    """A file that holds only one language.

    It has no place for a translation's source or state, so a record beside the output keeps them.
    """

    def __init__(self, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._reading, self._filling = reading, filling
        self.earlier_record = Record(reading.tgt, {})  # of the existing output
        self.record = self.earlier_record  # of the file that `filled` returned

    def merge(self, output: Path | None) -> None:
        """Merge with the output as it is now. The input is not read again, as it may be a pipe."""
        self.segments, self.places, self.outdated = [], [], []
        self.passed_over.clear()
        self.earlier_record = Record(self._reading.tgt, {})
        self._merge(output)

    @abstractmethod
    def _merge(self, output: Path | None) -> None:
        """List the segments that this output still needs."""


def source_encoding(path: Path, reading: Reading, filling: Filling) -> str:
    """Return a monolingual input's encoding. One that was translated in place is now an output."""
    is_output = filling.in_place and read_record(path, reading.tgt).values
    return OUTPUT_ENCODING if is_output else reading.encoding


def with_former(note: str, former: str) -> str:
    """Return the note with the wording that a new draft replaces, which may be someone's work."""
    return f"{note} It replaces “{' '.join(former.split())}”.".lstrip() if former.strip() else note


def quotes_former(note: str) -> bool:
    """Return whether one of the product's own notes keeps a wording that was replaced."""
    return "It replaces “" in note or "and was translated “" in note
