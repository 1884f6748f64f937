"""Writing the report's files."""

import base64
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib

from knnmt_exp.artifacts.files import write_text
from knnmt_exp.errors import UserError
from knnmt_exp.formats.text import read_lines
from knnmt_exp.report import figures, formats
from knnmt_exp.report.domains import differences
from knnmt_exp.report.online import bucket_tables, position_plot
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.report.sweeps import Sweep, read_sweeps
from knnmt_exp.report.tables import MARKS, Table, difference_table, long_rows, score_tables

# What a reader needs to know to repeat a sweep, whatever the defaults have become since.
NAMED_SETTINGS = (
    *("model.name", "model.key_layer", "split", "data.max_train", "data.max_eval", "seed"),
    *("combiner.name", "tune.use", "knn.k", "knn.lambda", "knn.temperature", "finetune.epochs"),
    *("index.factory", "index.probes", "index.rescore"),
    *(
        "reviser.method",
        "mining.k",
        "mining.r",
        "reviser.alpha",
        "reviser.hidden",
        "reviser.epochs",
    ),
)


@dataclass(frozen=True)
class Section:
    name: str
    caption: str
    tables: list[Table]
    images: dict[str, str]  # title: base64 SVG


def write_report(wanted: ReportSettings, folder: Path, encoding: str = "utf-8") -> Path:
    """Write report.html, tables/ and figures/ to the folder, and return the page."""
    if wanted.news and not wanted.news.is_file():
        raise UserError(f"report.news={wanted.news} is not a file. Name source-language news text.")
    news = {"news": read_lines(wanted.news, encoding)} if wanted.news else {}
    sections: dict[str, Section] = {}
    with matplotlib.rc_context(
        {"text.parse_math": False, "svg.hashsalt": "", "axes.titlesize": 11}
    ):
        for sweep in read_sweeps(wanted.runs):
            stem = _file_name(sweep.name)
            while stem in sections:
                stem += "+"
            sections[stem] = _write_section(sweep, news, folder, stem)
    source = files("knnmt_exp.report").joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True).render(sections=sections, marks=MARKS)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _write_section(sweep: Sweep, news: dict[str, list[str]], folder: Path, stem: str) -> Section:
    tables = [*score_tables(sweep), *bucket_tables(sweep)]
    plots = [*figures.gain_map(sweep), *figures.curves(sweep), *figures.retrieval_bars(sweep)]
    plots += position_plot(sweep)
    texts = news | {name: read_lines(file, "utf-8") for name, file in sweep.domain_texts().items()}
    if sweep.is_grid and len(texts) > 1:
        found = differences(texts)
        tables.append(difference_table(found))
        plots += figures.difference_plots(sweep, found)
    caption = _caption(sweep)
    parts = [f"# {formats.markdown_text(sweep.name)}\n", f"{formats.markdown_text(caption)}\n"]
    parts += [*map(formats.markdown, tables), f"{MARKS}\n"]
    write_text(folder / "tables" / f"{stem}.md", "\n".join(parts))
    write_text(folder / "tables" / f"{stem}.csv", formats.comma_separated(long_rows(sweep)))
    for table in tables:
        write_text(folder / "tables" / f"{stem}-{table.name}.tex", formats.latex(table))
    images = {}
    (folder / "figures").mkdir(exist_ok=True)
    for plot in plots:
        path = folder / "figures" / f"{stem}-{_file_name(plot.name)}.svg"
        plot.figure.savefig(path, metadata={"Date": None})
        plot.figure.savefig(path.with_suffix(".pdf"))
        images[plot.title] = base64.b64encode(path.read_bytes()).decode()
    return Section(sweep.name, caption, tables, images)


def _caption(sweep: Sweep) -> str:
    shared = sweep.shared(*(f"settings.{name}" for name in NAMED_SETTINGS))
    if shared.get("settings.tune.use"):  # each system then has its own, which the CSV lists
        shared = {name: value for name, value in shared.items() if ".knn." not in name}
    caption = ", ".join(
        f"{name.removeprefix('settings.')}={value}" for name, value in shared.items()
    )
    if overlap := max(run.result["evaluated"]["overlap"] for run in sweep.runs):
        caption += f". Up to {overlap} scored sources of a cell are also in its training text"
    return f"{caption}."


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
