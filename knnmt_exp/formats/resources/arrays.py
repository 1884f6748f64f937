"""Matching the items of a translated array with the source's, after items were added or moved."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from knnmt_exp.formats.record import State, ValueRecord
from knnmt_exp.formats.resources.value import Value

Item = Sequence[Value]  # the messages in one item of an array
_GONE = "gone"  # the `changed_source` of an item that was moved to the end
_POSITION = re.compile(r"(?<![^/])\d++(?![^/])")


class Row(NamedTuple):
    """An item of the merged array, by its positions in the existing output and in the source."""

    output: int | None
    source: int | None


class ArrayAligner:
    """Aligns arrays by the source that each item was made for, and moves the record to match."""

    def __init__(self, keys: Iterable[str], recorded: Mapping[str, ValueRecord]) -> None:
        """`keys` are those of the output's values. `recorded` may know of others, now vacant."""
        self.records = {key: recorded.get(key) for key in keys}
        self._vacated = {key: known for key, known in recorded.items() if key not in self.records}
        self.unaligned: set[str] = set()  # the keys in arrays that must stay as they are
        self.problems: list[str] = []
        # Where each value was recorded, to find one that a person has moved within its array.
        self._recorded_keys = {
            (_POSITION.sub("*", key), known.value): key for key, known in recorded.items()
        }

    def align(
        self,
        name: str,
        outputs: Sequence[Item],
        sources: Sequence[Item],
        key_at: Callable[[int], str],
    ) -> list[Row]:
        """Return the merged array: a row for each source item, then people's items that have none.

        The keys of an item's values start with `key_at(position)`.
        """
        known = self._records_of([value for item in outputs for value in item], key_at(0)[:-1])
        made_for = [
            [known[value.key].source if value.key in known else value.digest for value in item]
            for item in outputs
        ]
        matches = _matches(made_for, [[value.digest for value in item] for item in sources])
        is_guess = any(
            value.text and value.key not in known
            for position, item in enumerate(outputs)
            if position not in matches
            for value in item
        )
        if is_guess and len(outputs) != len(sources):
            self.unaligned.update(value.key for item in (*outputs, *sources) for value in item)
            self.problems.append(
                f"array {name} has {len(outputs)} item(s) and its source {len(sources)}, so it "
                "stays as it is. Add an empty item wherever one is missing, or delete the extra."
            )
            return [Row(position, None) for position in range(len(outputs))]
        in_use = [n for n, item in enumerate(outputs) if n in matches or not self._is_spare(item)]
        _match_reworded(matches, in_use, len(sources))
        # A person's translation of a known source is never guessed onto another.
        bound = {
            position
            for position, item in enumerate(outputs)
            if any(v.key in known and _is_human(v, known[v.key]) for v in item)
        }
        _match_by_position(matches, bound, len(outputs), len(sources))
        by_source = {source: output for output, source in matches.items()}
        rows = [Row(by_source.get(position), position) for position in range(len(sources))]
        for position, item in enumerate(outputs):
            if position not in matches and any(_is_human(v, known.get(v.key)) for v in item):
                rows.append(Row(position, None))
                self.problems.append(
                    f"array {name} ends with a person's translation whose source is gone. "
                    "Move it or delete it."
                )
        self._move_records(rows, outputs, known, key_at)
        return rows

    def _is_spare(self, item: Item) -> bool:
        """Whether an earlier run moved the item to the end, and no person has moved it since."""
        records = (self.records.get(value.key) for value in item)
        return any(known and known.changed_source == _GONE for known in records)

    def _records_of(self, values: Sequence[Value], prefix: str) -> dict[str, ValueRecord]:
        """Return what is known of each value, also if a person has edited it or moved it.

        `prefix` starts the keys of their array.
        """
        recorded = {value.key: known for value in values if (known := self.records.get(value.key))}
        unchanged = {
            v.key for v in values if v.key in recorded and recorded[v.key].value == v.digest
        }
        moved_from: dict[str, str] = {}
        vacated: dict[str, ValueRecord] = {}
        for value in values:
            former = self._recorded_keys.get((_POSITION.sub("*", value.key), value.digest), "")
            if former in self._vacated and former.startswith(prefix):
                vacated[value.key] = self._vacated[former]
            is_recorded = former in recorded and recorded[former].value == value.digest
            if is_recorded and unchanged.isdisjoint([value.key, former]):
                moved_from[value.key] = former
        edited_or_same = {key: key for key in recorded.keys() - moved_from.values()}
        found = {key: recorded[former] for key, former in (edited_or_same | moved_from).items()}
        return found | {key: vacated[key] for key in vacated.keys() - unchanged}

    def _move_records(
        self,
        rows: Sequence[Row],
        outputs: Sequence[Item],
        known: Mapping[str, ValueRecord],
        key_at: Callable[[int], str],
    ) -> None:
        present = {value.key for item in outputs for value in item if value.key in self.records}
        for key in present:
            del self.records[key]
        for position, row in enumerate(rows):
            if row.output is not None:
                for key in (value.key for value in outputs[row.output] if value.key in present):
                    within_item = key.removeprefix(key_at(row.output))
                    record = known.get(key)
                    if record and row.source is None:
                        record = record._replace(changed_source=_GONE)
                    self.records[key_at(position) + within_item] = record


def _is_human(value: Value, known: ValueRecord | None) -> bool:
    is_unedited = known and known.value == value.digest and known.state != State.HUMAN
    return bool(value.text) and not is_unedited


def _matches(made_for: Sequence[list[str]], sources: Sequence[list[str]]) -> dict[int, int]:
    """Return the source position of each output item that was made for all of it, or for a part."""

    def whole(digests: list[str]) -> Iterable[Hashable]:
        return [tuple(sorted(digests))]

    matches: dict[int, int] = {}
    taken: set[int] = set()
    for signatures in (whole, list):
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, digests in enumerate(sources):
            for signature in () if position in taken else signatures(digests):
                waiting[signature].append(position)
        for position, digests in enumerate(made_for):
            # A part that several items share, such as "Read more", tells nothing.
            queues = (waiting[signature] for signature in signatures(digests))
            for queue in (queue for queue in queues if signatures is whole or len(queue) == 1):
                if queue and position not in matches and queue[0] not in taken:
                    matches[position] = queue.popleft()
                    taken.add(matches[position])
    return matches


def _match_reworded(matches: dict[int, int], positions: Sequence[int], source_count: int) -> None:
    """Match each run of other items with as many new sources between the same two neighbours."""
    taken, start = set(matches.values()), 0
    run: list[int] = []
    for position in (*positions, None):
        if position is not None and position not in matches:
            run.append(position)
            continue
        end = source_count if position is None else matches[position]
        if len(run) == end - start and taken.isdisjoint(range(start, end)):
            matches.update(zip(run, range(start, end), strict=True))
        run, start = [], end + 1


def _match_by_position(
    matches: dict[int, int], bound: set[int], output_count: int, source_count: int
) -> None:
    """Match each other item that is not `bound` with the free source after its predecessor's.

    If the arrays are equally long, those that are then left are matched in order.
    """
    free = set(range(source_count)) - set(matches.values())
    following = 0
    for position in range(output_count):
        if position not in matches and position not in bound and following in free:
            matches[position] = following
            free.remove(following)
        following = matches.get(position, following - 1) + 1
    if output_count == source_count:
        unmatched = sorted(set(range(output_count)) - matches.keys() - bound)
        matches.update(zip(unmatched, sorted(free), strict=False))
