"""A file that is being translated."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats.pair import Outcome, Segment

AUTHOR = "knnmt"  # signs our notes, so that a later run can replace them


class Filling(NamedTuple):
    earlier: Path | None = None  # an existing output, whose translations stay
    redraft: bool = False  # whether fuzzy entries count as untranslated
    accept_matches: bool = False  # whether a context match is written as translated, not as fuzzy


class Document(ABC):
    has_notes = True  # for translators, beside each entry

    def __init__(self) -> None:
        self.segments: list[Segment] = []  # what is still to be translated
        self.places: list[str] = []  # where a person finds each
        self.passed_over = Counter[str]()  # the other entries: translated, fuzzy or locked

    def filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str] = ()
    ) -> tuple[bytes, list[Outcome]]:
        """The new file, and the outcomes less any that the format could not take."""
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


def with_former(note: str, former: str) -> str:
    """A fuzzy translation that is drafted afresh may be someone's work, so the note keeps it."""
    return f"{note} It replaces “{' '.join(former.split())}”.".lstrip() if former.strip() else note
