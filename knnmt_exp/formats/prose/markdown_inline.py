"""The text and the inline markup of one Markdown paragraph."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.prose.passages import Kind, Passage, Piece, passage_of

Rule = Callable[[StateInline, bool], bool]
_RULES: dict[str, Rule] = {
    "autolink": rules_inline.autolink,
    "backticks": rules_inline.backtick,
    "emphasis": rules_inline.emphasis.tokenize,
    "entity": rules_inline.entity,
    "escape": rules_inline.escape,
    "html_inline": rules_inline.html_inline,
    "image": rules_inline.image,
    "link": rules_inline.link,
    "strikethrough": rules_inline.strikethrough.tokenize,
}
# Footnotes, attributes, template code and mathematics, which CommonMark takes for text.
_EXTENSION = re.compile(
    r"(\[\^[^\[\]\s]++\]|\{:?\s*+[#.][^{}]*+\}|\{\{[^{}]*+\}\}|\{%[^{}]*%\}"
    r"|\$\$[^$]++\$\$|(?<![\w$])\$(?![\s\d])[^$]++(?<!\s)\$(?!\w))"
)
_CODE_ELEMENT = re.compile(r"<(code|kbd|samp|tt|var)>[^<]*+</\1>")
_TITLE = re.compile(r'\s"([^"\\]++)"\s*+\)\Z')
_SPECIAL = "\\`*_[]<>~&"
_BLOCK_START = re.compile(r"\A(\d*+)((?<=\d)[.)](?= |\Z)|(?<!\d)(?:[#+*-](?=[ #*-]|\Z)|[>=]))")


def new_parser() -> MarkdownIt:
    """Return a parser of CommonMark with GitHub's tables and strikethrough."""
    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _reporting(name: str, rule: Rule) -> Rule:
    """Return the rule, made to note what it consumes. Inline tokens have no places of their own."""

    def reporting_rule(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens) + bool(state.pending)
        matched = rule(state, silent)
        if matched and not silent and state.src is state.env["paragraph"]:
            label_end = -1
            if name in ("link", "image"):
                label_end = state.md.helpers.parseLinkLabel(state, start + (name == "image"))
            state.env["consumed"].append((name, start, state.pos, label_end, state.tokens[count:]))
        return matched

    return reporting_rule


_PARSER = new_parser()
for _name, _rule in _RULES.items():
    _PARSER.inline.ruler.at(_name, _reporting(_name, _rule))


def inline_passage(
    start: int, end: int, paragraph: str, references: dict[str, Any], is_cell: bool = False
) -> Passage:
    """Return the passage of a paragraph on one line. `references` are the document's links."""
    pieces, escaped, done = [], set(), 0
    for span_start, span_end, piece in sorted(_spans(paragraph, references), key=lambda s: s[0]):
        if span_start < done:
            continue  # it lies inside <code>
        if code := _CODE_ELEMENT.match(paragraph, span_start):
            span_end, piece = code.end(), Piece(Kind.WHOLE, code[0])
        pieces += [*_text_pieces(paragraph[done:span_start]), piece]
        done = span_end
        if piece.kind == Kind.TEXT and paragraph[span_start] == "\\":
            escaped.update(set(piece.text) & set(f"{_SPECIAL}{{}}$"))
    pieces += _text_pieces(paragraph[done:])
    write = partial(
        _written, paragraph=paragraph, references=references, escaped=escaped, is_cell=is_cell
    )
    return passage_of(start, end, pieces, write)


def _parse(paragraph: str, references: dict[str, Any]) -> tuple[list[Token], list[Any]]:
    """Return the paragraph's tokens, and what each rule consumed."""
    environment: dict[str, Any] = {"references": references, "paragraph": paragraph, "consumed": []}
    return _PARSER.inline.parse(paragraph, _PARSER, environment, []), environment["consumed"]


def _spans(paragraph: str, references: dict[str, Any]) -> Iterator[tuple[int, int, Piece]]:
    """Yield each stretch that is not literal text, with the piece that it stands for."""
    for name, start, end, label_end, tokens in _parse(paragraph, references)[1]:
        raw, nesting = paragraph[start:end], sum(token.nesting for token in tokens)
        if name in ("entity", "escape"):
            yield start, end, Piece(Kind.TEXT, tokens[-1].content if tokens else raw)
        elif name in ("link", "image") and not raw.startswith("[^"):
            label_start = start + raw.index("[") + 1
            label, closing = paragraph[label_start:label_end], paragraph[label_end:end]
            if name == "image" and set(label) & set(_SPECIAL):
                yield start, end, Piece(Kind.WHOLE, raw)
                continue
            if closing in ("]", "][]"):  # its text is also its reference, which must not change
                closing = f"][{label}]"
            yield start, label_start, Piece(Kind.OPENING, paragraph[start:label_start])
            yield label_end, end, Piece(Kind.CLOSING, closing, _title_passages(closing))
        elif name != "link" and any(token.type != "text" for token in tokens):
            kind = Kind.OPENING if nesting > 0 else Kind.CLOSING if nesting < 0 else Kind.WHOLE
            yield start, end, Piece(kind, raw)


def _text_pieces(text: str) -> list[Piece]:
    parts = enumerate(_EXTENSION.split(text))
    return [Piece(Kind.WHOLE if number % 2 else Kind.TEXT, part) for number, part in parts if part]


def _title_passages(closing: str) -> list[Passage]:
    def written(parts: list[str]) -> str:
        return re.sub(r'["\\]', r"\\\g<0>", "".join(parts))

    title = _TITLE.search(closing)
    return [Passage(*title.span(1), Segment(title[1]), written)] if title else []


def _markup_of(paragraph: str, references: dict[str, Any]) -> Counter[str]:
    tokens = _parse(paragraph, references)[0]
    return Counter(token.type for token in tokens if not token.type.startswith("text"))


def _written(
    parts: list[str], paragraph: str, references: dict[str, Any], escaped: set[str], is_cell: bool
) -> str:
    """Return the translation, with as few escapes as give it the same markup as its source."""
    for special in (escaped, escaped | set(_SPECIAL)):
        escapes = {ord(character): f"\\{character}" for character in special}
        escapes |= dict.fromkeys(map(ord, "\r\n"), " ")
        text = "".join(part if n % 2 else part.translate(escapes) for n, part in enumerate(parts))
        if _markup_of(text, references) == _markup_of(paragraph, references):
            if is_cell:
                return text.replace("|", "\\|")
            # "1. Januar" would start a list.
            return text if _BLOCK_START.match(paragraph) else _BLOCK_START.sub(r"\1\\\2", text)
    raise ValueError("Markdown would read its translation's markup differently")
