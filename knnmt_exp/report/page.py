"""Writing the report's files."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from knnmt_exp.artifacts.files import write_text
from knnmt_exp.errors import UserError
from knnmt_exp.formats.text import read_lines
from knnmt_exp.progress import progress
from knnmt_exp.report import captions, formats, tables
from knnmt_exp.report.analysis import analysis_tables
from knnmt_exp.report.baselines import Baselines, parse_baseline
from knnmt_exp.report.canvas import STYLE, Palette, Plot
from knnmt_exp.report.domains import differences
from knnmt_exp.report.figures import Figures
from knnmt_exp.report.grids import grid_plots
from knnmt_exp.report.online import bucket_tables
from knnmt_exp.report.runs import read_runs
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.report.sweeps import Sweep


@dataclass(frozen=True)
class Section:
    name: str
    caption: str
    as_run: str
    tables: list[tables.Table]
    plots: list[Plot]
    rows: list[dict[str, Any]]


def write_report(
    wanted: ReportSettings,
    folder: Path,
    encoding: str = "utf-8",
    defaults: Mapping[str, Any] | None = None,
    baseline: str | None = None,
) -> Path:
    """Write report.html, tables/ and figures/ to the folder, and return the page.

    Captions name the settings that differ from the `defaults`.
    """
    if wanted.news and not wanted.news.is_file():
        raise UserError(f"report.news={wanted.news} is not a file. Name source-language news text.")
    news = {"news": read_lines(wanted.news, encoding)} if wanted.news else {}
    sweeps, named = (
        [Sweep(*each) for each in read_runs(wanted.runs)],
        parse_baseline(baseline or ""),
    )
    tested = [(sweep, Baselines(sweep, named)) for sweep in sweeps]
    if named and not any(baselines.has_row for _, baselines in tested):
        raise UserError(
            f'No sweep under {wanted.runs} has a row for baseline="{baseline}". Name a system, or '
            'swept values as they were typed, as in baseline="knn combiner=fixed".'
        )
    palette, shown = Palette(), dict[str, Any]()
    with matplotlib.rc_context(STYLE), progress("reporting", len(sweeps), "sweeps") as bar:
        for sweep, baselines in tested:
            stem = _file_name(sweep.name)
            while stem in shown:
                stem += "+"
            section = _section(sweep, baselines, palette, news, defaults or {})
            _write_tables(section, folder / "tables", stem)
            shown[stem] = (
                section,
                [_write_plot(each, folder / "figures", stem) for each in section.plots],
            )
            bar.update()
    source = files("knnmt_exp.report").joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        sections=shown, is_best=lambda text: isinstance(text, tables.Best)
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _section(
    sweep: Sweep,
    baselines: Baselines,
    palette: Palette,
    news: dict[str, list[str]],
    defaults: Mapping[str, Any],
) -> Section:
    found = [*tables.score_tables(sweep, baselines), *bucket_tables(sweep)]
    found += [*tables.failure_table(sweep), *tables.settings_table(sweep)]
    plots = list(Figures(sweep, palette))
    if sweep.is_grid:
        texts = news | {name: read_lines(f, "utf-8") for name, f in sweep.domain_texts().items()}
        apart = differences(texts) if len(texts) > 1 else {}
        found += [tables.difference_table(apart)] if apart else []
        plots = [*grid_plots(sweep, baselines, apart), *plots]
    found += analysis_tables(sweep, baselines)
    caption, rows = captions.caption(sweep, defaults), tables.long_rows(sweep, baselines)
    return Section(sweep.name, caption, captions.as_run(sweep), found, plots, rows)


def _write_tables(section: Section, folder: Path, stem: str) -> None:
    """Sentences stay on the page, so that the tables can be published without the corpus."""
    printed = [table for table in section.tables if not table.is_prose]
    about = formats.markdown_text(f"{section.caption} {section.as_run}")
    parts = [f"# {formats.markdown_text(section.name)}\n", f"{about}\n"]
    write_text(folder / f"{stem}.md", "\n".join([*parts, *map(formats.markdown, printed)]))
    write_text(folder / f"{stem}.csv", formats.comma_separated(section.rows))
    for table in printed:
        write_text(folder / f"{stem}-{table.name}.tex", formats.latex(table, section.caption))
    floats = (formats.latex_float(table, section.caption, stem) for table in printed)
    write_text(folder / f"{stem}.tex", "\n".join(["% Needs booktabs and graphicx.", *floats]))


def _write_plot(plot: Plot, folder: Path, stem: str) -> tuple[str, str]:
    """Return its title and its SVG in base64."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-{_file_name(plot.name)}.svg"
    plot.figure.savefig(path, metadata={"Date": None})
    plot.figure.set_layout_engine("none")  # it is laid out now
    plot.figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
    return plot.title, base64.b64encode(path.read_bytes()).decode()


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
