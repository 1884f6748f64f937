"""Figures of upstream against downstream domains."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import StatisticsError, correlation, linear_regression

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from knnmt_exp.report.baselines import Baselines
from knnmt_exp.report.canvas import MARKERS, Plot, add_legend, new_plot
from knnmt_exp.report.names import line_name
from knnmt_exp.report.sweeps import Cell, Sweep
from knnmt_exp.report.tables import absence

Domains = tuple[str, str]
Shades = Mapping[Domains, float | str]  # a text where there is no figure


def grid_plots(
    sweep: Sweep, baselines: Baselines, differences: Mapping[Domains, float]
) -> Iterator[Plot]:
    """A heat map of gains for each line, all on one scale, and gain against domain difference."""
    found = {
        line: {
            c: gain for c in sweep.cells if (gain := baselines.gain(c, line, "bleu")) is not None
        }
        for line in sweep.lines
    }
    gains = {line: each for line, each in found.items() if each}
    limit = max((abs(gain) for each in gains.values() for gain in each.values()), default=0)
    for number, (line, each) in enumerate(gains.items(), 1):
        suffix = f"-{number}" * (len(gains) > 1)
        title = f"BLEU of {line_name(line)} over {baselines.name()}"
        plot, (axes,) = new_plot(f"gains{suffix}", title, "upstream", "downstream", [title])
        shades = {cell[:2]: each.get(cell, absence(sweep, cell, line)) for cell in sweep.cells}
        _heat_map(axes, shades, sweep.upstreams, sweep.downstreams, (-(limit or 1), limit or 1))
        yield plot
        known = {cell: gain for cell, gain in each.items() if cell[:2] in differences}
        yield from _scatter(f"gain_against_difference{suffix}", line_name(line), known, differences)
    if differences:
        domains = list(dict.fromkeys(first for first, _ in differences))
        title = "Domain difference (1 − TF-IDF cosine)"
        plot, (axes,) = new_plot("differences", title, "", "", [title])
        _heat_map(axes, differences, domains, domains, (0, max(differences.values()) or 1))
        yield plot


def _heat_map(
    axes: Axes,
    values: Shades,
    columns: Sequence[str],
    rows: Sequence[str],
    limits: tuple[float, float],
) -> None:
    low, high = limits
    shades = [[math.nan] * len(columns) for _ in rows]
    for (column, row), value in values.items():
        x, y, text, ink = columns.index(column), rows.index(row), value, "black"
        if not isinstance(value, str):
            shades[y][x], ink = value, "white" if abs(value) > 0.6 * high else "black"
            text = format(value, "+.2f" if low else ".2f").replace("-", "−")
        axes.text(x, y, str(text), ha="center", va="center", color=ink)
    centres = range(len(columns)), range(len(rows))
    axes.pcolormesh(*centres, shades, cmap="RdBu" if low else "Blues", vmin=low, vmax=high)
    axes.set_xticks(centres[0], columns)
    axes.set_yticks(centres[1], rows)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _scatter(
    name: str, system: str, gains: Mapping[Cell, float], differences: Mapping[Domains, float]
) -> Iterator[Plot]:
    xs, ys = [differences[cell[:2]] for cell in gains], list(gains.values())
    try:
        pearson, fit = correlation(xs, ys), linear_regression(xs, ys)
    except StatisticsError:  # too few cells, or no variation
        return
    title = f"{system}: Pearson's r = {pearson:.2f}, n = {len(xs)}"
    plot, (axes,) = new_plot(name, title, "domain difference", "gain in BLEU", [title])
    ends = [min(xs), max(xs)]
    axes.plot(ends, [fit.intercept + fit.slope * x for x in ends], color="grey", linewidth=1)
    # Names beside the points would cover each other, so shape and shade tell the domains.
    upstreams, downstreams = (list(dict.fromkeys(cell[side] for cell in gains)) for side in (0, 1))
    shapes = {domain: MARKERS[n % len(MARKERS)] for n, domain in enumerate(upstreams)}
    shades = {
        d: colormaps["viridis"](0.95 * n / max(1, len(downstreams) - 1))
        for n, d in enumerate(downstreams)
    }
    for cell, x, y in zip(gains, xs, ys, strict=True):
        axes.plot(x, y, marker=shapes[cell.upstream], color=shades[cell.downstream])
    handles = {
        f"from {domain}": Line2D([], [], marker=shape, linestyle="", color="k", fillstyle="none")
        for domain, shape in shapes.items()
    } | {f"to {d}": Line2D([], [], color=shade, linewidth=5) for d, shade in shades.items()}
    add_legend(plot, handles)
    yield plot
