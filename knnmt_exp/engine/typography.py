"""The memory's own quotation marks, apostrophes and spaces, which a model does not pick up."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from threading import Lock

from knnmt_exp.engine.placeholders import blanked, replaced
from knnmt_exp.formats.pair import Pair

SAMPLE = 5_000  # pairs
MIN_VOTES = 3
QUOTES = "`'\"“”„‘’‚«»‹›"
_QUOTATION = re.compile(
    rf"(?<!\w)([«‹]\s?|[{QUOTES}](?!\s))((?:[^{QUOTES}]|(?<=\w)['’](?=\w)){{1,200}}?)"
    rf"(\s?[»›]|(?<!\s)[{QUOTES}])(?!\w)"
)
_APOSTROPHE = re.compile(r"(?<=[^\W\d])['’](?=[^\W\d])")
_BEFORE_STOP = re.compile(r"(?<=\S)[ \u00a0\u202f]?(?=[:;!?](?:\s|$))")


class Typography:
    def __init__(self, stored: Iterable[Pair] = ()) -> None:
        """`stored` is read when a draft first needs it."""
        self._stored, self._lock = islice(stored, SAMPLE), Lock()
        self._votes: dict[str, Counter[tuple[str, ...]]] = {}

    def applied(self, source: str, draft: str) -> str:
        if found := next(_QUOTATION.finditer(blanked(source, filler="x")), None):
            draft = _requoted(draft, self._habit(found[1]) or self._habit("any quotation"))
        for pattern in (_APOSTROPHE, _BEFORE_STOP):
            places = list(pattern.finditer(blanked(draft, filler="x")))
            if places and (habit := self._habit(pattern.pattern)):
                draft = replaced(draft, ((*place.span(), habit[0]) for place in places))
        return draft

    def _habit(self, subject: str) -> tuple[str, ...]:
        """What most of the stored translations do, if they agree."""
        with self._lock:
            for pair in self._stored:
                for about, choice in _choices(pair):
                    self._votes.setdefault(about, Counter())[choice] += 1
        votes = self._votes.get(subject, Counter())
        most = (choice for choice, n in votes.items() if n >= MIN_VOTES and 2 * n > votes.total())
        return next(most, ())


def _choices(pair: Pair) -> Iterable[tuple[str, tuple[str, ...]]]:
    target = blanked(pair.target, filler="x")
    ours, theirs = _QUOTATION.findall(pair.source), _QUOTATION.findall(target)
    for (kind, *_), (opening, _, closing) in zip(ours, theirs, strict=False):
        yield from ((about, (opening, closing)) for about in (kind, "any quotation"))
    for pattern in (_APOSTROPHE, _BEFORE_STOP):
        yield from ((pattern.pattern, (choice,)) for choice in pattern.findall(target))


def _requoted(draft: str, marks: tuple[str, ...]) -> str:
    found = _QUOTATION.finditer(blanked(draft, filler="x")) if marks else ()
    return replaced(
        draft,
        (
            (*each.span(group), mark)
            for each in found
            for group, mark in zip((1, 3), marks, strict=True)
        ),
    )
