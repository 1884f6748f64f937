"""Hiding the fragile parts of a sentence behind marks that a model copies."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple


class Part(NamedTuple):
    start: int
    end: int
    text: str  # what the translation gets in its place


class _Hidden(NamedTuple):
    text: str
    joins_left: bool  # the space beside its mark is ours, so that the model sees whole words
    joins_right: bool


@dataclass(frozen=True)
class Masked:
    text: str
    style: str = ""  # makes a mark of a number, as "[{}]" does
    hidden: dict[str, _Hidden] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, parts: Iterable[Part], style: str) -> "Masked":
        """Parts that touch share a mark, and one that overlaps an earlier one is dropped."""
        taken = set(re.findall(_any_mark(style), text))
        marks = (mark for number in count(1) if (mark := style.format(number)) not in taken)
        pieces, hidden, done = [], {}, 0
        for start, end, kept in _joined(parts):
            left, right = text[start - 1 : start].isalnum(), text[end : end + 1].isalnum()
            hidden[mark := next(marks)] = _Hidden(kept, left, right)
            pieces += [text[done:start], " " * left, mark, " " * right]
            done = end
        return cls("".join([*pieces, text[done:]]), style, hidden)

    def restore(self, translation: str) -> str | None:
        """None unless each mark is there once."""
        if not self.hidden:
            return translation
        pieces = re.split(f"({_any_mark(self.style)})", translation)
        if sorted(mark for mark in pieces[1::2] if mark in self.hidden) != sorted(self.hidden):
            return None
        for place in range(1, len(pieces), 2):
            if part := self.hidden.get(pieces[place]):
                pieces[place] = part.text
                pieces[place - 1] = pieces[place - 1].rstrip(" " * part.joins_left)
                pieces[place + 1] = pieces[place + 1].lstrip(" " * part.joins_right)
        return "".join(pieces)


def _any_mark(style: str) -> str:
    return r"\d++".join(map(re.escape, style.split("{}")))


def _joined(parts: Iterable[Part]) -> list[Part]:
    runs: list[list[Part]] = []
    for part in sorted(parts, key=lambda part: (part.start, -part.end)):
        if not runs or part.start > runs[-1][-1].end:
            runs.append([part])
        elif part.start == runs[-1][-1].end:
            runs[-1].append(part)
    return [Part(run[0].start, run[-1].end, "".join(part.text for part in run)) for run in runs]
