"""The order in time of rival translations: which come later, and which are superseded.

docs/stores.md states the rules for users.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

from knnmt_exp.formats.pair import Pair, normalised

EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Stored(NamedTuple):
    """A pair, its place in a store, and when it arrived."""

    edition: int  # 0 as first built, then higher for each later addition
    shard: int
    number: int
    pair: Pair
    added: datetime | None = None  # None in edition 0


class Slot(NamedTuple):
    """What a pair is a translation of. Pairs with the same slot are rivals."""

    source: str
    context: str
    plural: int | None

    @classmethod
    def of(cls, pair: Pair) -> "Slot":
        return cls(normalised(pair.source), pair.context, pair.plural)

    def covering(self) -> set["Slot"]:
        """Return itself and the wider slots: a pair with no context or plural form covers all."""
        wider = product((self.context, ""), (self.plural, None))
        return {Slot(self.source, context, plural) for context, plural in wider}


def parse_date(text: str) -> datetime | None:
    """Return the time in an ISO 8601 text, or None. A time with no zone is taken as UTC."""
    try:
        time = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def time_made(pair: Pair, added: datetime) -> datetime:
    """Return when a pair that was added at `added` counts as made.

    That is its date, but never after it was added. A date that cannot be read may be an old one,
    so it must not beat a correction.
    """
    if not pair.date.strip():
        return added
    return min(parse_date(pair.date) or EARLIEST, added)


def in_time_order(rivals: Iterable[Stored]) -> list[Stored]:
    """Return the pairs oldest first. Of two with one time, the later to arrive comes last.

    A built pair with no date counts as the newest of those before it in the corpus. No built pair
    counts as made after the first addition, whatever its date says.
    """
    arrived = sorted(rivals, key=lambda stored: stored[:3])
    first_addition = min((stored.added for stored in arrived if stored.added), default=LATEST)
    newest_built, keys = EARLIEST, {}
    for stored in arrived:
        stated = parse_date(stored.pair.date)
        if stored.added:
            made = time_made(stored.pair, stored.added)
        else:
            stated = stated or newest_built
            newest_built, made = max(newest_built, stated), min(stated, first_addition)
        keys[stored] = made, stored.edition, stated or made
    return sorted(arrived, key=keys.__getitem__)


def superseded_among(oldest_first: Sequence[Stored]) -> set[Stored]:
    """Return the pairs that a later one replaces.

    Built pairs never replace each other, since a corpus's variants are all evidence for retrieval.
    Within one addition, a pair with no context leaves those with a context alone.
    """
    later_editions: dict[Slot, set[int]] = defaultdict(set)
    superseded = set()
    for stored in reversed(oldest_first):
        slot = Slot.of(stored.pair)
        by_same_addition = stored.edition > 0 and stored.edition in later_editions[slot]
        by_another = any(not later_editions[wider] <= {stored.edition} for wider in slot.covering())
        if by_same_addition or by_another:
            superseded.add(stored)
        later_editions[slot].add(stored.edition)
    return superseded


def without_repeats(pairs: Sequence[Pair], as_corrections: bool) -> list[Pair]:
    """Return the pairs of one addition that are worth storing, in their order.

    A wording that occurs twice keeps its latest date. Of rivals that would all count as made now,
    only the last is kept.
    """
    oldest_first = sorted(range(len(pairs)), key=lambda index: time_made(pairs[index], LATEST))
    targets: dict[Slot, set[str]] = defaultdict(set)
    kept = []
    for index in reversed(oldest_first):
        pair = pairs[index]
        target, later_targets = normalised(pair.target), targets[Slot.of(pair)]
        is_made_now = as_corrections or not pair.date.strip()
        if target not in later_targets and not (is_made_now and later_targets):
            kept.append(index)
        later_targets.add(target)
    return [pairs[index] for index in sorted(kept)]


class Wordings:
    """The translations that some stored pairs have had, for telling what is new in an import."""

    def __init__(self, stored: Iterable[Pair], current_oldest_first: Iterable[Pair]) -> None:
        self._stored = {(Slot.of(pair), normalised(pair.target)) for pair in stored}
        self._newest = {Slot.of(pair): normalised(pair.target) for pair in current_oldest_first}
        self._stored_under = self._by_covering_slot(self._stored)
        self._newest_under = self._by_covering_slot(self._newest.items())

    @staticmethod
    def _by_covering_slot(wordings: Iterable[tuple[Slot, str]]) -> dict[Slot, set[str]]:
        targets = defaultdict(set)
        for slot, target in wordings:
            for wider in slot.covering():
                targets[wider].add(target)
        return targets

    def is_current(self, pair: Pair) -> bool:
        """Whether the pair is the newest of its slot, or of every slot that it covers."""
        slot, target = Slot.of(pair), normalised(pair.target)
        return self._newest.get(slot) == target or self._newest_under[slot] == {target}

    def is_superseded(self, pair: Pair) -> bool:
        """Whether the store has had this wording, and a newer one has taken its place."""
        slot, target = Slot.of(pair), normalised(pair.target)
        if (slot, target) in self._stored:
            return not self.is_current(pair)
        return target in self._stored_under[slot] and target not in self._newest_under[slot]
