import csv
import math
import os
import re
from itertools import product
from pathlib import Path

import pytest

from knnmt_exp.errors import UserError
from knnmt_exp.report import page as pages
from knnmt_exp.report.domains import differences
from knnmt_exp.report.page import write_report
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.results import DOMAIN_TEXT, write_lines, write_result, write_sentences
from knnmt_exp.scoring.surface import bleu, chrf, paired_bootstrap
from tests import tiny

TEXTS = {
    "it": ["open the file"],
    "law": ["the court rules"],
    "medical": ["take the tablet the day"],
}
SETTINGS = {
    "model": {"name": "t5"},
    "data": {"src": "en", "tgt": "de", "test": None},
    "split": "test",
    "search": {"beam": 4},
    "combiner": {"name": "fixed"},
}


def write_systems(folder, axes, point, systems, name="grid", **fields):
    """With no other fields, this is a result as the first release wrote it."""
    cell = {"upstream": "news", "downstream": "it"} | point
    result = {
        "upstream": cell["upstream"],
        "downstream": cell["downstream"],
        "split": "test",
        "sweep": {"name": name, "axes": axes, "fixed": {}, "point": point},
        "systems": systems,
        "signatures": {"bleu": "tok:13a"},
        "evaluated": {"overlap": 0, "sentences": 60},
        "settings": SETTINGS,
    }
    write_result(folder, result | fields)
    write_lines(folder / DOMAIN_TEXT, TEXTS.get(cell["downstream"], ["other"]))


def write_run(folder, axes, point, knn=20.0, gain=0.0, p_value=1.0, **fields):
    test = {"bleu": {"difference": gain, "p_value": p_value}}
    systems = {"knn": {"bleu": knn}, "revised": {"bleu": knn + gain, "against_knn": test}}
    write_systems(folder, axes, point, systems, **fields)


def table_rows(markdown, title="BLEU"):
    blocks = markdown.read_text().split("\n\n")
    table = blocks[1 + next(n for n, text in enumerate(blocks) if text.startswith(title))]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


@pytest.fixture
def plots(monkeypatch):
    """The figures by name, not saved, which would take most of a test's time."""
    drawn = {}
    monkeypatch.setattr(
        pages, "_write_plot", lambda p, *_: drawn.update({p.name: p.figure}) or ("", "")
    )
    return drawn


def test_the_grid_shows_marks_means_and_missing_cells(tmp_path):
    axes = {"upstream": ["news", "law"], "downstream": ["it", "law", "medical"]}
    cells = {
        ("news", "it"): (20, 1, 0.04),
        ("news", "law"): (30, 2, 0.001),
        ("news", "medical"): (40, 0.3, 0.3),
        ("law", "it"): (10, -1, 0.02),
    }
    for job, ((up, down), scores) in enumerate(cells.items()):
        write_run(tmp_path / "runs" / str(job), axes, {"upstream": up, "downstream": down}, *scores)
    write_lines(tmp_path / "news.txt", ["open the court"])
    wanted = ReportSettings(runs=tmp_path / "runs", news=tmp_path / "news.txt")
    page = write_report(wanted, tmp_path).read_text()
    assert table_rows(tmp_path / "tables" / "grid.md") == [
        ["it", "20.00", "**21.00†**", "**10.00**", "9.00↓"],
        ["law", "30.00", "**32.00‡**", "–", "–"],
        ["medical", "40.00", "**40.30**", "missing", "missing"],
        ["mean", "30.00", "**31.10**", "–", "–"],
    ]
    assert r"\textbf{21.00}\rlap{$^\dagger$}" in (tmp_path / "tables" / "grid-bleu.tex").read_text()
    assert "combiner.name=fixed" in page
    assert re.search(r"Pearson&#39;s r = -?0\.\d\d, n = 4", page)
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"#grid", "data:"}
    fonts = {path.stem: path.read_bytes() for path in (tmp_path / "figures").glob("*.pdf")}
    assert set(fonts) == {f"grid-{n}" for n in ("gains", "differences", "gain_against_difference")}
    assert all(b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in fonts.values())


def test_seeds_give_mean_and_deviation_in_the_same_layout(tmp_path, plots):
    axes = {"upstream": ["news", "law"], "downstream": ["it"], "seed": ["1", "2", "3"]}
    gains = {"news": [(1, 0.001), (2, 0.001), (3, 0.03)], "law": [(1, 0.001), (-0.4, 0.001)]}
    for upstream, tests in gains.items():
        for seed, test in zip(axes["seed"], tests, strict=False):
            point = {"upstream": upstream, "downstream": "it", "seed": seed}
            write_run(tmp_path / upstream / seed, axes, point, 20, *test)
    write_report(ReportSettings(runs=tmp_path), tmp_path)
    some = " (2 of 3 seeds)"
    assert table_rows(tmp_path / "tables" / "grid.md") == [
        ["it", "20.00", "**22.00 ± 1.00†**", f"20.00{some}", f"**20.30 ± 0.99{some}**"],
        ["mean", "20.00", "**22.00 ± 1.00**", "–", "–"],
    ]
    assert set(plots) == {"gains"}


def test_a_grid_over_another_axis_has_a_heat_map_for_each_value(tmp_path, plots):
    axes = {"upstream": ["news", "law"], "downstream": ["it"], "reviser.alpha": ["1", "2"]}
    for job, values in enumerate(product(*axes.values())):
        write_run(tmp_path / str(job), axes, dict(zip(axes, values, strict=True)), gain=job + 1)
    write_report(ReportSettings(runs=tmp_path), tmp_path)
    shown = [[text.get_text() for text in plots[f"gains-{n}"].axes[0].texts] for n in (1, 2)]
    assert shown == [["+1.00", "+3.00"], ["+2.00", "+4.00"]]
    curves = plots["reviser.alpha"]
    curves.draw_without_rendering()
    legend = curves.legends[0]
    assert [text.get_text() for text in legend.texts] == ["kNN-MT", "Revised keys"]
    assert not any(legend.get_window_extent().overlaps(a.get_tightbbox()) for a in curves.axes)


def test_a_setting_that_changed_no_score_is_not_plotted(tmp_path, plots):
    axes = {"index.probes": ["1", "2"]}
    for value in axes["index.probes"]:
        systems = {"knn": {"bleu": 20, "recipe": value}}
        write_systems(tmp_path / value, axes, {"index.probes": value}, systems)
    assert (
        "index.probes changed no score"
        in write_report(ReportSettings(runs=tmp_path), tmp_path).read_text()
    )
    assert not plots


def test_an_older_online_sweep_has_one_true_row_for_each_system(tmp_path, plots):
    axes = {"combiner": ["fixed", "kmeans"], "knn.lambda": ["0.2", "0.3"]}
    for job, (combiner, share) in enumerate(product(*axes.values())):
        scores = {"nmt": 10, "knn": 10 + float(share), "kmeans": 20 + float(share)}
        systems = {
            name: {"bleu": score, "buckets": {"0-50": score, "50-100": score + 2}}
            for name, score in list(scores.items())[: 2 + (combiner == "kmeans")]
        }
        sizes = dict.fromkeys(
            ["0-50", "50-100"], dict.fromkeys(["documents", "sentences", "words"], 1)
        )
        point = {"combiner": combiner, "knn.lambda": share}
        write_systems(tmp_path / str(job), axes, point, systems, stage="online", documents=sizes)
    write_report(ReportSettings(runs=tmp_path), tmp_path)
    rows = table_rows(tmp_path / "tables" / "grid.md", "news → it: BLEU by the document")
    assert [[*row[:2], row[-1]] for row in rows] == [
        ["Pre-trained", "–", "11.00"],
        ["kNN-MT", "0.2", "11.20"],
        ["kNN-MT", "0.3", "11.30"],
        ["kNN-KMeans-MT", "0.2", "21.20"],
        ["kNN-KMeans-MT", "0.3", "**21.30**"],
    ]
    assert "changed no score" not in (tmp_path / "tables" / "grid.md").read_text()
    assert len((tmp_path / "tables" / "grid.csv").read_text().splitlines()) == 1 + 5


def test_a_caption_names_the_text_and_every_changed_setting(tmp_path):
    changed = {
        "data": {"src": "en", "tgt": "de", "dev": "talks"},
        "split": "dev",
        "search": {"beam": 1},
    }
    write_run(tmp_path / "one", {}, {}, settings=SETTINGS | changed | {"new": 2}, split="dev")
    write_report(ReportSettings(runs=tmp_path), tmp_path, defaults=SETTINGS)
    latex = (tmp_path / "tables" / "grid-bleu.tex").read_text()
    assert (
        r"t5, en $\to$ de, on dev: talks (60 sentences). Settings: search.beam=1, new=2." in latex
    )
    assert r"news $\to$ it (talks)" in latex


def test_any_row_of_a_sweep_can_be_the_baseline(tmp_path, plots):
    sources, references = map(list, zip(*tiny.pairs(60, seed=0), strict=True))
    references = [f"{line} und so weiter" for line in references]
    axes, outputs = {"combiner": ["fixed", "mine"]}, {}
    for combiner, every in (("fixed", 2), ("mine", 25)):
        lines = [line[::-1] if n % every == 1 else line for n, line in enumerate(references)]
        outputs[combiner] = scored = bleu(lines, references, "de")
        statistics = {
            "bleu": scored.statistics.tolist(),
            "chrf": chrf(lines, references).statistics.tolist(),
        }
        systems = {"knn": {"bleu": scored.score, "bleu_by_match": {"0-29": scored.score}}}
        write_systems(tmp_path / combiner, axes, {"combiner": combiner}, systems, resolved={})
        texts = {"lines": list(range(1, 61)), "sources": sources, "references": references}
        write_sentences(
            tmp_path / combiner, texts | {"systems": {"knn": statistics | {"translations": lines}}}
        )
    wanted, tables = ReportSettings(runs=tmp_path), tmp_path / "tables"
    page = write_report(wanted, tmp_path, baseline="combiner=fixed").read_text()
    test = paired_bootstrap(outputs["mine"], outputs["fixed"])
    assert table_rows(tables / "grid.md")[1][2] == f"**{outputs['mine'].score:.2f}‡**"
    assert (
        table_rows(tables / "grid.md", "BLEU by the source")[1][-1] == f"+{test['difference']:.2f}"
    )
    row = list(csv.DictReader((tables / "grid.csv").read_text().splitlines()))[1]
    assert float(row["against_baseline.bleu.p_value"]) == round(test["p_value"], 4)
    assert re.search(r">27</td><td[^>]*>-\d", page)  # the one line that only ours spoils
    assert sources[26] in page
    assert sources[26] not in (tables / "grid.md").read_text()
    write_report(wanted, tmp_path, baseline="knn combiner=mine")
    assert table_rows(tables / "grid.md")[0][2].endswith("⇓")
    with pytest.raises(UserError, match="has a row for"):
        write_report(wanted, tmp_path, baseline="combiner=other")


def test_a_rerun_replaces_its_earlier_result(tmp_path, plots):
    axes = {"knn.k": ["4", "8"]}
    write_run(tmp_path / "z" / "0", axes, {"knn.k": "4"}, 1.0, name="k")
    write_run(tmp_path / "z" / "1", axes, {"knn.k": "8"}, 2.0, name="k")
    write_run(tmp_path / "a" / "0", axes, {"knn.k": "4"}, 3.0, name="k")
    os.utime(tmp_path / "z" / "0" / "result.json", (0, 0))
    write_report(ReportSettings(runs=tmp_path), tmp_path)
    rows = table_rows(tmp_path / "tables" / "k.md")
    assert rows[:2] == [["kNN-MT", "4", "**3.00**"], ["kNN-MT", "8", "2.00"]]
    assert "knn.k" in plots


def test_users_names_stay_text_in_every_format(tmp_path, plots):
    name = r"=1+1<script>|$\input{x}$"
    axes = {"upstream": ["news", "law"], "downstream": [name]}
    write_run(tmp_path / "0", axes, {"upstream": "news", "downstream": name}, name="../<b>")
    page = write_report(ReportSettings(runs=tmp_path), tmp_path).read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    (table,) = (tmp_path / "tables").glob("*.csv")
    assert next(csv.DictReader(table.read_text().splitlines()))["downstream"] == f"'{name}"
    assert r"\<script\>\|" in table.with_suffix(".md").read_text()
    assert not any(r"\input" in file.read_text() for file in table.parent.glob("*.tex"))


def test_domain_differences_match_a_hand_worked_case():
    # "the" is in both sentences: idf 1. The other words are in one: idf 1 + ln(3 / 2).
    found = differences({"a": ["The cat"], "b": ["the dog"]})
    assert found["a", "b"] == pytest.approx(1 - 1 / (1 + (1 + math.log(1.5)) ** 2))
    assert found["a", "a"] == pytest.approx(0)


def test_no_runs_is_a_user_error(tmp_path):
    (tmp_path / "result.json").write_text("[]")
    with pytest.raises(UserError, match=r"report\.runs=DIR"):
        write_report(ReportSettings(runs=tmp_path), tmp_path)


def test_the_ablation_sweep_has_a_row_for_each_variant(cli, plots):
    assert cli("sweep=ablation", "upstream=news", "downstream=it")[0] == 0
    assert cli("stage=report", "output_dir=report")[0] == 0
    rows = table_rows(Path("report/tables/ablation.md"))
    assert [row[1] for row in rows] == ["–", "none", "no_filtering", "no_consistency"]
    assert "missing" not in str(rows)


def test_real_sweeps_and_single_runs_reach_the_report(cli, plots):
    sweep = ("-m", "stage=evaluate", "system=nmt,knn", "knn.lambda=0,0.5", "combiner=fixed")
    assert cli(*sweep, "sweep_name=mine")[0] == 0
    assert cli("stage=evaluate", "output_dir=multirun/single")[0] == 0
    assert cli("stage=report", "output_dir=report")[0] == 0
    rows = list(csv.DictReader(Path("report/tables/mine.csv").read_text().splitlines()))
    assert [(row["system"], row["status"]) for row in rows] == [
        (system, "done") for system in ("nmt", "nmt", "knn", "knn")
    ]
    assert rows[0]["chrf"] == rows[2]["chrf"] != rows[3]["chrf"]
    assert len(table_rows(Path("report/tables/mine.md"), "Word accuracy")) == 1 + 3
    assert Path("report/tables/single.md").exists()
