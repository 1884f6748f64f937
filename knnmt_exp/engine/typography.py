"""The memory's quotation marks, spaces and names of arguments, which a model does not pick up."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from threading import Lock

from knnmt_exp.formats.pair import Pair
from knnmt_exp.placeholders.grammar import PROTECTED, blanked
from knnmt_exp.placeholders.masking import replaced

SAMPLE = 5_000  # pairs
QUOTES = "`'\"“”„‘’‚«»‹›"
_QUOTATION = re.compile(
    rf"(?<!\w)([«‹]\s?|[{QUOTES}](?!\s))((?:[^{QUOTES}]|(?<=\w)['’](?=\w)){{1,200}}?)"
    rf"(\s?[»›]|(?<!\s)[{QUOTES}])(?!\w)"
)
_APOSTROPHE = re.compile(r"(?<=[^\W\d])['’](?=[^\W\d])")
_NAME = re.compile(r"(?<![\w-])[A-Z]{3,}+(?![\w-])")
_WORD = re.compile(r"(?<![\w-])[^\W\d_]{3,}+(?![\w-])")
_HELP_ROW = re.compile(r"[-\\]\S.{0,60}?\s{2,}\w")
_COLUMN_GAP = re.compile(r"(?<=\S) {2,}+(?=[^\s-])")
_BEFORE_STOP = re.compile(r"(?<=\S)[ \u00a0\u202f]?(?=[:;!?](?:\s|$))")


class Typography:
    def __init__(self, stored: Iterable[Pair] = ()) -> None:
        """`stored` is read when a draft first needs it."""
        self._stored, self._lock = islice(stored, SAMPLE), Lock()
        self._votes: dict[str, Counter[tuple[str, ...]]] = {}

    @property
    def has_help_rows(self) -> bool:
        """Whether it stores an option and its description as one source."""
        return bool(self._habit("help"))

    def applied(self, source: str, draft: str) -> str:
        if found := next(_QUOTATION.finditer(blanked(source, filler="x")), None):
            draft = _requoted(draft, self._habit(found[1]) or self._habit("any quotation"))
        for pattern in (_APOSTROPHE, _BEFORE_STOP):
            places = list(pattern.finditer(blanked(draft, filler="x")))
            if places and (habit := self._habit(pattern.pattern)):
                draft = replaced(draft, ((*place.span(), habit[0]) for place in places))
        return draft

    def with_names(self, source: str, translation: str) -> str:
        """The FILE of --output=FILE is translated as in the memory, wherever it stands."""
        names = set(_NAME.findall(source))
        free = PROTECTED.sub(lambda m: m[0] if m["option"] else "x" * len(m[0]), translation)
        left = (each for each in _NAME.finditer(free) if each[0] in names)
        changes = ((*m.span(), new) for m in left for new in self._habit(m[0], 1))
        renamed = replaced(translation, changes)
        return "\n".join(map(_realigned, translation.split("\n"), renamed.split("\n")))

    def _habit(self, subject: str, min_votes: int = 3) -> tuple[str, ...]:
        """What most of the stored translations do, if they agree."""
        with self._lock:
            for pair in self._stored:
                for about, choice in _choices(pair):
                    self._votes.setdefault(about, Counter())[choice] += 1
        votes = self._votes.get(subject, Counter())
        most = (choice for choice, n in votes.items() if n >= min_votes and 2 * n > votes.total())
        return next(most, ())


def _choices(pair: Pair) -> Iterable[tuple[str, tuple[str, ...]]]:
    target = blanked(pair.target, filler="x")
    ours, theirs = _QUOTATION.findall(pair.source), _QUOTATION.findall(target)
    for (kind, *_), (opening, _, closing) in zip(ours, theirs, strict=False):
        yield from ((about, (opening, closing)) for about in (kind, "any quotation"))
    names, capitals = (
        _NAME.findall(pair.source),
        list(filter(str.isupper, _WORD.findall(pair.target))),
    )
    kept = set(names) & set(capitals)
    gone, new = (
        list(dict.fromkeys(word for word in side if word not in kept)) for side in (names, capitals)
    )
    yield from ((name, (name,)) for name in kept)
    if len(gone) == len(new):
        yield from ((name, (word,)) for name, word in zip(gone, new, strict=True))
    if _HELP_ROW.match(pair.source):
        yield "help", ("in rows",)
    for pattern in (_APOSTROPHE, _BEFORE_STOP):
        yield from ((pattern.pattern, (choice,)) for choice in pattern.findall(target))


def _realigned(before: str, after: str) -> str:
    """The second column stays where it was, if there is room."""
    old, new = _COLUMN_GAP.search(before), _COLUMN_GAP.search(after)
    if not (old and new and _HELP_ROW.match(before.lstrip())):
        return after
    return f"{after[: new.start()]}  ".ljust(old.end()) + after[new.end() :]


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
