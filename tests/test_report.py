import csv
import math
import os
import re
from pathlib import Path

import pytest

from knnmt_exp.errors import UserError
from knnmt_exp.report.domains import differences
from knnmt_exp.report.page import write_report
from knnmt_exp.report.settings import ReportSettings
from knnmt_exp.results import DOMAIN_TEXT, write_lines, write_result

TEXTS = {
    "it": ["open the file"],
    "law": ["the court rules"],
    "medical": ["take the tablet the day"],
}


def write_run(folder, axes, point, knn=20.0, gain=0.0, p_value=1.0, name="grid"):
    cell = {"upstream": "news", "downstream": "it"} | point
    revised = {
        "bleu": knn + gain,
        "against_knn": {"bleu": {"difference": gain, "p_value": p_value}},
    }
    result = {
        "upstream": cell["upstream"],
        "downstream": cell["downstream"],
        "sweep": {"name": name, "axes": axes, "fixed": {}, "point": point},
        "systems": {"knn": {"bleu": knn}, "revised": revised},
        "signatures": {"bleu": "tok:13a"},
        "evaluated": {"overlap": 0},
        "settings": {"combiner": {"name": "fixed"}},
    }
    write_result(folder, result)
    write_lines(folder / DOMAIN_TEXT, TEXTS.get(cell["downstream"], ["other"]))


def table_rows(markdown):
    first = markdown.read_text().split("\n\n")[3]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in first.splitlines()[2:]]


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
        ["it", "20.00", "21.00†", "10.00", "9.00↓"],
        ["law", "30.00", "32.00‡", "–", "–"],
        ["medical", "40.00", "40.30", "missing", "missing"],
        ["mean", "30.00", "31.10", "–", "–"],
    ]
    assert r"21.00$^\dagger$" in (tmp_path / "tables" / "grid-bleu.tex").read_text()
    assert "combiner.name=fixed" in page
    assert re.search(r"Pearson&#39;s r = -?0\.\d\d, n = 4", page)
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"#grid", "data:"}
    names = {path.name for path in (tmp_path / "figures").glob("*.pdf")}
    assert names == {
        f"grid-{name}.pdf" for name in ("gains", "differences", "gain_against_difference")
    }


def test_a_rerun_replaces_its_earlier_result(tmp_path):
    axes = {"knn.k": ["4", "8"]}
    write_run(tmp_path / "z" / "0", axes, {"knn.k": "4"}, 1.0, name="k")
    write_run(tmp_path / "z" / "1", axes, {"knn.k": "8"}, 2.0, name="k")
    write_run(tmp_path / "a" / "0", axes, {"knn.k": "4"}, 3.0, name="k")
    os.utime(tmp_path / "z" / "0" / "result.json", (0, 0))
    write_report(ReportSettings(runs=tmp_path), tmp_path)
    assert table_rows(tmp_path / "tables" / "k.md")[::2] == [
        ["4", "knn", "3.00"],
        ["8", "knn", "2.00"],
    ]
    assert (tmp_path / "figures" / "k-knn_k.svg").exists()


def test_users_names_stay_text_in_every_format(tmp_path):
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
    assert r"\input" not in next(table.parent.glob("*.tex")).read_text()


def test_domain_differences_match_a_hand_worked_case():
    # "the" is in both sentences: idf 1. The other words are in one: idf 1 + ln(3 / 2).
    found = differences({"a": ["The cat"], "b": ["the dog"]})
    assert found["a", "b"] == pytest.approx(1 - 1 / (1 + (1 + math.log(1.5)) ** 2))
    assert found["a", "a"] == pytest.approx(0)


def test_no_runs_is_a_user_error(tmp_path):
    (tmp_path / "result.json").write_text("[]")
    with pytest.raises(UserError, match=r"report\.runs=DIR"):
        write_report(ReportSettings(runs=tmp_path), tmp_path)


def test_the_ablation_sweep_has_a_row_for_each_variant(cli):
    assert cli("sweep=ablation", "upstream=news", "downstream=it")[0] == 0
    assert cli("stage=report", "output_dir=report")[0] == 0
    rows = table_rows(Path("report/tables/ablation.md"))
    assert [row[0] for row in rows[1::2]] == ["none", "no_filtering", "no_consistency"]
    assert "missing" not in str(rows)


def test_real_sweeps_and_single_runs_reach_the_report(cli):
    assert (
        cli("-m", "stage=evaluate", "system=nmt,knn", "knn.lambda=0,0.5", "sweep_name=mine")[0] == 0
    )
    assert cli("stage=evaluate", "output_dir=multirun/single")[0] == 0
    assert cli("stage=report", "output_dir=report")[0] == 0
    rows = list(csv.DictReader(Path("report/tables/mine.csv").read_text().splitlines()))
    assert [(row["system"], row["status"]) for row in rows] == [
        ("nmt", "done"),
        ("knn", "done"),
    ] * 2
    assert rows[0]["chrf"] == rows[1]["chrf"] != rows[3]["chrf"]
    assert Path("report/tables/single.md").exists()
