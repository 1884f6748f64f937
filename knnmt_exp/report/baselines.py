"""What each score is tested against."""

import logging
import shlex
from collections.abc import Iterator
from statistics import fmean

from knnmt_exp.errors import UserError
from knnmt_exp.report.names import line_name
from knnmt_exp.report.sweeps import Cell, Entry, Line, Sweep
from knnmt_exp.results import BASELINE
from knnmt_exp.scoring.surface import paired_bootstrap

log = logging.getLogger(__name__)


def parse_baseline(text: str) -> dict[str, str]:
    """A bare word is a system."""
    try:
        words = [word if "=" in word else f"system={word}" for word in shlex.split(text)]
    except ValueError as error:
        raise UserError(f"baseline={text}: {error}.") from None
    return dict(word.split("=", 1) for word in words)


class Baselines:
    """The row of the sweep that the report names, if it has one; or else each job's own."""

    def __init__(self, sweep: Sweep, named: dict[str, str]) -> None:
        self._sweep, done = sweep, [entry for entry in sweep.entries if entry.run]
        self._values = {axis: value for axis, value in named.items() if axis != "system"}
        fitting = [entry for entry in done if self._values.items() <= entry.values.items()]
        systems = [entry.system for entry in fitting]
        system = named.get("system", BASELINE if BASELINE in systems else [*systems, ""][0])
        self._named = [entry for entry in fitting if named and entry.system == system]
        self._by_key = {(entry.run, entry.key): entry for entry in done}
        self.has_row = bool(self._named)
        if self._named and not all(run.sentences for run in sweep.runs):
            log.warning(
                "%s has runs that saved no sentences, so it keeps its own tests. Run it again.",
                sweep.name,
            )
            self._named = []

    @property
    def has_named(self) -> bool:
        return bool(self._named)

    def of(self, entry: Entry, default: str = BASELINE) -> list[Entry]:
        """It differs from the entry only in what was named. There may be none."""
        if entry.run is None:
            return []
        if self._named:
            found = [each for each in self._named if self._fits(entry, each)]
        else:
            own = self._by_key.get((entry.run, entry.run.result.get("baseline", default)))
            found = [own] if own else []
        line_of = self._sweep.line_of
        return [each for each in found if line_of[each] != line_of[entry]]

    def _fits(self, entry: Entry, other: Entry) -> bool:
        shared = (entry.values.keys() & other.values.keys()) - {"system", *self._values}
        return (
            (entry.cell, entry.seed) == (other.cell, other.seed)
            and all(entry.values[axis] == other.values[axis] for axis in shared)
            and bool(entry.run and other.run and entry.run.text == other.run.text)
        )

    def _tests(self, entry: Entry, measure: str) -> Iterator[tuple[float, float]]:
        for other in self.of(entry):
            if entry.run is None or other.run is None:
                continue
            if not self._named:
                field = "against_baseline" if "baseline" in entry.run.result else "against_knn"
                if (difference := entry.record.get(f"{field}.{measure}.difference")) is not None:
                    yield difference, entry.record[f"{field}.{measure}.p_value"]
            elif (ours := entry.run.scored(entry.key, measure)) and (
                theirs := other.run.scored(other.key, measure)
            ):
                test = paired_bootstrap(ours, theirs)
                yield test["difference"], test["p_value"]

    def test(self, entry: Entry, measure: str) -> tuple[float, float] | None:
        return next(self._tests(entry, measure), None)

    def mark(self, cell: Cell, line: Line, measure: str) -> str:
        """Only what holds for every seed, and against every baseline that the line met."""
        tests = [t for entry in self._sweep.at(cell, line) for t in self._tests(entry, measure)]
        signs = {difference > 0 for difference, _ in tests}
        p_value = max((p_value for _, p_value in tests), default=1)
        if len(signs) != 1 or p_value >= 0.05:
            return ""
        return ("†‡" if True in signs else "↓⇓")[p_value < 0.01]

    def gain(self, cell: Cell, line: Line, measure: str, default: str = BASELINE) -> float | None:
        gains = [
            entry.record[measure] - other.record[measure]
            for entry in self._sweep.at(cell, line)
            for other in self.of(entry, default)
            if measure in entry.record and measure in other.record
        ]
        return fmean(gains) if gains else None

    def name(self, default: str = BASELINE) -> str | None:
        sweep = self._sweep
        lines = {sweep.line_of[other] for e in sweep.entries for other in self.of(e, default)}
        if not lines:
            return None
        first = min(lines)
        shared = tuple(each for each in first.values if all(each in line.values for line in lines))
        if any(line.system != first.system for line in lines):
            return "each job's baseline"
        name = line_name(Line(first.system, shared), sweep.is_online)
        return name if len(lines) == 1 else f"{name} with the same other settings"
