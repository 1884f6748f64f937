"""A sweep's scores by cell, which is what was translated, and by line, which is what translated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from knnmt_exp.report.runs import Run
from knnmt_exp.results import BASELINE, DOMAIN_TEXT, flatten, named_text

DOMAINS = ("upstream", "downstream")
# Scores that differ in one of these cannot be compared, so each value gets its own cell.
TEXT = ("split", "data.max_eval", "data.src", "data.tgt", "bleu.tokenizer")
DONE, MISSING, FAILED, SKIPPED = "done", "missing", "failed", "skipped"

Values = dict[str, str]


class Cell(NamedTuple):
    upstream: str
    downstream: str  # empty if the jobs name it differently
    text: str = ""  # if it is not simply the domain's split

    @property
    def is_skipped(self) -> bool:
        return self.upstream == self.downstream != "news"

    def __str__(self) -> str:
        if not self.downstream:
            return self.text or self.upstream
        text = f" ({self.text})" if self.text not in ("", self.downstream) else ""
        return f"{self.upstream} → {self.downstream}{text}"


class Line(NamedTuple):
    """A system, with only those swept values that make a difference to it."""

    system: str
    values: tuple[tuple[str, str], ...] = ()

    def without(self, axis: str) -> "Line":
        return Line(self.system, tuple(each for each in self.values if each[0] != axis))


@dataclass(frozen=True, eq=False)
class Entry:
    """One system of one job, finished or not."""

    cell: Cell
    seed: str
    system: str
    values: Values  # of the other axes, and of what a baseline changed
    status: str = DONE
    run: Run | None = None
    key: str = ""  # among the result's systems
    record: dict[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> object:
        """Equal for one system. Older results have only their scores to tell by."""
        older = ("bleu", "chrf", "knn.k", "knn.lambda", "knn.temperature")
        return self.record.get("recipe") or tuple(map(self.record.get, older))


class Sweep:
    """The axes are those asked for, finished or not."""

    def __init__(self, name: str, axes: dict[str, list[str]], runs: list[Run]) -> None:
        self.name, self.axes = name, axes
        latest = {tuple(map(run.point.get, axes)): run for run in runs}
        self.failed = [run for run in latest.values() if run.result.get("status") == FAILED]
        # If the last launch failed altogether, what was scored before still tells the layout.
        self.runs = [run for run in latest.values() if run.is_scored] or [
            run for run in runs if run.is_scored
        ]
        self.is_online = self.runs[0].result.get("stage") == "online"
        splits = {f"data.{run.result['settings'].get('split')}" for run in self.runs}
        self._text_axes = [axis for axis in axes if axis in (*TEXT, *splits)]
        self.entries = _with_baselines_placed(
            [
                entry
                for point in product(*axes.values())
                for entry in self._entries(dict(zip(axes, point, strict=True)), latest.get(point))
            ]
        )
        self.line_of = self._lines()
        self.cells = list(dict.fromkeys(entry.cell for entry in self.entries))
        self.upstreams = list(dict.fromkeys(cell.upstream for cell in self.cells))
        self.downstreams = list(dict.fromkeys(cell.downstream for cell in self.cells))
        systems = list(dict.fromkeys(entry.system for entry in self.entries))
        lines = dict.fromkeys(self.line_of[entry] for entry in self.entries)
        self.lines = sorted(lines, key=lambda line: systems.index(line.system))
        self.columns = list(dict.fromkeys(axis for line in lines for axis, _ in line.values))
        self._at: dict[tuple[Cell, Line], list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._at[entry.cell, self.line_of[entry]].append(entry)

    def at(self, cell: Cell, line: Line) -> list[Entry]:
        return self._at.get((cell, line), [])

    def scores(self, cell: Cell, line: Line, measure: str) -> list[float]:
        """One for each seed, or only one if the seed makes no difference."""
        by_recipe = {each.recipe: each.record.get(measure) for each in self.at(cell, line)}
        return [score for score in by_recipe.values() if score is not None]

    def has(self, measure: str) -> bool:
        return any(entry.record.get(measure) is not None for entry in self.entries)

    def groups(self, field: str) -> list[str]:
        """The names under a field of the records, such as 0-50 and 50-100, in order."""
        names = {
            key.partition(".")[2]
            for e in self.entries
            for key in e.record
            if key.startswith(f"{field}.")
        }
        return sorted(names, key=lambda name: int(name.rstrip("+").split("-")[0]))

    def runs_of(self, cell: Cell) -> list[Run]:
        return list(dict.fromkeys(e.run for e in self.entries if e.run and e.cell == cell))

    @property
    def scored_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if self.runs_of(cell)]

    @property
    def is_grid(self) -> bool:
        return len(self.upstreams) > 1 and not self._text_axes

    def grid_cell(self, upstream: str, downstream: str) -> Cell:
        return Cell(upstream, downstream, self.cells[0].text)

    def changes_nothing(self, axis: str) -> bool:
        """Whether its values gave the same scores wherever they met, as probes do when exact."""
        if axis == "system" or (axis == "combiner" and self.is_online):  # these add systems
            return False
        met: dict[object, dict[str, object]] = defaultdict(dict)
        for entry in self.entries:
            if entry.status == DONE and axis in entry.values:
                place = entry.cell, entry.seed, *_others(entry, axis)
                met[place][entry.values[axis]] = entry.record["bleu"], entry.record.get("chrf")
        return _is_idle(met.values())

    def domain_texts(self) -> dict[str, Path]:
        files = {run.result["downstream"]: run.folder / DOMAIN_TEXT for run in self.runs}
        return {domain: file for domain, file in files.items() if file.exists()}

    def _entries(self, point: Values, run: Run | None) -> Iterator[Entry]:
        cell, seed = self._cell(point), point.get("seed", "")
        values = {k: v for k, v in point.items() if k not in (*DOMAINS, "seed", *self._text_axes)}
        if run is None or not run.is_scored:
            status = FAILED if run in self.failed else SKIPPED if cell.is_skipped else MISSING
            yield from (Entry(cell, seed, each, values, status) for each in self._expected(point))
            return
        for key, record in run.result["systems"].items():
            differs = record.get("differs", {})
            own = values | differs if key == "baseline" else differs | values
            rest = {
                name: each for name, each in record.items() if name not in ("differs", "system")
            }
            yield Entry(cell, seed, record.get("system", key), own, DONE, run, key, flatten(rest))

    def _cell(self, point: Values) -> Cell:
        names = [{run.result[key] for run in self.runs} for key in DOMAINS]
        upstream, downstream = (
            point.get(key, min(found) if len(found) == 1 else "")
            for key, found in zip(DOMAINS, names, strict=True)
        )
        fixed = {named_text(run.result) for run in self.runs}
        texts = [_short(text) for text in fixed if text and len(fixed) == 1]
        for axis in self._text_axes:
            value, is_file = point[axis], axis not in TEXT
            if is_file and len(set(map(_short, self.axes[axis]))) == len(self.axes[axis]):
                value = _short(value)
            texts.append(value if is_file or axis == "split" else f"{axis}={value}")
        return Cell(upstream, downstream, ", ".join(dict.fromkeys(texts)))

    def _expected(self, point: Values) -> list[str]:
        """The systems that a job would have scored. Online, each combiner is a system."""
        deciding = [axis for axis in ("system", *["combiner"] * self.is_online) if axis in point]
        alike = (run for run in self.runs if all(run.point[a] == point[a] for a in deciding))
        found = dict.fromkeys(key for run in alike for key in run.result["systems"])
        named = [BASELINE if point[axis] == "fixed" else point[axis] for axis in deciding]
        return [key for key in found if key != "baseline"] or named[-1:]

    def _lines(self) -> dict[Entry, Line]:
        # For each axis and each setting of the others: in each cell, the recipe of each value.
        met: dict[object, dict[object, dict[str, object]]] = defaultdict(lambda: defaultdict(dict))
        for entry in (entry for entry in self.entries if entry.status == DONE):
            for axis, value in entry.values.items():
                met[_others(entry, axis)][entry.cell, entry.seed][value] = entry.recipe

        def matters(entry: Entry, axis: str, value: str) -> bool:
            if (axis == "combiner" and self.is_online) or (
                axis == "system" and value in (entry.system, BASELINE)
            ):
                return False  # the system's name says it
            known = met[_others(entry, axis)].values()
            return not (_is_idle(known) and any(value in each for each in known))

        return {
            entry: Line(
                entry.system,
                tuple(
                    each
                    for each in sorted(entry.values.items(), key=self._order)
                    if matters(entry, *each)
                ),
            )
            for entry in self.entries
        }

    def _order(self, setting: tuple[str, str]) -> tuple[int, str]:
        return [*self.axes, setting[0]].index(setting[0]), setting[0]


def _short(named: str) -> str:
    """A file's name, with its folder's if that says no more than `test`."""
    path = Path(named)
    is_split = path.name.partition(".")[0] in ("train", "dev", "test")
    return named if ":" in named else "/".join(path.parts[-1 - is_split :])


def _others(entry: Entry, axis: str) -> tuple[object, ...]:
    return axis, entry.system, frozenset(each for each in entry.values.items() if each[0] != axis)


def _is_idle(met: Iterable[dict[str, object]]) -> bool:
    """Whether several values met somewhere, and nowhere gave different things."""
    several = [set(found.values()) for found in met if len(found) > 1]
    return bool(several) and all(len(found) == 1 for found in several)


def _with_baselines_placed(entries: list[Entry]) -> list[Entry]:
    """A job's baseline that is another job's own system takes that one's name."""
    own = {(e.cell, e.seed, e.recipe): e for e in entries if e.run and e.key != "baseline"}
    twins = (own.get((e.cell, e.seed, e.recipe), e) if e.key == "baseline" else e for e in entries)
    return [replace(entry, values=twin.values) for entry, twin in zip(entries, twins, strict=True)]
