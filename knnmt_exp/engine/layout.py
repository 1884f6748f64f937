"""Taking a text apart into sentences, and putting their translations into the same layout."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import regex
import sentencex

from knnmt_exp.language.rules import LanguagePair, Rules, length_in_letters
from knnmt_exp.placeholders.grammar import PICTURE, PLACEHOLDER, PROTECTED, TAG, blanked

LONG = 300  # characters, past which any stop ends a sentence, and a list is taken apart
LONGEST = 1_000  # letters; the model never gets more at once
LIST_ITEM = 40  # characters, up to which the mean part between commas is an item of a list
_EDGE = regex.compile(rf"(?:\s|{TAG}|{PICTURE})++")
_IN_BRACKETS = regex.compile(r"<[^\W\d_]{4,}+>")
_BULLET = regex.compile(r"(?:[-*•+–·>#]++|\d++[.)])\s++")
_GAP = regex.compile(r"(?<!\s)(?:\s{2,}+|[\n\r\t\f\v])")
# Sentence ends that a splitter for prose does not know.
_OTHER_END = regex.compile(
    rf"<(?:br|hr|/?(?:p|li|div|td|h\d))\s*+/?>|(?<=[.!?])(?:{TAG})\s*+(?=\p{{Lu}})"
    rf"|(?<=\S)\s{PICTURE}{{1,9}}+\s(?=\p{{Lu}}\p{{Ll}})"
)
_ANY_STOP = regex.compile(r"(?<=[\p{Sentence_Terminal};:]) ++|(?<=[。！？；])")
_COMMA = regex.compile(r"[,،] |[，、]")
_SPACE = regex.compile(" ")
_BETWEEN_LETTERS = regex.compile(r"(?<=[^\0])(?=[^\0\p{M}])")
_NEW_ROW = regex.compile(rf"{_BULLET.pattern}|--?\w|\w[\w ]{{0,24}}:(?:\s|$)")
# The first column of command-line help.
_USAGE = regex.compile(
    r"--?[\w?]\S*+(?:[ ,|]++(?:[-<\[{]\S*+|[A-Z][A-Z_\d:.,=-]*+(?![a-z])\S*+))*+"
)


@dataclass(frozen=True)
class Layout:
    """The largest pieces that `stored` knows are not taken apart."""

    languages: LanguagePair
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
            if core and (match := self.stored(core)) is not None:
                return before + match + after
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
                wraps = [gap for gap in breaks if "\n" in gap]
                written += [rewrapped(paragraph, lines, wraps), gap]
                usage = ""
            first = number + 1
        return "".join(written)

    def _sentences(self, text: str, usage: str) -> str:
        bullet = _BULLET.match(text)
        start = bullet.end() if bullet else 0
        sentences = _cut(text[start:], _ends(text[start:], self.languages.source))[::2]
        written = [self._sentence(sentences[0], usage)]
        for sentence in sentences[1:]:
            written[-1] = self._with_gap(written[-1])
            written.append(self._sentence(sentence, ""))
        return "".join([text[:start], *written])

    def _sentence(self, text: str, usage: str) -> str:
        """Translate one sentence, in several parts if a model would lose some of it."""
        pieces = _shortened(text)
        for place, piece in enumerate(pieces):
            if place % 2 == 0:
                draft = partial(self._drafted, usage if place == 0 else "")
                pieces[place] = self._within(piece, draft)
            elif _COMMA.fullmatch(piece):
                target = self.languages.target
                pieces[place] = target.mark("comma") + target.sentence_gap
        return "".join(pieces)

    def _drafted(self, usage: str, sentence: str) -> str:
        return self.drafted(sentence, usage)

    def _with_gap(self, sentence: str) -> str:
        """Chinese and Japanese have no space after a sentence, and other languages have."""
        source, target = self.languages
        if source.sentence_gap == target.sentence_gap or not target.is_known:
            return sentence
        if not target.sentence_gap:
            return regex.sub(r"(?<=[。！？]) \Z", "", sentence)
        return f"{sentence} " if target.ending_of(sentence) else sentence


def _core(text: str) -> tuple[int, int]:
    """An inline tag that stands apart from the words may be one of them, as a name is."""
    runs, start, end = list(_EDGE.finditer(text)), 0, len(text)
    if runs and runs[0].start() == 0:
        apart = regex.search(r"⟦\d++⟧ $", runs[0][0])
        start = apart.start() if apart else runs[0].end()
    if runs and runs[-1].end() == len(text):
        apart = regex.match(r" ⟦\d++⟧", runs[-1][0])
        end = runs[-1].start() + (apart.end() if apart else 0)
    return start, max(start, end)


def _cut(text: str, gaps: Iterable[tuple[int, int]]) -> list[str]:
    """What lies between the gaps and the gaps, in turn."""
    places = [place for span in gaps for place in span]
    return [text[start:end] for start, end in pairwise([0, *places, len(text)])]


def _is_column(before: str, gap: str) -> bool:
    return bool(gap) and "\n" not in gap and not before.endswith((".", "!", "?"))


def _is_usage(cell: str, gap: str) -> bool:
    is_keyword = _is_column(cell, gap) and bool(regex.match(r"[a-z][\w-]*+$|--?\w|[\\\[]", cell))
    is_heading = bool(
        regex.fullmatch(r"\n {4,}", gap) and regex.fullmatch(r"[a-z]\w*+|[A-Z_]++", cell)
    )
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


def _ends(text: str, rules: Rules) -> list[tuple[int, int]]:
    # sentencex panics at some spaces that take several bytes.
    prose = regex.sub(r"[^\S\n]", " ", blanked(text, PROTECTED, "X"))
    boundaries = sentencex.get_sentence_boundaries(rules.code, prose)
    ends = {boundary["end_index"] for boundary in boundaries}
    ends = {
        end for end in ends if prose[end - 1 : end].isspace() or prose[end - 1 : end] > "\u3000"
    }
    ends |= {match.end() for match in _OTHER_END.finditer(text)}
    return [(end, end) for end in sorted(ends) if 0 < end < len(text)]


def _shortened(sentence: str) -> list[str]:
    """Return the parts of a long sentence and the gaps between them, in turn."""
    if len(sentence) <= LONG:
        return [sentence]
    prose = blanked(sentence)
    stops = [stop.span() for stop in _ANY_STOP.finditer(prose)]
    gaps: list[tuple[int, int]] = []
    for (_, start), stop in pairwise([(0, 0), *stops, (len(prose), len(prose))]):
        gaps += [*_gaps_in_clause(prose, start, stop[0]), stop]
    return _cut(sentence, gaps[:-1])


def _gaps_in_clause(prose: str, start: int, end: int) -> list[tuple[int, int]]:
    """Return where to cut a long list, or a clause that is longer than `LONGEST`."""
    commas = [comma.span() for comma in _COMMA.finditer(prose, start, end)]
    length = length_in_letters(prose[start:end].replace("\0", ""))
    if end - start > LONG and end - start < LIST_ITEM * len(commas):
        size = LONG // 2
    elif length > LONGEST:
        size = LONG * (end - start) // length
    else:
        return []
    gaps, done = [], start
    while end - done > size:
        window = done + size // 3, done + size
        for pattern in (_COMMA, _SPACE, _BETWEEN_LETTERS):
            if places := [place.span() for place in pattern.finditer(prose, *window)]:
                gaps.append(places[-1])
                break
        done = places[-1][1] if places else done + size // 2
    return gaps


def rewrapped(text: str, lines: Sequence[str], breaks: Sequence[str]) -> str:
    """Break a translation at its spaces, about where the source's lines broke."""
    spaces = (
        [match.start() for match in regex.finditer(" ", blanked(text, PLACEHOLDER))]
        if breaks
        else []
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
