"""What can be told about a draft without knowing its language."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from knnmt_exp.formats.pair import Pair
from knnmt_exp.placeholders.grammar import (
    ADDRESS,
    LONG_OPTION,
    PLACEHOLDER,
    PROTECTED,
    TAG,
    same_placeholders,
)

NUMBER = re.compile(r"(?:(?<![^\s(])[-−])?\d++(?:[.,:]\d++|[ \u00a0\u202f]\d{3}(?!\d))*+")
_THOUSANDS = re.compile(r"[., \u00a0\u202f](?=\d{3}(?!\d))")
# Symbols that are the same in most languages. Some write the byte as o.
UNIT = re.compile(
    r"(?<=\d)[ \u00a0\u202f-]?(%|°[CF]|[kKMGTPE]i?[Bo]|[kMG]?(?:Hz|Wh?|Pa)|[mk]?[VA]h?|[mµμnck]m"
    r"|m[gLl]|[µμk]g|mcg|Nm|[mµμn]s|lbs?|oz|ft|psi|bar|mph|rpm|dB|px|[gm])(?![\w'’])"
)
_COUNT_IN_COMPOUND = re.compile(r"(?:%(?:\d\$|\(\w++\))?[lz]*+[dun]|\{(?:n|count)\}++)[- ]?-\w")
_ARTICLES = {"a", "an", "the", "please"}


class Severity(IntEnum):
    NONE = 0
    REMARK = 1  # the draft is flagged
    DOUBT = 2  # likewise, unless another attempt does better
    TERM = 3  # likewise, though any other doubt is preferred to it
    FAULT = 4  # the draft is not used


class Problem(NamedTuple):
    severity: Severity = Severity.NONE
    reason: str = ""


def problem_of(source: str, draft: str) -> Problem:
    """The worst."""
    if reason := next(_faults(source, draft), ""):
        return Problem(Severity.FAULT, reason)
    if (words := words_of(source)) == words_of(draft):  # as one word may well be
        return Problem(
            Severity.DOUBT if len(words) > 1 else Severity.REMARK, "it is the same as its source"
        )
    if reason := next(_doubts(source, draft), ""):
        return Problem(Severity.DOUBT, reason)
    left = [" ".join(run) for run in _runs(source, 2) & _runs(draft, 2) if min(map(len, run)) > 3]
    return Problem(Severity.REMARK, f"“{min(left)}” is as in the source") if left else Problem()


def _faults(source: str, draft: str) -> Iterator[str]:
    if not same_placeholders(source, draft) or _strays(draft) - _strays(source):
        yield "a placeholder did not survive"
    ours, theirs = (
        Counter((m.lastgroup, m[0]) for m in PROTECTED.finditer(t)) for t in (source, draft)
    )
    for kind, part in ours - theirs:
        yield f"the {kind or 'placeholder'} {part} did not survive"
    for _, part in theirs - ours:
        if re.fullmatch(rf"{ADDRESS}|{LONG_OPTION}|-[a-zA-Z]|/\w++/.*", part):
            yield f"the model invented {part}"
    words, drafted = (PLACEHOLDER.sub(" ", text) for text in (source, draft))
    if _numbers(words) != _numbers(drafted):
        yield "a number changed"
    units, their_units = (_units(PLACEHOLDER.sub("0", text)) for text in (source, draft))
    if units - their_units:
        yield "a unit changed"
    for sign in _signs(words) - _signs(drafted):
        yield f"the sign {sign} did not survive"
    if _size(source) > 4 * _size(draft) + 20 or not any(map(str.isalpha, drafted)):
        yield "the model dropped most of it"
    if _size(draft) > 3 * _size(source) + 20 or (
        re.match(r"\W*\([A-Z]{2}\)", draft) and "(" not in source
    ):
        yield "the model invented text"


def _doubts(source: str, draft: str) -> Iterator[str]:
    if _runs(source, 3) & _runs(draft, 3):
        yield "some of it is still in the source language"
    stops = [len(re.findall(r"\w\w[.!?]\W*\s\W*[A-Z]", text)) for text in (source, draft)]
    if _size(source) > 1.6 * _size(draft) + 10 or stops[0] > stops[1]:
        yield "some of it may be missing"
    if _size(draft) > (1.4 if stops[1] > stops[0] else 2) * _size(source) + 15:
        yield "some of it may be invented"
    ours, theirs = _spans(source), _spans(draft)
    shrunk = (_size(a) > 2.5 * _size(b) + 2 for a, b in zip(ours, theirs, strict=False))
    if list(map(bool, ours)) != list(map(bool, theirs)) or any(shrunk):
        yield "its tags may be misplaced"
    if any(span.islower() and len(span) > 3 for span in set(ours) & set(theirs)):
        yield "the text inside a tag is still in the source language"
    if len(_COUNT_IN_COMPOUND.findall(draft)) > len(_COUNT_IN_COMPOUND.findall(source)):
        yield "a count became part of a compound"
    for check, reason in (
        ("brackets", "its brackets differ"),
        ("doublewords", "it repeats a word"),
    ):
        if not _passes(check, source, draft) and _passes(check, source, source):
            yield reason


def echoes(source: str, draft: str, similar: Iterable[Pair]) -> bool:
    """Whether the draft has just the words of a stored translation whose source says otherwise."""
    said, drafted = set(words_of(source)) - _ARTICLES, words_of(draft)
    twins = [set(words_of(p.source)) - _ARTICLES for p in similar if words_of(p.target) == drafted]
    return bool(twins) and said not in twins


def words_of(text: str) -> list[str]:
    bare = PROTECTED.sub(" ", re.sub(r"[&_](?=\w)", "", text) if len(text) < 80 else text)
    return re.findall(r"[^\W\d_]+", bare.casefold())


def _strays(text: str) -> Counter[str]:
    """In a format string, these would be taken for the start of a placeholder."""
    bare = PLACEHOLDER.sub("", text)
    return Counter(re.findall(r"[{}⟦⟧%]" if "%" in text and bare != text else r"[{}⟦⟧]", bare))


def _numbers(text: str) -> Counter[str]:
    """Whatever their separators: 1,200.5 is 1.200,5, and 2.5 is not 25."""
    found = (each.replace("−", "-") for each in NUMBER.findall(text))
    whole = (each if each.lstrip("-")[0] == "0" else _THOUSANDS.sub("", each) for each in found)
    return Counter(re.sub("[,:]", ".", each) for each in whole)


def _units(text: str) -> Counter[str]:
    return Counter(
        re.sub("o$", "B", unit).lower().replace("lbs", "lb") for unit in UNIT.findall(text)
    )


def is_sign(character: str) -> bool:
    return unicodedata.category(character) in ("No", "So", "Sc", "Sm")


def _signs(text: str) -> Counter[str]:
    return Counter(filter(is_sign, text))


def _size(text: str) -> int:
    """In bytes, which make a character of Chinese count as the few letters that it stands for."""
    return sum(len(word.encode()) if word > "\u3000" else len(word) for word in text.split())


def _runs(text: str, length: int) -> set[tuple[str, ...]]:
    """So many words in a row, in lower case and so hardly a name."""
    runs = re.findall(r"(?<![\w-])[a-z]++(?: [a-z]++\b)++", PROTECTED.sub("\0", text))
    return {
        tuple(run[n : n + length])
        for run in map(str.split, runs)
        for n in range(len(run) - length + 1)
    }


def _spans(text: str) -> list[str]:
    """The words between each two tags in a row."""
    tags = pairwise(re.finditer(TAG, text))
    return [
        " ".join(re.findall(r"\w+", PROTECTED.sub("0", text[a.end() : b.start()]))) for a, b in tags
    ]


@cache
def _toolkit() -> Any:
    from translate.filters import checks  # slow to import

    return checks


def _passes(check: str, source: str, draft: str) -> bool:
    with suppress(_toolkit().FilterFailure):
        return bool(getattr(_toolkit().StandardChecker(), check)(source, draft))
    return False
