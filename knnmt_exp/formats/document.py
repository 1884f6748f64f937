"""A file that is being translated."""

from collections.abc import Sequence
from typing import Protocol

from knnmt_exp.formats.pair import Outcome, Segment


class Document(Protocol):
    segments: list[Segment]  # what is still to be translated
    places: list[str]  # where a person finds each

    def filled(self, outcomes: Sequence[Outcome]) -> tuple[bytes, list[Outcome]]:
        """The new file, and the outcomes less any that the format could not take."""
