"""The look that all figures share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from knnmt_exp.report.names import SYSTEMS
from knnmt_exp.report.sweeps import Line

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.hashsalt": "",
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
# Mostly from Okabe and Ito's and from Tol's schemes for colour-blind readers.
COLOURS = (
    *("#666666", "#009E73", "#0072B2", "#56B4E9", "#D55E00"),
    *("#E69F00", "#CC79A7", "#332288", "#999933", "#882255", "#8C510A", "#000000"),
)
MARKERS = "osD^vP*Xph"
DASHES = ("-", "--", ":", "-.")
WIDTH, PANELS_A_ROW, CHARACTERS_AN_INCH = 6.3, 3, 15


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


class Palette:
    """A system with a choice of methods keeps its colour in every figure of a report.

    Lines that differ only in numbers differ in marker and dash.
    """

    def __init__(self) -> None:
        self._colours = [Line(system) for system in SYSTEMS]

    def styles(self, lines: Sequence[Line]) -> dict[Line, dict[str, Any]]:
        styles, earlier = {}, list[Line]()
        for line in lines:
            methods = Line(line.system, tuple(v for v in line.values if as_number(v[1]) is None))
            if methods not in self._colours:
                self._colours.append(methods)
            place, nth = self._colours.index(methods), earlier.count(methods)
            earlier.append(methods)
            ours = len(SYSTEMS)  # whose colours no other takes
            colour = place if place < ours else ours + (place - ours) % (len(COLOURS) - ours)
            styles[line] = {
                "color": COLOURS[colour],
                "marker": MARKERS[(place + nth) % len(MARKERS)],
                "linestyle": DASHES[nth % len(DASHES)],
            }
        return styles


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    figure: Figure


def new_plot(
    name: str, title: str, x: str, y: str, panels: Sequence[str]
) -> tuple[Plot, list[Axes]]:
    """With one panel for each of these titles."""
    rows = math.ceil(len(panels) / PANELS_A_ROW)
    columns = math.ceil(len(panels) / rows)
    size = (4.2, 2.9) if len(panels) == 1 else (WIDTH, 0.3 + 2.3 * rows)
    figure, found = Figure(figsize=size, layout="constrained"), []
    for place, text in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1)
        axes.set_title(text, wrap=True)
        axes.set(xlabel=x * (place + columns >= len(panels)), ylabel=y * (place % columns == 0))
        found.append(axes)
    return Plot(name, title, figure), found


def add_legend(plot: Plot, handles: dict[str, Any]) -> None:
    """Below the panels, where it hides nothing. The figure grows to hold it."""
    width, height = plot.figure.get_size_inches()
    widest = 0.6 + max(map(len, handles)) / CHARACTERS_AN_INCH
    width = max(width, widest)
    rows = math.ceil(len(handles) / int(width / widest))
    plot.figure.set_size_inches(width, height + 0.19 * rows)
    columns = math.ceil(len(handles) / rows)
    plot.figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
