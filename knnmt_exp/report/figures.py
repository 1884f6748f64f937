"""A sweep's scores as curves, bars and points, with a panel for each cell."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from knnmt_exp.report.canvas import Palette, Plot, add_legend, as_number, new_plot
from knnmt_exp.report.names import axis_title, line_name
from knnmt_exp.report.sweeps import Line, Sweep
from knnmt_exp.report.tables import MEASURES, WIDEST

COSTS = {
    "speed": ("efficiency.tokens_per_second", "decoding speed, tokens/s"),
    "size": ("efficiency.store_bytes", "store size, MB"),
}


def _mean(scores: Sequence[float]) -> float:
    return fmean(scores) if scores else math.nan


def _spread(scores: Sequence[float]) -> float:
    return stdev(scores) if len(scores) > 1 else math.nan


class Figures:
    def __init__(self, sweep: Sweep, palette: Palette) -> None:
        self._sweep, self._palette, self._cells = sweep, palette, sweep.scored_cells
        splits = {run.result["split"] for run in sweep.runs}
        self._bleu = f"BLEU on {min(splits)}" if len(splits) == 1 else "BLEU"

    def __iter__(self) -> Iterator[Plot]:
        sweep = self._sweep
        if not self._cells:
            return
        if sweep.is_online:
            yield from self._positions()
        for axis in sweep.columns:
            yield from self._curves(axis)
        if sweep.has("retrieval_accuracy.content") and not sweep.columns:
            yield self._retrieval_bars()
        if sweep.columns and len(self._cells) <= WIDEST and not sweep.is_online:
            yield from self._costs()

    def _panels(self, name: str, title: str, x: str, y: str) -> tuple[Plot, list[Axes]]:
        return new_plot(name, title, x, y, [*map(str, self._cells)])

    def _legend(self, plot: Plot, styles: dict[Line, dict[str, Any]]) -> Plot:
        online = self._sweep.is_online
        handles = {line_name(n, online): Line2D([], [], **style) for n, style in styles.items()}
        add_legend(plot, handles)
        return plot

    def _curves(self, axis: str) -> Iterator[Plot]:
        """A system that the axis does not concern is a level line with no points."""
        sweep = self._sweep
        series: dict[Line, dict[float | None, Line]] = {}
        for line in sweep.lines:
            value = dict(line.values).get(axis)
            is_scored = any(sweep.scores(cell, line, "bleu") for cell in self._cells)
            if is_scored and (value is None or as_number(value) is not None):
                series.setdefault(line.without(axis), {})[as_number(value or "")] = line
        if all(len(points) < 2 for points in series.values()) or sweep.changes_nothing(axis):
            return
        plot, panels = self._panels(axis, f"BLEU against {axis}", axis_title(axis), self._bleu)
        styles = self._palette.styles(list(series))
        ticks = sorted({x for points in series.values() for x in points if x is not None})
        for cell, axes in zip(self._cells, panels, strict=True):
            for line, points in series.items():
                if None in points:
                    styles[line] |= {"marker": "", "linestyle": "--"}
                    axes.axhline(_mean(sweep.scores(cell, points[None], "bleu")), **styles[line])
                    continue
                xs = [x for x in ticks if x in points]
                scores = [sweep.scores(cell, points[x], "bleu") for x in xs]
                axes.errorbar(
                    xs, [*map(_mean, scores)], [*map(_spread, scores)], capsize=2, **styles[line]
                )
            if ticks[0] > 0 and ticks[-1] >= 20 * ticks[0]:
                axes.set_xscale("log")
                axes.minorticks_off()
            if len(ticks) <= WIDEST:
                axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
        yield self._legend(plot, styles)

    def _costs(self) -> Iterator[Plot]:
        sweep = self._sweep
        for name, (cost, title) in COSTS.items():
            lines = [n for n in sweep.lines if any(sweep.scores(c, n, cost) for c in self._cells)]
            costs = [{_mean(sweep.scores(c, n, cost) or [0]) for n in lines} for c in self._cells]
            if all(len(each - {0}) < 2 for each in costs):
                continue
            plot, panels = self._panels(name, f"BLEU against {title}", title, self._bleu)
            styles = self._palette.styles(lines)
            for style in styles.values():  # hollow, so that no point hides another
                style |= {"linestyle": "", "markersize": 7, "fillstyle": "none"}
            for cell, axes in zip(self._cells, panels, strict=True):
                for line in lines:
                    x, scores = (
                        _mean(sweep.scores(cell, line, cost)),
                        sweep.scores(cell, line, "bleu"),
                    )
                    x /= MEASURES[cost].unit
                    axes.errorbar(x, _mean(scores), _spread(scores), capsize=2, **styles[line])
                axes.margins(0.1)
            yield self._legend(plot, styles)

    def _retrieval_bars(self) -> Plot:
        sweep, measure = self._sweep, "retrieval_accuracy.content"
        cells = [cell for cell in self._cells if cell.upstream == self._cells[0].upstream]
        title = f"Retrieval accuracy from {cells[0].upstream}, without stop words"
        plot, (axes,) = new_plot("retrieval", title, "", "% of dev tokens", [title])
        lines = [n for n in sweep.lines if any(sweep.scores(c, n, measure) for c in self._cells)]
        plot.figure.set_figwidth(max(4.2, 0.8 + 0.4 * len(lines) * len(cells)))
        width, handles = 0.8 / len(lines), {}
        for number, (line, style) in enumerate(self._palette.styles(lines).items()):
            scores = [sweep.scores(cell, line, measure) for cell in cells]
            places = [x - 0.4 + (number + 0.5) * width for x in range(len(cells))]
            heights, spreads = [*map(_mean, scores)], [stdev(s) if s[1:] else 0 for s in scores]
            bars = axes.bar(places, heights, width, yerr=spreads, color=style["color"])
            axes.bar_label(bars, fmt="%.1f", fontsize=7.5, padding=1)
            handles[line_name(line)] = bars
        axes.set_xticks(range(len(cells)), [str(cell).rpartition(" → ")[2] for cell in cells])
        axes.margins(y=0.1)
        add_legend(plot, handles)
        return plot

    def _positions(self) -> Iterator[Plot]:
        sweep, field = self._sweep, "gain_by_position"
        if not (positions := sweep.groups(field)):
            return
        title, y = "Gain along a document", "BLEU over pre-trained"
        plot, panels = self._panels("position", title, "sentence number", y)
        first = f"{field}.{positions[0]}"
        lines = [n for n in sweep.lines if any(sweep.scores(c, n, first) for c in self._cells)]
        styles = self._palette.styles(lines)
        for cell, axes in zip(self._cells, panels, strict=True):
            axes.axhline(0, color="grey", linewidth=0.8)
            for line in lines:
                gains = [_mean(sweep.scores(cell, line, f"{field}.{each}")) for each in positions]
                axes.plot(gains, **styles[line])
            axes.set_xticks(range(len(positions)), positions, rotation=30, ha="right")
        yield self._legend(plot, styles)
