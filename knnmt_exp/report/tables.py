"""A sweep's scores as tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from knnmt_exp.report.sweeps import Cell, Sweep, Variant

MISSING, SKIPPED = "missing", "–"
# Name in result.json: title, decimals.
MEASURES = {
    "bleu": ("BLEU", 2),
    "chrf": ("chrF", 2),
    "comet": ("COMET", 4),
    "retrieval_accuracy.all": ("Retrieval accuracy on dev, %", 1),
    "retrieval_accuracy.content": ("Retrieval accuracy on dev without stop words, %", 1),
}
MARKS = "† ‡ better and ↓ ⇓ worse than knn, at p < 0.05 and p < 0.01 in a paired bootstrap."


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]


def is_skipped(cell: Cell) -> bool:
    return cell[0] == cell[1] != "news"


def cell_name(cell: Cell) -> str:
    return " → ".join(cell)


def _entry(sweep: Sweep, cell: Cell, variant: Variant, system: str, measure: str) -> str:
    record = sweep.records.get((cell, variant, system))
    if record is None:
        return SKIPPED if is_skipped(cell) else MISSING
    if record.get(measure) is None:
        return SKIPPED
    p_value = record.get(f"against_knn.{measure}.p_value", 1)
    marks = "†‡" if record.get(f"against_knn.{measure}.difference", 0) > 0 else "↓⇓"
    mark = marks[p_value < 0.01] if p_value < 0.05 else ""
    return f"{record[measure]:.{MEASURES[measure][1]}f}{mark}"


def _grid(sweep: Sweep, measure: str) -> tuple[list[str], list[list[str]]]:
    """The layout of the paper's Table 1."""
    columns = [(upstream, system) for upstream in sweep.upstreams for system in sweep.systems]

    def mean(upstream: str, system: str) -> str:
        cells = [cell for cell in sweep.cells if cell[0] == upstream and not is_skipped(cell)]
        values = [sweep.value(cell, (), system, measure) for cell in cells]
        found = [value for value in values if value is not None]
        whole = found and len(found) == len(cells)  # a mean of some cells would mislead
        return f"{fmean(found):.{MEASURES[measure][1]}f}" if whole else SKIPPED

    rows = [
        [down, *(_entry(sweep, (up, down), (), system, measure) for up, system in columns)]
        for down in sweep.downstreams
    ]
    header = ["downstream", *(f"{upstream}: {system}" for upstream, system in columns)]
    return header, [*rows, ["mean", *(mean(*column) for column in columns)]]


def _by_variant(sweep: Sweep, measure: str) -> tuple[list[str], list[list[str]]]:
    rows = [
        [*variant, system, *(_entry(sweep, cell, variant, system, measure) for cell in sweep.cells)]
        for variant in sweep.variants
        for system in sweep.systems_of(variant)
    ]
    return [*sweep.axes, "system", *map(cell_name, sweep.cells)], rows


def score_tables(sweep: Sweep) -> list[Table]:
    layout = _grid if sweep.is_grid else _by_variant
    signatures = sweep.runs[-1].result["signatures"]
    tables = []
    for measure in filter(sweep.has, MEASURES):
        title = MEASURES[measure][0] + (
            f" ({signatures[measure]})" if measure in signatures else ""
        )
        tables.append(Table(measure.replace(".", "_"), title, *layout(sweep, measure)))
    return tables


def difference_table(differences: Mapping[Cell, float]) -> Table:
    domains = list(dict.fromkeys(first for first, _ in differences))
    rows = [[a, *(f"{differences[a, b]:.3f}" for b in domains)] for a in domains]
    return Table("differences", "Domain difference (1 − TF-IDF cosine)", ["domain", *domains], rows)


def long_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """One row for each cell, variant and system, for further analysis."""
    rows = []
    for cell in sweep.cells:
        for variant in sweep.variants:
            for system in sweep.systems_of(variant):
                record = sweep.records.get((cell, variant, system), {})
                status = "done" if record else "skipped" if is_skipped(cell) else MISSING
                point = dict(zip(sweep.axes, variant, strict=True))
                place = {"upstream": cell[0], "downstream": cell[1], **point, "system": system}
                rows.append(place | {"status": status} | record)
    return rows
