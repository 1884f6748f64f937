"""Online runs: the bucket tables of the kNN-KMeans-MT paper."""

from collections.abc import Iterator
from statistics import fmean

from knnmt_exp.report.sweeps import Cell, Line, Sweep
from knnmt_exp.report.tables import (
    MEASURES,
    Heading,
    Table,
    absence,
    by_line,
    column,
    figures_of,
    headings,
    label_headings,
)

STATISTICS = {"documents": "documents", "sentences": "mean sentences", "words": "mean source words"}
GROUPING = "sentences"


def bucket_tables(sweep: Sweep) -> Iterator[Table]:
    """For each set of documents: its statistics, and BLEU with the buckets' average."""
    every, cells = sweep.groups("buckets"), sweep.scored_cells
    for number, cell in enumerate(cells if every else (), 1):
        suffix, bleu = f"-{number}" * (len(cells) > 1), MEASURES["bleu"]
        cuts = [run.result["documents"] for run in sweep.runs_of(cell)]
        buckets = [bucket for bucket in every if any(bucket in each for each in cuts)]
        header = [Heading(bucket, GROUPING) for bucket in buckets]
        if all(each == cuts[0] for each in cuts):
            rows = [
                [title, *(f"{round(cuts[0][bucket][name], 1):g}" for bucket in buckets)]
                for name, title in STATISTICS.items()
            ]
            title = f"{cell}: the documents in each bucket"
            yield Table(f"documents{suffix}", title, headings("statistic") + header, rows)
        columns = [column(sweep, cell, f"buckets.{bucket}", bleu) for bucket in buckets]
        averages = [_averages(sweep, cell, line) for line in sweep.lines]
        columns.append(figures_of(averages, bleu, [absence(sweep, cell, n) for n in sweep.lines]))
        names, title = label_headings(sweep), f"{cell}: BLEU by the document's length"
        header = names + header + headings("average")
        note = "The average is that of the buckets."
        yield Table(f"buckets{suffix}", title, header, by_line(sweep, columns), len(names), note)


def _averages(sweep: Sweep, cell: Cell, line: Line) -> list[float]:
    records = {entry.recipe: entry.record for entry in sweep.at(cell, line) if entry.run}
    return [
        fmean(score for name, score in record.items() if name.startswith("buckets."))
        for record in records.values()
    ]
