"""The passages of a Markdown document. Code, addresses and front matter stay.

markdown-it-py finds the blocks, and translations are spliced into the file's own text.
translate-toolkit's writer would reformat the file, and it damages tables and alerts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from knnmt_exp.formats.prose.html import html_passages
from knnmt_exp.formats.prose.markdown_inline import inline_passage, new_parser
from knnmt_exp.formats.prose.passages import Passage

FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*+(?:\r\n?|\n)(?=\S).*?[\r\n](?:\1|\.\.\.)[ \t]*+(?![^\r\n])", re.S
)
# Lines of common extensions: alerts, containers, admonitions and template code.
_DIRECTIVE = re.compile(r"\[!\w++\]|\[TOC\]|(?::::|!!!|\?\?\?).*|\{[%{:].*\}")
# A task's box, a footnote's label or a definition's colon.
_MARKER = re.compile(r"(?:\[[ xX]\]|\[\^[^\[\]\s]++\]:|:)\s++")

Span = tuple[int, int]


def markdown_passages(text: str) -> list[Passage]:
    """Return a passage for each paragraph, heading and table cell. Wrapped lines are joined."""
    body_start = match.end() if (match := FRONT_MATTER.match(text)) else 0
    line_ends = re.compile(r"\r\n?|\n").finditer(text, body_start)
    line_starts = [body_start, *(line_end.end() for line_end in line_ends), len(text)]
    environment: dict[str, Any] = {}
    tokens = new_parser().disable("inline").parse(text[body_start:], environment)
    references = environment.get("references", {})
    passages: list[Passage] = []
    done = body_start
    for number, token in enumerate(tokens):
        if token.type not in ("inline", "html_block") or not (token.map and token.content.strip()):
            continue
        is_cell = tokens[number - 1].tag in ("td", "th")
        content = token.content.replace("|", "\\|") if is_cell else token.content
        lines = []
        for line_number, line in enumerate(content.rstrip("\n").split("\n"), token.map[0]):
            line = line.strip(" \t")
            limits = max(done, line_starts[line_number]), line_starts[line_number + 1]
            # What a paragraph's line holds before its text are the marks of its containers.
            start = text.find(line, *limits) if is_cell else text.rfind(line, *limits)
            if start >= 0:
                lines.append((start, done := start + len(line)))
        if token.type == "html_block":
            passages += _html_passages(text, lines)
        elif not content.startswith("$$"):
            for run in _runs(text, lines):
                paragraph = " ".join(text[start:end] for start, end in run)
                paragraph = paragraph.replace("\\|", "|") if is_cell else paragraph
                span = run[0][0], run[-1][1]
                passages.append(inline_passage(*span, paragraph, references, is_cell))
    return passages


def _runs(text: str, lines: Sequence[Span]) -> Iterator[list[Span]]:
    """Yield the lines that belong together. A hard line break or an extension's line parts them."""
    run: list[Span] = []
    for start, end in lines:
        marker, is_directive = (
            _MARKER.match(text, start, end),
            _DIRECTIVE.fullmatch(text, start, end),
        )
        if run and (marker or is_directive):
            yield run
            run = []
        if is_directive:
            continue
        has_backslash = (end - start - len(text[start:end].rstrip("\\"))) % 2
        run.append((marker.end() if marker else start, end - has_backslash))
        if has_backslash or text.startswith("  ", end):
            yield run
            run = []
    if run:
        yield run


def _html_passages(text: str, lines: Sequence[Span]) -> list[Passage]:
    """Return the passages of an HTML block, read without the marks of a quotation around it."""
    if not lines:
        return []
    offset = done = lines[0][0]
    block = []
    for start, end in lines:
        block += [text[done:start].replace(">", " "), text[start:end]]
        done = end
    passages = html_passages("".join(block))
    return [replace(p, start=p.start + offset, end=p.end + offset) for p in passages]
