"""Error analysis: which words and sentences a system gains on."""

from collections.abc import Iterator

import numpy as np

from knnmt_exp.report.baselines import Baselines
from knnmt_exp.report.names import line_name
from knnmt_exp.report.sweeps import Cell, Entry, Sweep
from knnmt_exp.report.tables import (
    Heading,
    Measure,
    Table,
    by_line,
    column,
    headings,
    label_headings,
)

EXAMPLES = 3  # of gains, and of losses


def analysis_tables(sweep: Sweep, baselines: Baselines) -> Iterator[Table]:
    """Unless a baseline is named, gains are over the model alone wherever that was scored."""
    default = "nmt" if baselines.name("nmt") else "knn"
    if groups := sweep.groups("word_accuracy"):
        measure = Measure("", 1)
        blocks = {
            cell: [column(sweep, cell, f"word_accuracy.{group}", measure) for group in groups]
            for cell in sweep.scored_cells
        }
        title = "Word accuracy (F-measure, %) by the word's frequency in the training text"
        yield _table(sweep, "words", title, "occurrences", groups, blocks, "reference words")
    if bands := sweep.groups("bleu_by_match"):
        blocks = {
            cell: [_gains(sweep, baselines, default, cell, band) for band in bands]
            for cell in sweep.scored_cells
        }
        name = baselines.name(default)
        title = "BLEU by the source's best fuzzy match in the training text"
        title += f". A signed figure is the gain over {name}" if name else ""
        yield _table(sweep, "matches", title, "match, %", bands, blocks, "sentences")
    for cell in sweep.scored_cells:
        for line in sweep.lines:
            pairs = ((e, other) for e in sweep.at(cell, line) for other in baselines.of(e, default))
            if (pair := next(pairs, None)) and (rows := _examples(*pair)):
                ours, theirs = (line_name(sweep.line_of[each], sweep.is_online) for each in pair)
                title = f"{cell}: the sentences in which {ours} gained and lost most over {theirs}"
                header = headings("line", "chrF", "source", "reference", theirs, ours)
                yield Table("sentences", title, header, rows, len(header), is_prose=True)


def _gains(sweep: Sweep, baselines: Baselines, default: str, cell: Cell, band: str) -> list[str]:
    name = f"bleu_by_match.{band}"
    scores = column(sweep, cell, name, Measure("", is_score=False))
    gains = [baselines.gain(cell, line, name, default) for line in sweep.lines]
    return [
        score if gain is None else f"{gain:+.2f}".replace("-", "−")
        for score, gain in zip(scores, gains, strict=True)
    ]


def _table(
    sweep: Sweep,
    name: str,
    title: str,
    grouping: str,
    groups: list[str],
    blocks: dict[Cell, list[list[str]]],
    counted: str,
) -> Table:
    rows, names = [], label_headings(sweep)
    for cell, columns in blocks.items():
        found = {
            tuple(run.result["evaluated"].get(name, {}).items()) for run in sweep.runs_of(cell)
        }
        if len(found := found - {()}) == 1:  # they differ if the training text was swept
            sizes = dict(*found)
            blank = [""] * (len(names) - 1)
            rows.append(
                [str(cell), f"({counted})", *blank, *(f"{sizes.get(g, 0):,}" for g in groups)]
            )
        rows += [[str(cell), *row] for row in by_line(sweep, columns)]
    header = headings("domain") + names + [Heading(group, grouping) for group in groups]
    return Table(name, title, header, rows, 1 + len(names))


def _examples(entry: Entry, baseline: Entry) -> list[list[str]]:
    scores, translations = [], []
    for each in (baseline, entry):
        saved = each.run and each.run.sentences
        scored = each.run and each.run.scored(each.key, "chrf")
        if not (saved and scored):
            return []
        scores.append(np.array([scored.of_sum(row) for row in scored.statistics]))
        translations.append(saved["systems"][each.key]["translations"])
        texts = saved
    gains = scores[1] - scores[0]
    order = np.argsort(-gains, kind="stable").tolist()
    chosen = [i for i in order[:EXAMPLES] if gains[i] > 0]
    chosen += [i for i in order[-EXAMPLES:] if gains[i] < 0]
    sides = (texts["sources"], texts["references"], *translations)
    return [[str(texts["lines"][i]), f"{gains[i]:+.1f}", *(s[i] for s in sides)] for i in chosen]
