"""Exact matches: across tag styles, accelerators, line breaks, and a final colon or ellipsis."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from knnmt_exp.engine.labels import (
    Accelerator,
    ending_as,
    split_accelerator,
    split_ending,
    without_marker,
)
from knnmt_exp.engine.layout import rewrapped
from knnmt_exp.formats.pair import Outcome, Pair, Segment, normalised
from knnmt_exp.placeholders.grammar import PLACEHOLDER, STAND_IN, argument_names, same_arguments

_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*+\r?\n\s*+")
_MARKUP = re.compile(r"⟦|</|<(?:br|hr|p|li)>|.*(?:=|/>$)", re.S)


@dataclass(frozen=True)
class _Source:
    """Two sources match if their `words` are equal."""

    text: str
    words: tuple[str, ...]  # what lies between its codes
    codes: list[str]
    accelerator: Accelerator | None

    @classmethod
    def of(cls, text: str, is_word: Callable[[str], bool]) -> "_Source":
        bare, accelerator = split_accelerator(normalised(text), is_word)
        words, ending = split_ending(bare)
        between, codes = _split_at_codes(words if ending.strip() in (":", "...", "…") else bare)
        return cls(text, tuple(between), codes, accelerator)


def _split_at_codes(text: str) -> tuple[list[str], list[str]]:
    """A code is an argument or markup. <Enter>, with no end tag, is a word in brackets."""
    words, codes, done = [], [], 0
    closed = set(re.findall(r"</([\w:.-]++)", text))
    for match in PLACEHOLDER.finditer(text):
        is_markup = match["tag"] and (_MARKUP.match(match[0]) or match[0][1:-1] in closed)
        if is_markup or match["by_order"] or match["by_name"]:
            words.append(text[done : match.start()])
            codes.append(match[0])
            done = match.end()
    return [*words, text[done:]], codes


def exact_match(
    segment: Segment, stored: Sequence[Pair], is_word: Callable[[str], bool], language: str
) -> Outcome | None:
    """Of `stored`, oldest first, the best by context, plural slot, likeness and date."""
    if not stored:
        return None
    ours, found = _Source.of(segment.text, is_word), []
    dates = accumulate((pair.date for pair in stored), max)  # without one, it is the newest so far
    for number, (pair, latest) in enumerate(zip(stored, dates, strict=True)):
        # A plural form may leave out its number, as "one file" does.
        may_differ = pair.plural is not None and pair.plural == segment.plural
        for source, target in ((pair.tagged_source, pair.tagged_target), pair[:2]):
            theirs = _Source.of(source.strip(), is_word)
            if (
                source
                and theirs.words == ours.words
                and (may_differ or same_arguments(source, target))
            ):
                if text := _adapted(target.strip(), theirs, ours, language):
                    rank = (
                        pair.context == segment.context,
                        pair.plural == segment.plural,
                        normalised(source) == normalised(segment.text),
                        not pair.context,
                        pair.date or latest,
                    )
                    found.append((rank, number, text, pair.context))
                break
    if not found:
        return None
    *_, text, context = max(found)
    unsure = context not in ("", segment.context) and any(
        other != text and its != context for *_, other, its in found
    )
    return Outcome(
        text, "memory", "the memory has several translations, for other contexts" * unsure
    )


def _adapted(target: str, theirs: _Source, ours: _Source, language: str) -> str | None:
    """Their translation, with what our source has in the place of what theirs has."""
    if theirs.accelerator != ours.accelerator and theirs.accelerator:
        target = without_marker(target, theirs.accelerator.marker)
    if theirs.codes != ours.codes and not (target := _recoded(target, theirs.codes, ours.codes)):
        return None
    if split_ending(theirs.text)[1] != split_ending(ours.text)[1]:
        target = ending_as(ours.text, target, language)
    if theirs.accelerator != ours.accelerator and ours.accelerator:
        target = ours.accelerator.put_in(target)
    if _LINE_BREAK.findall(theirs.text) != _LINE_BREAK.findall(ours.text):
        lines, breaks = _LINE_BREAK.split(ours.text), _LINE_BREAK.findall(ours.text)
        target = rewrapped(_LINE_BREAK.sub(" ", target), lines, breaks)
    return target


def _recoded(target: str, theirs: list[str], ours: list[str]) -> str:
    """Empty if a code has no counterpart, or if arguments that go by order would change places."""
    places = defaultdict(list)
    for place, name in reversed(list(enumerate(argument_names(theirs)))):
        places[name].append(place)
    (first, *words), codes = _split_at_codes(target)
    names = argument_names(codes)
    if sorted(names) != sorted(argument_names(theirs)):
        return ""
    order = [places[name].pop() for name in names]
    new = [code if theirs[n] == ours[n] else ours[n] for code, n in zip(codes, order, strict=True)]
    wanted = argument_names(ours)
    unnumbered = [n for n, name in zip(order, names, strict=True) if name != theirs[n]]
    hidden = [n for n in unnumbered if STAND_IN.match(ours[n])]
    if argument_names(new) != [wanted[place] for place in order] or hidden != sorted(hidden):
        return ""
    return first + "".join(code + after for code, after in zip(new, words, strict=True))
