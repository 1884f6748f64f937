"""Tables as Markdown, LaTeX and CSV. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from tabulate import tabulate

from knnmt_exp.report.tables import Best, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "–": "--", "−": "$-$"}
    | {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "↓": r"$^\downarrow$", "⇓": r"$^\Downarrow$"}
    | {"→": r"$\to$", "±": r"$\pm$", "λ": r"$\lambda$", "α": r"$\alpha$", "…": r"\ldots{}"}
)
# Shrinks a table that is wider than the text, and leaves any other as it is.
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def markdown_text(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>|&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    def entry(text: str) -> str:
        return f"**{markdown_text(text)}**" if isinstance(text, Best) else markdown_text(text)

    header = [markdown_text(str(heading)) for heading in table.header]
    rows = [[*map(entry, row)] for row in table.rows]
    body = tabulate(rows, header, "github", disable_numparse=True)
    note = f"\n{markdown_text(table.note)}\n" * bool(table.note)
    return f"{markdown_text(table.title)}\n\n{body}\n{note}"


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _latex_entry(text: str) -> str:
    """A mark hangs to the right, so that the digits stay aligned."""
    figure = text.rstrip("†‡↓⇓")
    mark = rf"\rlap{{{latex_text(text[len(figure) :])}}}" * (figure != text)
    return (
        rf"\textbf{{{latex_text(figure)}}}" if isinstance(text, Best) else latex_text(figure)
    ) + mark


def _tabular(table: Table) -> list[str]:
    def row(entries: Iterable[str]) -> str:
        return " & ".join(entries) + r" \\"

    spans, rules, first = [], [], 1
    for group, members in groupby(heading.group for heading in table.header):
        count = len(list(members))
        spans.append(rf"\multicolumn{{{count}}}{{c}}{{{latex_text(group)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] * bool(group)
        first += count
    return [
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (len(table.header) - table.labels)}}}",
        r"\toprule",
        *([row(spans), " ".join(rules)] if rules else []),
        row(latex_text(heading.text) for heading in table.header),
        r"\midrule",
        *(row(map(_latex_entry, each)) for each in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _latex_caption(table: Table, caption: str) -> str:
    # A signature is one long word, which may be broken at its bars.
    return latex_text(f"{table.title}. {caption} {table.note}").replace("$|$", r"$|$\allowbreak ")


def latex(table: Table, caption: str) -> str:
    """A booktabs tabular, under its caption as a comment."""
    return "\n".join([f"% {_latex_caption(table, caption)}", *_tabular(table)]) + "\n"


def latex_float(table: Table, caption: str, stem: str) -> str:
    """The same as a whole table, with its caption and a label."""
    label = re.sub(r"[^a-zA-Z0-9]", "-", f"{stem}-{table.name}")
    *body, end = _tabular(table)
    lines = [r"\begin{table}[htbp]", r"\centering\small", _FITTED, *body, end + "}"]
    lines += [rf"\caption{{{_latex_caption(table, caption)}}}", rf"\label{{tab:{label}}}"]
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def comma_separated(rows: Sequence[Mapping[str, Any]]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return round(value, 4)
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    names, text = list(dict.fromkeys(name for row in rows for name in row)), io.StringIO()
    lines: list[Sequence[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(plain, line) for line in lines)
    return text.getvalue()
