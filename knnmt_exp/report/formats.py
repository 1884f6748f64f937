"""Tables as Markdown, LaTeX and CSV. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from knnmt_exp.report.tables import Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "–": "--", "−": "$-$"}
    | {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "↓": r"$^\downarrow$", "⇓": r"$^\Downarrow$"}
    | {"→": r"$\to$"}
)


def markdown_text(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>|&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    header, *rows = ([*map(markdown_text, row)] for row in (table.header, *table.rows))
    body = tabulate(rows, header, "github", disable_numparse=True)
    return f"{markdown_text(table.title)}\n\n{body}\n"


def latex(table: Table) -> str:
    """A booktabs tabular."""
    header, *rows = (
        " & ".join(text.translate(_LATEX) for text in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([f"% {' '.join(table.title.split())}", *lines]) + "\n"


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
