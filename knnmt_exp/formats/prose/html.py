"""The passages of an HTML page or fragment.

The standard library's parser finds the tags. translate-toolkit's refuses omitted end tags.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.prose.passages import Kind, Passage, Piece, passage_of
from knnmt_exp.placeholders.dialects import HTML

CHARSET = r"""(?i)(<meta\b[^<>]*?charset\s*+=\s*+["']?)([\w-]++)"""
_LANGUAGE = re.compile(r"""(?i)(\s(?:xml:)?lang\s*+=\s*+["']?)[\w-]++""")
_INLINE = re.compile(
    "a|abbr|b|bd[io]|big|br|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|q|s|samp"
    "|small|span|strike|strong|su[bp]|svg|time|tt|u|var|wbr"
)
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_CODE = re.compile("code|kbd|math|pre|samp|script|style|svg|textarea|tt|var")
_OPTIONAL_END = re.compile("d[dt]|li|option|p|t[dhr]")
_TEXT_ATTRIBUTES = {"alt", "aria-label", "placeholder", "title"}
_TEXT_METADATA = {"description", "og:description", "og:title"}
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=<>/"']++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s<>"']++)""")
# What a server runs before a browser sees the page. PHP's last block need not be closed.
_SERVER_CODE = re.compile(
    r"<%--(?:(?!<%--|--%>).)*+--%>|<%(?:(?!<%|%>).)*+%>"
    r"|<\?(?:php\b|=)(?:(?!\?>).)*+(?:\?>)?|<\?\s(?:(?!<\?|\?>).)*+\?>",
    re.S | re.I,
)
_TEMPLATE_CODE = re.compile(
    rf"({_SERVER_CODE.pattern}|" r"\{\{[^{}]*+\}\}|\{%[^{}]*%\}|\{#[^{}]*#\})", re.S | re.I
)
_WHITE_SPACE = " \t\r\n\f"
_SPACES = re.compile(f"[{_WHITE_SPACE}]++")


class _Token(NamedTuple):
    start: int
    kind: Kind
    tag: str  # empty for text, a comment or a declaration
    attributes: dict[str, str | None]


class _Tokenizer(HTMLParser):
    """Lists each tag and each stretch of text, with its place."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.tokens: list[_Token] = []
        self.feed(text)
        if self.rawdata.startswith("<"):  # a tag or comment that never ends, which hides the rest
            self._add(Kind.WHOLE, "!")
        else:
            self.close()

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![` as a browser does. Older versions of Python fail on most that follow it."""
        if self.rawdata.startswith("<![CDATA[", i):
            return super().parse_marked_section(i, report)
        return self.parse_bogus_comment(i, report)

    def _add(self, kind: Kind, tag: str = "", attrs: Sequence[tuple[str, str | None]] = ()) -> None:
        line, column = self.getpos()
        if not (kind == Kind.TEXT and self.tokens and self.tokens[-1].kind == Kind.TEXT):
            self.tokens.append(_Token(self._line_starts[line - 1] + column, kind, tag, dict(attrs)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(Kind.WHOLE if _VOID.fullmatch(tag) else Kind.OPENING, tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(Kind.WHOLE, tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add(Kind.CLOSING, tag)

    def handle_data(self, data: str) -> None:
        self._add(Kind.TEXT)

    def handle_comment(self, data: str) -> None:
        self._add(Kind.WHOLE)

    def handle_decl(self, decl: str) -> None:
        self._add(Kind.WHOLE, "!")

    handle_pi = unknown_decl = handle_comment


def with_declarations(page: str, language: str) -> str:
    """Return the page with UTF-8 and the language where it declares its encoding and language."""
    page = re.sub(CHARSET, lambda m: m[0] if m[2].lower() == "utf-8" else f"{m[1]}utf-8", page)
    code = language.replace("_", "-")
    return re.sub(
        r"(?i)<html\b[^<>]*+",
        lambda tag: _LANGUAGE.sub(lambda m: m[1] + code, tag[0]),
        page,
        count=1,
    )


def html_passages(text: str) -> list[Passage]:
    """Return a passage for each run of text and inline elements, and for attributes such as alt."""
    passages: list[Passage] = []
    run: list[tuple[int, Piece]] = []
    for start, piece, is_inline in _pieces(text):
        if is_inline:
            run.append((start, piece))
        else:
            passages += [*_run_passages(run), *_moved(piece.passages, start)]
            run = []
    return [*passages, *_run_passages(run)]


def _pieces(text: str) -> Iterator[tuple[int, Piece, bool]]:
    """Yield each piece with its place, and whether it stands within a line of text."""
    tokens = _Tokenizer(_without_server_code(text)).tokens
    ends = [*(token.start for token in tokens[1:]), len(text)]
    opened = Counter[str]()
    number = 0
    while number < len(tokens):
        token, last = tokens[number], number
        is_inline = not token.tag or bool(_INLINE.fullmatch(token.tag))
        if token.kind == Kind.TEXT:
            start = token.start
            for place, part in enumerate(_TEMPLATE_CODE.split(text[start : ends[number]])):
                if part:
                    yield start, Piece(Kind.WHOLE if place % 2 else Kind.TEXT, part), True
                start += len(part)
        elif _is_protected(token):
            last = _last_token(tokens, number, opened)
            yield token.start, Piece(Kind.WHOLE, text[token.start : ends[last]]), is_inline
        else:
            tag = text[token.start : ends[number]]
            step = {Kind.OPENING: 1, Kind.CLOSING: -1}.get(token.kind, 0)
            opened[token.tag] = max(0, opened[token.tag] + step)
            yield token.start, Piece(token.kind, tag, _attribute_passages(tag, token)), is_inline
        number = last + 1


def _without_server_code(text: str) -> str:
    """Return the text with as many letters for each block of code, whose marks are no markup."""

    def letters(code: re.Match[str]) -> str:
        is_tag_name = text.endswith(("<", "</"), 0, code.start())
        return ("x" if is_tag_name else " ").ljust(len(code[0]), "x")

    return _SERVER_CODE.sub(letters, text)


def _is_protected(token: _Token) -> bool:
    # On <html>, translate="no" only tells a browser not to offer a translation.
    is_marked = token.tag not in ("html", "body") and (
        (token.attributes.get("translate") or "").lower() == "no"
        or "notranslate" in (token.attributes.get("class") or "").split()
    )
    return is_marked or (token.kind == Kind.OPENING and bool(_CODE.fullmatch(token.tag)))


def _last_token(tokens: Sequence[_Token], first: int, ancestors: Counter[str]) -> int:
    """Return the number of an element's last token. Its end tag may be omitted."""
    tag, inside = tokens[first].tag, Counter[str]()
    if tokens[first].kind != Kind.OPENING:
        return first
    for number in range(first + 1, len(tokens)):
        token = tokens[number]
        if token.kind == Kind.OPENING:
            is_sibling = token.tag == tag and _OPTIONAL_END.fullmatch(tag) and not inside.total()
            if is_sibling:
                return number - 1
            inside[token.tag] += 1
        elif token.kind == Kind.CLOSING and inside[token.tag]:
            inside[token.tag] -= 1
        elif token.kind == Kind.CLOSING and (token.tag == tag or ancestors[token.tag]):
            return number if token.tag == tag else number - 1
    return len(tokens) - 1


def _run_passages(run: Sequence[tuple[int, Piece]]) -> list[Passage]:
    """Return the passage of one paragraph or, if it has no text, those of its attributes."""
    filled = [number for number, (_, piece) in enumerate(run) if piece.text.strip(_WHITE_SPACE)]
    if not any(run[number][1].kind == Kind.TEXT for number in filled):
        return [passage for start, piece in run for passage in _moved(piece.passages, start)]
    run = run[filled[0] : filled[-1] + 1]
    (start, first), (last_start, last) = run[0], run[-1]
    start += len(first.text) - len(first.text.lstrip(_WHITE_SPACE))
    end = last_start + len(last.text.rstrip(_WHITE_SPACE))
    pieces = [
        piece._replace(text=_SPACES.sub(" ", piece.text)) if piece.kind == Kind.TEXT else piece
        for _, piece in run
    ]
    return [passage_of(start, end, pieces, written_as_html, HTML)]


def _moved(passages: Sequence[Passage], offset: int) -> list[Passage]:
    return [Passage(p.start + offset, p.end + offset, p.segment, p.write) for p in passages]


def _attribute_passages(tag: str, token: _Token) -> list[Passage]:
    """Return the passages of a start tag's attributes, by their places in the tag."""
    names, attributes = set(_TEXT_ATTRIBUTES), token.attributes
    if (
        token.tag == "meta"
        and (attributes.get("name") or attributes.get("property")) in _TEXT_METADATA
    ):
        names.add("content")
    if token.tag == "input" and attributes.get("type") in ("button", "reset", "submit"):
        names.add("value")
    passages = []
    for attribute in _ATTRIBUTE.finditer(_without_server_code(tag)) if attributes else ():
        value = attribute[2][1:-1] if attribute[2][0] in "\"'" else attribute[2]
        is_text = value.strip() and not ("<" in value or _TEMPLATE_CODE.search(value))
        has_code = not tag.startswith(attribute[0], attribute.start())
        if attribute[1].lower() in names and is_text and not has_code:
            segment = Segment(_SPACES.sub(" ", value).strip(), dialect=HTML)
            passages.append(Passage(*attribute.span(2), segment, _written_as_attribute))
    return passages


def written_as_html(parts: list[str]) -> str:
    """Return the translation with any `<`, `>` or `&` escaped that its text has bare."""
    parts[::2] = (
        re.sub(r"&(?!#?\w++;)|[<>]", lambda match: html.escape(match[0]), text)
        for text in parts[::2]
    )
    return "".join(parts)


def _written_as_attribute(parts: list[str]) -> str:
    value = written_as_html(parts).replace('"', "&quot;")
    return f'"{value}"'
