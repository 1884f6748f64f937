"""Stretches of a document's text, whose translations are spliced into the document's own markup."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import accumulate, groupby
from typing import NamedTuple

from knnmt_exp.formats.pair import Segment
from knnmt_exp.placeholders.masking import Masks, replaced


class Kind(Enum):
    """What a piece of a paragraph is."""

    TEXT = "text"
    OPENING = "opening"
    CLOSING = "closing"
    WHOLE = "whole"  # markup that encloses no text for translation


class Piece(NamedTuple):
    """Text, or the markup between two texts."""

    kind: Kind
    text: str
    passages: Sequence["Passage"] = ()  # inside this markup, such as a link's title


# Given a translation's text and restored markup in turn, returns it as the format writes it.
# It raises ValueError if the format cannot hold it.
Writer = Callable[[list[str]], str]


@dataclass
class Passage:
    """One segment, and the span that its translation replaces."""

    start: int
    end: int
    segment: Segment
    write: Writer
    masks: Masks = field(default_factory=Masks)
    markup: Mapping[str, Sequence[Piece]] = field(default_factory=dict)  # by inline tag
    before: Sequence[Piece] = ()  # markup that encloses all of the text
    after: Sequence[Piece] = ()

    def with_nested(self) -> Iterator["Passage"]:
        """Yield this passage, then those inside its markup."""
        yield self
        for pieces in (self.before, *self.markup.values(), self.after):
            for piece in pieces:
                yield from piece.passages

    def written(self, translation: str, replacements: Mapping[int, str]) -> str:
        """Return what replaces the span. `replacements` has those of nested passages, by `id`."""

        def restored(pieces: Sequence[Piece]) -> str:
            return "".join(spliced(piece.text, piece.passages, replacements) for piece in pieces)

        parts = self.masks.split(translation.strip())
        if self._least_depth(parts[1::2]) < self._least_depth(list(self.markup)):
            raise ValueError("its inline tags would overlap")
        for number in range(1, len(parts), 2):
            pieces = self.markup[parts[number]]
            _move_spaces_outside(parts, number, {piece.kind for piece in pieces})
            parts[number] = restored(pieces)
        return self.write(["", restored(self.before), *parts, restored(self.after), ""])

    def _least_depth(self, tags: Sequence[str]) -> int:
        """Return how far the nesting falls below its start, as it does if a tag closes early."""
        steps = {Kind.OPENING: 1, Kind.CLOSING: -1}
        kinds = (piece.kind for tag in tags for piece in self.markup[tag])
        return min(accumulate((steps.get(kind, 0) for kind in kinds), initial=0))


def passage_of(
    start: int, end: int, pieces: Sequence[Piece], write: Writer, dialect: str = ""
) -> Passage:
    """Return the passage for a paragraph's pieces. Each run of markup becomes one inline tag."""
    runs = [list(run) for _, run in groupby(pieces, lambda piece: piece.kind == Kind.TEXT)]
    before: list[Piece] = []
    after: list[Piece] = []
    if len(runs) == 3 and (runs[0][-1].kind, runs[2][0].kind) == (Kind.OPENING, Kind.CLOSING):
        before, after, runs = runs[0], runs[2], [runs[1]]
    masks = Masks("".join(piece.text for piece in pieces if piece.kind == Kind.TEXT))
    texts, markup = [], {}
    for run in runs:
        text = "".join(piece.text for piece in run)
        if run[0].kind != Kind.TEXT:
            text = masks.hide(text)
            markup[text] = run
        texts.append(text)
    segment = Segment("".join(texts).strip(" "), dialect=dialect)
    return Passage(start, end, segment, write, masks, markup, before, after)


def spliced(text: str, passages: Sequence[Passage], replacements: Mapping[int, str]) -> str:
    """Return the text with the replacement of each passage that has one."""
    changed = (passage for passage in passages if id(passage) in replacements)
    return replaced(text, ((p.start, p.end, replacements[id(p)]) for p in changed))


def _move_spaces_outside(parts: list[str], number: int, kinds: set[Kind]) -> None:
    """A model may put spaces inside a pair of tags, where they would break Markdown's emphasis."""
    before, after = parts[number - 1], parts[number + 1]
    if kinds == {Kind.OPENING} and after.startswith(" "):
        space = " " if re.match(r"[^\s(\[„“«‘]", before[-1:]) else ""
        parts[number - 1], parts[number + 1] = before + space, after.lstrip(" ")
    elif kinds == {Kind.CLOSING} and before.endswith(" "):
        space = " " if re.match(r"[^\s.,:;!?)\]“”»’]", after) else ""
        parts[number - 1], parts[number + 1] = before.rstrip(" "), space + after
