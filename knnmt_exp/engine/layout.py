"""Taking a text apart into sentences, and putting their translations into the same layout."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import sentencex

from knnmt_exp.placeholders.grammar import PLACEHOLDER, PROTECTED, TAG, blanked

LONG = 300  # characters, past which any stop ends a sentence
_PICTURE = r"[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\ufe0f\u200d]*+"
_EDGE = re.compile(rf"(?:\s|{TAG}|{_PICTURE})++")
_IN_BRACKETS = re.compile(r"<[^\W\d_]{4,}+>")
_BULLET = re.compile(r"(?:[-*•+–·>#]++|\d++[.)])\s++")
_GAP = re.compile(r"(?<!\s)(?:\s{2,}+|[\n\r\t\f\v])")
# Sentence ends that a splitter for prose does not know.
_OTHER_END = re.compile(
    rf"<(?:br|hr|/?(?:p|li|div|td|h\d))\s*+/?>|(?<=[.!?])(?:{TAG})\s*+(?=[A-Z])"
    rf"|(?<=\S)\s(?:{_PICTURE}){{1,9}}+\s(?=[A-Z][a-z])"
)
_ANY_STOP = re.compile(r"(?<=[.!?;:]) ++")
_NEW_ROW = re.compile(rf"{_BULLET.pattern}|--?\w|\w[\w ]{{0,24}}:(?:\s|$)")
# The first column of command-line help.
_USAGE = re.compile(r"--?[\w?]\S*+(?:[ ,|]++(?:[-<\[{]\S*+|[A-Z][A-Z_\d:.,=-]*+(?![a-z])\S*+))*+")


@dataclass(frozen=True)
class Layout:
    """The largest pieces that `stored` knows are not taken apart."""

    language: str
    stored: Callable[[str], str | None]
    drafted: Callable[[str, str], str]  # from a sentence, and any option that it describes

    def translated(self, text: str) -> str:
        if _IN_BRACKETS.fullmatch(text) and self.stored(text) is None:  # as in <none>
            return f"<{self.translated(text[1:-1])}>"
        return self._within(text, self._blocks)

    def _within(self, text: str, translate: Callable[[str], str]) -> str:
        """Spaces, tags and pictures at the edges stay where they are."""
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        for span in dict.fromkeys([(start, max(start, end)), _core(text)]):
            before, core, after = text[: span[0]], text[span[0] : span[1]], text[span[1] :]
            if core and (found := self.stored(core)) is not None:
                return before + found + after
        return before + (core and translate(core)) + after

    def _blocks(self, text: str) -> str:
        """Columns and lines stand alone, but for the lines of a wrapped paragraph."""
        spans = [gap.span() for gap in _GAP.finditer(blanked(text, PLACEHOLDER))]
        pieces = _cut(text, spans)
        cells, gaps, written, first = pieces[::2], [*pieces[1::2], ""], [], 0
        usage = ""
        for number, gap in enumerate(gaps):
            if gap and _goes_on(text, spans[number], cells[number + 1], gaps[number + 1]):
                continue
            lines, breaks = cells[first : number + 1], gaps[first:number]
            if len(lines) == 1 and _is_usage(lines[0], gap):
                written += [lines[0], gap]
                usage = f"{usage} {lines[0]}"[-LONG:].lstrip()
            else:
                paragraph = self._within(" ".join(lines), partial(self._sentences, usage=usage))
                wraps = [each for each in breaks if "\n" in each]
                written += [rewrapped(paragraph, lines, wraps), gap]
                usage = ""
            first = number + 1
        return "".join(written)

    def _sentences(self, text: str, usage: str) -> str:
        bullet = _BULLET.match(text)
        start = bullet.end() if bullet else 0
        pieces = [
            each
            for piece in _cut(text[start:], _ends(text[start:], self.language))
            for each in _shortened(piece)
        ]
        first = self._within(pieces[0], lambda sentence: self.drafted(sentence, usage))
        rest = (self._within(piece, lambda each: self.drafted(each, "")) for piece in pieces[1:])
        return "".join([text[:start], first, *rest])


def _core(text: str) -> tuple[int, int]:
    """An inline tag that stands apart from the words may be one of them, as a name is."""
    runs, start, end = list(_EDGE.finditer(text)), 0, len(text)
    if runs and runs[0].start() == 0:
        apart = re.search(r"⟦\d++⟧ $", runs[0][0])
        start = apart.start() if apart else runs[0].end()
    if runs and runs[-1].end() == len(text):
        apart = re.match(r" ⟦\d++⟧", runs[-1][0])
        end = runs[-1].start() + (apart.end() if apart else 0)
    return start, max(start, end)


def _cut(text: str, gaps: Iterable[tuple[int, int]]) -> list[str]:
    """What lies between the gaps and the gaps, in turn."""
    places = [place for span in gaps for place in span]
    return [text[start:end] for start, end in pairwise([0, *places, len(text)])]


def _is_column(before: str, gap: str) -> bool:
    return bool(gap) and "\n" not in gap and not before.endswith((".", "!", "?"))


def _is_usage(cell: str, gap: str) -> bool:
    is_keyword = _is_column(cell, gap) and bool(re.match(r"[a-z][\w-]*+$|--?\w|[\\\[]", cell))
    is_heading = bool(re.fullmatch(r"\n {4,}", gap) and re.fullmatch(r"[a-z]\w*+|[A-Z_]++", cell))
    return is_keyword or is_heading or bool(_USAGE.fullmatch(cell))


def _goes_on(text: str, span: tuple[int, int], following: str, next_gap: str) -> bool:
    """Whether a sentence runs on across this gap."""
    (start, end), gap = span, text[span[0] : span[1]]
    line = text[max(0, start - 200) : start].rpartition("\n")[2].strip()
    if gap == "  ":  # a slip, unless it follows an option, a keyword or a stop
        return (
            line[-1:].islower() and " " in line and line[0] != "-" and text[end : end + 1].isalpha()
        )
    if gap.count("\n") != 1 or len(line) < 20 or len(words := line.split()) < 3:
        return False
    is_synopsis = line[0] in "-\\" and line[1] != " " and "  " not in line
    if (
        is_synopsis
        or line[-1] in ".!?:;"
        or _NEW_ROW.match(following)
        or _is_column(following, next_gap)
    ):
        return False
    hangs = line[-1] == "," or (words[-1].islower() and (len(words[-1]) <= 3 or len(line) >= 60))
    return hangs or following[:1].islower() or (len(line) >= 50 and not following[:2].istitle())


def _ends(text: str, language: str) -> list[tuple[int, int]]:
    prose = blanked(text, PROTECTED, "X")
    found = sentencex.get_sentence_boundaries(language.partition("-")[0], prose)
    ends = {each["end_index"] for each in found}
    ends = {
        end for end in ends if prose[end - 1 : end].isspace() or prose[end - 1 : end] > "\u3000"
    }
    ends |= {match.end() for match in _OTHER_END.finditer(text)}
    return [(end, end) for end in sorted(ends) if 0 < end < len(text)]


def _shortened(sentence: str) -> list[str]:
    stops = _ANY_STOP.finditer(blanked(sentence)) if len(sentence) > LONG else ()
    return _cut(sentence, (stop.span() for stop in stops))


def rewrapped(text: str, lines: Sequence[str], breaks: Sequence[str]) -> str:
    """Break a translation at its spaces, about where the source's lines broke."""
    spaces = (
        [match.start() for match in re.finditer(" ", blanked(text, PLACEHOLDER))] if breaks else []
    )
    lengths = list(accumulate(map(len, lines)))
    pieces, done, free = [], 0, 0
    for length, line_break in zip(lengths, breaks, strict=False):
        wanted = len(text) * length / max(lengths[-1], 1)
        if free < len(spaces):
            after = min(bisect_left(spaces, wanted, free), len(spaces) - 1)
            free = 1 + min({max(free, after - 1), after}, key=lambda n: abs(spaces[n] - wanted))
            pieces += [text[done : spaces[free - 1]], line_break]
            done = spaces[free - 1] + 1
    return "".join([*pieces, text[done:]])
