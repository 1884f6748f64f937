"""The paper's figures, drawn from a sweep."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import StatisticsError, correlation, linear_regression

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from knnmt_exp.report.sweeps import Cell, Sweep
from knnmt_exp.report.tables import MISSING, SKIPPED, cell_name, is_skipped

GAIN = "BLEU of revised keys over kNN-MT"


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    figure: Figure


def new_plot(name: str, title: str, x: str, y: str) -> tuple[Plot, Axes]:
    figure = Figure(figsize=(5.6, 3.8), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return Plot(name, title, figure), axes


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _heat_map(
    axes: Axes,
    values: Mapping[Cell, float],
    columns: Sequence[str],
    rows: Sequence[str],
    signed: bool,
) -> None:
    limit = max(map(abs, values.values())) or 1
    shades = [[values.get((column, row), math.nan) for column in columns] for row in rows]
    colours, low = ("RdBu", -limit) if signed else ("Blues", 0)
    axes.imshow(shades, colours, vmin=low, vmax=limit, aspect="auto")
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    for y, row in enumerate(rows):
        for x, column in enumerate(columns):
            value = values.get((column, row))
            absent = SKIPPED if is_skipped((column, row)) else MISSING
            text = absent if value is None else format(value, "+.2f" if signed else ".2f")
            ink = "white" if abs(value or 0) > 0.6 * limit else "black"
            axes.text(x, y, text, ha="center", va="center", color=ink)


def gain_map(sweep: Sweep) -> Iterator[Plot]:
    if sweep.is_grid and sweep.gains():
        plot, axes = new_plot("gains", GAIN, "upstream", "downstream")
        _heat_map(axes, sweep.gains(), sweep.upstreams, sweep.downstreams, signed=True)
        yield plot


def curves(sweep: Sweep) -> Iterator[Plot]:
    """For each numeric axis, a line for each system, cell and value of the other axes."""
    for place, (axis, values) in enumerate(sweep.axes.items()):
        try:
            ordered = sorted(values, key=float)
        except ValueError:
            continue
        plot, axes = new_plot(axis, f"BLEU against {axis}", axis, "BLEU")
        names = [name for name in sweep.axes if name != axis]
        others = dict.fromkeys((*v[:place], *v[place + 1 :]) for v in sweep.variants)
        for cell in (cell for cell in sweep.cells if not is_skipped(cell)):
            for rest in others:
                for system in sweep.systems:
                    variants = [(*rest[:place], value, *rest[place:]) for value in ordered]
                    scores = [_or_nan(sweep.value(cell, v, system, "bleu")) for v in variants]
                    label = [system, cell_name(cell), *map("{}={}".format, names, rest)]
                    axes.plot([*map(float, ordered)], scores, marker="o", label=", ".join(label))
        axes.legend(fontsize="small", frameon=False)
        yield plot


def retrieval_bars(sweep: Sweep) -> Iterator[Plot]:
    measure, upstream = "retrieval_accuracy.content", sweep.upstreams[0]
    if sweep.axes or not sweep.has(measure):
        return
    title = f"Retrieval accuracy from {upstream}, without stop words"
    plot, axes = new_plot("retrieval", title, "downstream", "% of dev tokens")
    heights = {
        system: [sweep.value((upstream, down), (), system, measure) for down in sweep.downstreams]
        for system in sweep.systems
    }
    heights = {system: found for system, found in heights.items() if any(found)}
    for number, (system, found) in enumerate(heights.items()):
        width = 0.8 / len(heights)
        places = [x - 0.4 + (number + 0.5) * width for x in range(len(found))]
        bars = axes.bar(places, [*map(_or_nan, found)], width, label=system)
        axes.bar_label(bars, fmt="%.1f", fontsize="x-small")
    axes.set_xticks(range(len(sweep.downstreams)), sweep.downstreams)
    axes.set_ylim(0, 110)
    axes.legend(ncols=3, loc="upper center", fontsize="small", frameon=False)
    yield plot


def difference_plots(sweep: Sweep, differences: Mapping[Cell, float]) -> Iterator[Plot]:
    domains = list(dict.fromkeys(first for first, _ in differences))
    plot, axes = new_plot("differences", "Domain difference (1 − TF-IDF cosine)", "", "")
    _heat_map(axes, differences, domains, domains, signed=False)
    yield plot
    gains = {cell: gain for cell, gain in sweep.gains().items() if cell in differences}
    xs, ys = [differences[cell] for cell in gains], list(gains.values())
    try:
        pearson, line = correlation(xs, ys), linear_regression(xs, ys)
    except StatisticsError:  # too few cells, or no variation
        return
    title = f"Gain against difference: Pearson's r = {pearson:.2f}, n = {len(xs)}"
    plot, axes = new_plot("gain_against_difference", title, "domain difference", GAIN)
    ends = [min(xs), max(xs)]
    axes.plot(ends, [line.intercept + line.slope * x for x in ends], color="grey", linewidth=1)
    axes.scatter(xs, ys)
    axes.margins(0.15)
    for cell, x, y in zip(gains, xs, ys, strict=True):
        axes.annotate(cell_name(cell), (x, y), (4, 2), textcoords="offset points", size="x-small")
    yield plot
