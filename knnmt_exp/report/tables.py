"""A sweep's scores as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from knnmt_exp.report import captions
from knnmt_exp.report.baselines import Baselines
from knnmt_exp.report.names import symbol, system_name
from knnmt_exp.report.sweeps import DONE, FAILED, MISSING, Cell, Line, Sweep

DASH = "–"
WIDEST = 8  # cells side by side


class Measure(NamedTuple):
    title: str
    decimals: int = 2
    is_score: bool = True  # so the highest is the best
    unit: float = 1


# By their names in result.json.
MEASURES = {
    "bleu": Measure("BLEU"),
    "chrf": Measure("chrF"),
    "comet": Measure("COMET", 4),
    "general.bleu": Measure("BLEU on data.general"),
    "retrieval_accuracy.all": Measure("Retrieval accuracy on dev, %", 1),
    "retrieval_accuracy.content": Measure("Retrieval accuracy on dev without stop words, %", 1),
    "efficiency.tokens_per_second": Measure("tokens/s", 0, False),
    "efficiency.seconds": Measure("Seconds to decode", 1, False),
    "efficiency.keys": Measure("Keys in the store", 0, False),
    "efficiency.store_bytes": Measure("store, MB", 1, False, 1e6),
}
SUMMARY = ("bleu", "chrf", "comet", "efficiency.tokens_per_second", "efficiency.store_bytes")


class Best(str):
    """An entry that is set in bold."""


class Heading(NamedTuple):
    text: str
    group: str = ""  # stands over its neighbours too

    def __str__(self) -> str:
        return f"{self.group}: {self.text}" if self.group else self.text


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: Sequence[Heading]
    rows: list[list[str]]
    labels: int = 1  # the columns that name a row
    note: str = ""
    is_prose: bool = False  # sentences in any script, which are for the screen


def headings(*texts: object) -> list[Heading]:
    return [Heading(str(text)) for text in texts]


def label_headings(sweep: Sweep) -> list[Heading]:
    return headings("system", *map(symbol, sweep.columns))


def labels(sweep: Sweep, line: Line) -> list[str]:
    values = dict(line.values)
    name = system_name(line.system, sweep.is_online)
    return [name, *(values.get(axis, DASH) for axis in sweep.columns)]


def absence(sweep: Sweep, cell: Cell, line: Line) -> str:
    statuses = {entry.status for entry in sweep.at(cell, line)}
    return next((each for each in (FAILED, MISSING) if each in statuses), DASH)


def figures_of(
    scores: Sequence[Sequence[float]],
    measure: Measure,
    absent: Sequence[str],
    marks: Sequence[str] = (),
) -> list[str]:
    """A column's entries: the mean over seeds, its deviation, its mark, and the best in bold."""
    places, column = measure.decimals, []
    means = [round(fmean(each) / measure.unit, places) if each else None for each in scores]
    known = [mean for mean in means if mean is not None]
    best = max(known) if measure.is_score and len(set(known)) > 1 else None
    for row, (each, mean) in enumerate(zip(scores, means, strict=True)):
        if mean is None:
            column.append(absent[row])
            continue
        text = f"{mean:,.{places}f}"
        if len(each) > 1:
            text += f" ± {stdev(each) / measure.unit:,.{places}f}"
        text += marks[row] if marks else ""
        column.append(Best(text) if mean == best else text)
    return column


def column(
    sweep: Sweep, cell: Cell, name: str, measure: Measure, baselines: Baselines | None = None
) -> list[str]:
    """One entry for each line."""
    lines, seeds = sweep.lines, len(sweep.axes.get("seed", ()))
    if len({run.text for run in sweep.runs_of(cell)}) > 1:  # as when models differ in languages
        measure = measure._replace(is_score=False)
    marks = [baselines.mark(cell, line, name) if baselines else "" for line in lines]
    for row, line in enumerate(lines):
        done = {entry.seed for entry in sweep.at(cell, line) if entry.status == DONE}
        marks[row] += f" ({len(done)} of {seeds} seeds)" * (len(done) < seeds)
    scores = [sweep.scores(cell, line, name) for line in lines]
    return figures_of(scores, measure, [absence(sweep, cell, line) for line in lines], marks)


def by_line(sweep: Sweep, columns: Sequence[Sequence[str]]) -> list[list[str]]:
    rows = zip(sweep.lines, *columns, strict=True)
    return [[*labels(sweep, line), *entries] for line, *entries in rows]


def _means(sweep: Sweep, upstream: str, name: str) -> list[str]:
    """Over the cells of one upstream domain, seed by seed."""
    cells = [cell for cell in sweep.cells if cell.upstream == upstream and not cell.is_skipped]

    def mean(line: Line) -> list[float]:
        by_seed = [{e.seed: e.record.get(name) for e in sweep.at(cell, line)} for cell in cells]
        scores = [[each.get(seed) for each in by_seed] for seed in sweep.axes.get("seed", [""])]
        if not cells or any(None in each for each in scores):  # a mean of some would mislead
            return []
        varies = any(len(sweep.scores(cell, line, name)) > 1 for cell in cells)
        return [fmean(score or 0 for score in each) for each in scores][: None if varies else 1]

    return figures_of([*map(mean, sweep.lines)], MEASURES[name], [DASH] * len(sweep.lines))


def _layout(
    sweep: Sweep, name: str, baselines: Baselines
) -> tuple[list[Heading], list[list[str]], int]:
    columns = {cell: column(sweep, cell, name, MEASURES[name], baselines) for cell in sweep.cells}
    names = label_headings(sweep)
    if not sweep.is_grid or (sweep.columns and len(sweep.cells) <= WIDEST):
        return names + headings(*sweep.cells), by_line(sweep, list(columns.values())), len(names)
    blocks = {
        down: [columns[sweep.grid_cell(up, down)] for up in sweep.upstreams]
        for down in sweep.downstreams
    }
    blocks["mean"] = [_means(sweep, upstream, name) for upstream in sweep.upstreams]
    if sweep.columns:
        rows = [[down, *row] for down, block in blocks.items() for row in by_line(sweep, block)]
        header = [Heading(upstream, "upstream") for upstream in sweep.upstreams]
        return headings("downstream") + names + header, rows, 1 + len(names)
    # The layout of the paper's Table 1.
    header = [
        Heading(system_name(line.system), up) for up in sweep.upstreams for line in sweep.lines
    ]
    rows = [[down, *(text for each in block for text in each)] for down, block in blocks.items()]
    return headings("downstream") + header, rows, 1


def _signed(sweep: Sweep, name: str) -> str:
    signatures = dict.fromkeys(run.result["signatures"].get(name) for run in sweep.runs)
    found = "; ".join(filter(None, signatures))
    return MEASURES[name].title + (f" ({found})" if found else "")


def score_tables(sweep: Sweep, baselines: Baselines) -> Iterator[Table]:
    marks, timed = captions.marks(sweep, baselines), captions.timed_on(sweep)
    for name in filter(sweep.has, MEASURES):
        is_tested = name in sweep.runs[-1].result["signatures"]
        note = marks if is_tested else timed if "second" in name else ""
        title = _signed(sweep, name)
        title = title if name in ("bleu", "chrf", "comet") else title[0].upper() + title[1:]
        yield Table(name.replace(".", "_"), title, *_layout(sweep, name, baselines), note)
    if sweep.has(SUMMARY[-1]) and len(sweep.scored_cells) <= WIDEST // 2:
        cells = [cell for cell in sweep.cells if not cell.is_skipped]
        shown = [(cell, name) for cell in cells for name in filter(sweep.has, SUMMARY)]
        header = [Heading(MEASURES[name].title, str(cell)) for cell, name in shown]
        rows = by_line(sweep, [column(sweep, c, n, MEASURES[n], baselines) for c, n in shown])
        names, title = label_headings(sweep), f"Quality and cost. {_signed(sweep, 'bleu')}"
        yield Table("summary", title, names + header, rows, len(names), f"{marks} {timed}".strip())


def settings_table(sweep: Sweep) -> Iterator[Table]:
    names, rows = ("knn.k", "knn.lambda", "knn.temperature", "index"), []
    for cell in sweep.scored_cells:
        for line in sweep.lines:
            records = [entry.record for entry in sweep.at(cell, line) if "knn.k" in entry.record]
            found = [dict.fromkeys(_plain(each.get(name)) for each in records) for name in names]
            rows += [[str(cell), *labels(sweep, line), *map(", ".join, found)]] * bool(records)
    if rows:
        header = headings("domain") + label_headings(sweep)
        used = [Heading(symbol(name), "used") for name in names]
        yield Table("settings", "Retrieval as it was run", header + used, rows, len(header))


def _plain(value: object) -> str:
    return DASH if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def failure_table(sweep: Sweep) -> Iterator[Table]:
    rows = [[*run.point.values(), run.result["error"]] for run in sweep.failed]
    if rows:
        header = headings(*sweep.axes, "error")
        yield Table("failed", "Jobs that failed", header, rows, len(header), is_prose=True)


def difference_table(differences: Mapping[tuple[str, str], float]) -> Table:
    domains = list(dict.fromkeys(first for first, _ in differences))
    rows = [[a, *(f"{differences[a, b]:.3f}" for b in domains)] for a in domains]
    title = "Domain difference (1 − TF-IDF cosine)"
    return Table("differences", title, headings("domain", *domains), rows)


def long_rows(sweep: Sweep, baselines: Baselines) -> list[dict[str, Any]]:
    """One row for each cell, swept value and system, for further analysis."""
    rows: dict[object, dict[str, Any]] = {}
    for entry in sorted(sweep.entries, key=lambda entry: sweep.cells.index(entry.cell)):
        cell, line = entry.cell, sweep.line_of[entry]
        # An online job also scores its baselines, to which its own combiner does not apply.
        values = dict(line.values) if sweep.is_online else entry.values
        point = entry.run.point if entry.run else {}
        row: dict[str, Any] = {"upstream": cell.upstream, "downstream": cell.downstream}
        row |= {"text": cell.text} if cell.text else {}
        row |= {a: v for a, v in point.items() if a not in entry.values} | values
        row |= {"seed": entry.seed} if entry.seed else {}
        row |= {"system": entry.system, "status": entry.status} | entry.record
        for name in ("bleu", "chrf", "comet") if baselines.has_named else ():
            test = baselines.test(entry, name) or (None, None)
            if name in entry.record:
                fields = (f"against_baseline.{name}.{each}" for each in ("difference", "p_value"))
                row |= zip(fields, test, strict=True)
        rows.setdefault((cell, entry.seed, entry.system, frozenset(values.items())), row)
    return list(rows.values())
