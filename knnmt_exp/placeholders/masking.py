"""The one way to hide parts of a text behind numbered marks, and to put them back."""

import re
from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

# An inline tag of any format. Each opening, closing or lone one is numbered in the source's order.
INLINE_TAG = re.compile(r"⟦(\d{1,9})⟧")


def inline_tag(number: int) -> str:
    return f"⟦{number}⟧"


class Span(NamedTuple):
    """A stretch of a text, and what takes its place."""

    start: int
    end: int
    text: str


class LostMarkError(ValueError):
    """A translation lacks a mark, or has one twice."""


class Masks:
    """What has been hidden of one text. By default the marks are inline tags."""

    def __init__(self, text: str = "", style: str = "⟦{}⟧") -> None:
        """`style` makes a mark of a number. No mark is used that `text` already has."""
        self.hidden: dict[str, str] = {}  # by mark
        self._any_mark = re.compile(r"\d++".join(map(re.escape, style.split("{}"))) + r"|\d++")
        self._taken = set(self._any_mark.findall(text))
        self._marks = map(style.format, count(1))

    def hide(self, part: str, numbers: Iterable[int] | None = None) -> str:
        """Return a new mark that stands for this part.

        With `numbers`, the mark is the first of them that is free.
        """
        marks = self._marks if numbers is None else map(str, numbers)
        mark = next(mark for mark in marks if mark not in self._taken and mark not in self.hidden)
        self.hidden[mark] = part
        return mark

    def split(self, translation: str) -> list[str]:
        """Return the text between the marks and the marks, in turn. Text comes first and last.

        Raises LostMarkError unless each mark is there exactly once.
        """
        pieces, done = [], 0
        for mark in self._any_mark.finditer(translation):
            if mark[0] in self.hidden:
                pieces += [translation[done : mark.start()], mark[0]]
                done = mark.end()
        if sorted(pieces[1::2]) != sorted(self.hidden):
            raise LostMarkError("a placeholder did not survive")
        return [*pieces, translation[done:]]

    def restore(self, translation: str, escape: Callable[[str], str] = str) -> str:
        """Return the translation with each part back in its place, and the rest escaped."""
        pieces = self.split(translation)
        pieces[::2] = map(escape, pieces[::2])
        pieces[1::2] = map(self.hidden.__getitem__, pieces[1::2])
        return "".join(pieces)


def replaced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Return the text with each span replaced. The spans are in order, and do not overlap."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
