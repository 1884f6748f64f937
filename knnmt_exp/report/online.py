"""Online runs: the bucket tables of the kNN-KMeans-MT paper, and the gain along a document."""

from collections.abc import Iterator

from knnmt_exp.report.figures import Plot, new_plot
from knnmt_exp.report.sweeps import Sweep
from knnmt_exp.report.tables import SKIPPED, Table, cell_name

STATISTICS = {"documents": "documents", "sentences": "mean sentences", "words": "mean source words"}


def _series(sweep: Sweep, field: str) -> tuple[list[str], dict[str, dict[str, float]]]:
    """The groups in order, and for each line of the sweep its value in each group."""
    series = {}
    for (cell, variant, system), record in sweep.records.items():
        values = {
            key.partition(".")[2]: value
            for key, value in record.items()
            if key.startswith(f"{field}.")
        }
        if values:
            label = [system, *map("{}={}".format, sweep.axes, variant)]
            series[", ".join(label + [cell_name(cell)] * (len(sweep.cells) > 1))] = values
    groups = {group for values in series.values() for group in values}
    return sorted(groups, key=lambda group: int(group.rstrip("+").split("-")[0])), series


def bucket_tables(sweep: Sweep) -> Iterator[Table]:
    buckets, series = _series(sweep, "buckets")
    if not buckets:
        return
    rows = [
        [label, *(f"{values[bucket]:.2f}" if bucket in values else SKIPPED for bucket in buckets)]
        for label, values in series.items()
    ]
    yield Table("buckets", "BLEU by sentences in the document", ["system", *buckets], rows)
    shared = sweep.shared(*(f"documents.{b}.{name}" for b in buckets for name in STATISTICS))
    rows = [
        [
            title,
            *(
                format(shared[key], ".6g")
                if (key := f"documents.{b}.{name}") in shared
                else SKIPPED
                for b in buckets
            ),
        ]
        for name, title in STATISTICS.items()
    ]
    yield Table("documents", "The documents in each bucket", ["statistic", *buckets], rows)


def position_plot(sweep: Sweep) -> Iterator[Plot]:
    positions, series = _series(sweep, "gain_by_position")
    if not positions:
        return
    plot, axes = new_plot(
        "position", "Gain along a document", "sentence number", "BLEU over the pre-trained model"
    )
    for label, values in series.items():
        axes.plot([*map(positions.index, values)], list(values.values()), marker="o", label=label)
    axes.set_xticks(range(len(positions)), positions)
    axes.axhline(0, color="grey", linewidth=1)
    axes.legend(fontsize="small", frameon=False)
    yield plot
