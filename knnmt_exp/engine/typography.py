"""The memory's quotation marks, spaces and names of arguments, which a model does not pick up."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from threading import Lock

import regex

from knnmt_exp.engine.repairs import Liberty, liberties_of
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.placeholders.grammar import PROTECTED, blanked
from knnmt_exp.placeholders.masking import replaced

SAMPLE = 5_000  # pairs
MIN_VOTES = 3
RULE_SHARE = 0.95  # of the translators' choices that must agree, for a draft to be rewritten
LIBERTY_SHARE = 0.02  # of the translations that must take a liberty, for a draft to keep it
QUOTES = "`'\"“”„‘’‚«»‹›"
_MARKS = frozenset(f"{QUOTES}:;!?")
_QUOTATION = regex.compile(
    rf"(?<![\w=])([«‹]\s?|[{QUOTES}](?!\s))((?:[^{QUOTES}]|(?<=\w)['’](?=\w)){{1,200}}?)"
    rf"(\s?[»›]|(?<!\s)[{QUOTES}])(?!\w)"
)
_APOSTROPHE = regex.compile(r"(?<=[^\W\d])['’](?=[^\W\d])")
_NAME = regex.compile(r"(?<![\w-])\p{Lu}{3,}+(?![\w-])")
_WORD = regex.compile(r"(?<![\w-])[^\W\d_]{3,}+(?![\w-])")
_HELP_ROW = regex.compile(r"[-\\]\S.{0,60}?\s{2,}\w")
_COLUMN_GAP = regex.compile(r"(?<=\S) {2,}+(?=[^\s-])")
_BEFORE_STOP = regex.compile(r"(?<=\S)[ \u00a0\u202f]?(?=[:;!?](?:\s|$))")


class Typography:
    def __init__(self, languages: LanguagePair, stored: Iterable[Pair] = ()) -> None:
        """`stored` is read when a draft first needs it."""
        self._languages = languages
        self._stored, self._lock = islice(stored, SAMPLE), Lock()
        self._votes: dict[str, Counter[tuple[str, ...]]] = {}

    @property
    def has_help_rows(self) -> bool:
        """Whether it stores an option and its description as one source."""
        return bool(self._habit("help"))

    def applied(self, source: str, draft: str) -> str:
        """Return the draft with the memory's quotation marks, apostrophes and spaces."""
        if quotation := _QUOTATION.search(blanked(source, filler="x")):
            draft = _requoted(draft, self._habit(quotation[1]) or self._habit("any quotation"))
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
        changes = ((*m.span(), new) for m in left for new in self._habit(m[0], 1, 0.5))
        renamed = replaced(translation, changes)
        return "\n".join(map(_realigned, translation.split("\n"), renamed.split("\n")))

    def allows(self, liberty: Liberty) -> bool:
        """Return whether the memory's translators depart from their sources in this way."""
        votes = self._votes_on(liberty)
        return votes["taken",] >= max(MIN_VOTES, LIBERTY_SHARE * votes.total())

    def _habit(
        self, subject: str, min_votes: int = MIN_VOTES, share: float = RULE_SHARE
    ) -> tuple[str, ...]:
        """Return what the stored translations do, if they agree."""
        votes = self._votes_on(subject)
        agreed = (c for c, n in votes.items() if n >= min_votes and n > share * votes.total())
        return next(agreed, ())

    def _votes_on(self, subject: str) -> Counter[tuple[str, ...]]:
        with self._lock:
            for pair in self._stored:
                liberties = liberties_of(pair.source, pair.target, self._languages).items()
                taken = ((name, ("taken",) if is_taken else ()) for name, is_taken in liberties)
                for about, choice in (*_choices(pair), *taken):
                    self._votes.setdefault(about, Counter())[choice] += 1
        return self._votes.get(subject, Counter())


def _choices(pair: Pair) -> Iterable[tuple[str, tuple[str, ...]]]:
    """Yield each subject on which the pair's translator made a choice, with that choice."""
    has_marks = not _MARKS.isdisjoint(pair.target)  # blanking is slow, and seldom needed
    target = blanked(pair.target, filler="x") if has_marks else pair.target
    quotations = zip(_QUOTATION.findall(pair.source), _QUOTATION.findall(target), strict=False)
    for (kind, *_), (opening, _, closing) in quotations:
        yield from ((about, (opening, closing)) for about in (kind, "any quotation"))
    names = _NAME.findall(pair.source)
    capitals = list(filter(str.isupper, _WORD.findall(pair.target)))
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
