"""Android's string resources."""

import html
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import escape

from translate.storage.aresource import AndroidResourceUnit

from knnmt_exp.formats.markup import Element, read_xml, root_of, serialised
from knnmt_exp.formats.resources.base import ResourceDocument, Value
from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

_ATTRIBUTES = r"""(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'))*+\s*+"""
_CDATA = r"<!\[CDATA\[.*?\]\]>"
_ELEMENT = re.compile(
    rf"<!--.*?-->|<(?P<list>plurals|[\w-]*array|style)(?P<of>{_ATTRIBUTES})>|</(?P<end>[\w-]++)"
    rf"|<(?P<name>string|item)(?P<attributes>{_ATTRIBUTES})"
    rf"(?:/>|>(?P<value>(?:{_CDATA}|.)*?)</(?P=name)\s*+>)",
    re.S,
)
# What a value holds beside its text. <xliff:g> marks what must not be translated.
_MARKUP = re.compile(
    rf"({_CDATA}|<!--.*?-->|<xliff:g\b[^>]*+(?<!/)>.*?</xliff:g>|</?[\w:.-]++{_ATTRIBUTES}/?>"
    r"|&(?!(?:lt|gt|amp|quot|apos);)[\w.-]++;)",
    re.S,
)
_ESCAPE = re.compile(r'\\u([\da-fA-F]{4})|\\(.)|(")|([ \t\r\n]++)', re.S)
_OPENING, _CLOSING = "<![CDATA[", "]]>"


class AndroidDocument(ResourceDocument):
    def read(self, path: Path, encoding: str) -> str:
        text = read_xml(path, encoding)
        _root(text, path)
        return re.sub(r"""(?i)\A(<\?xml[^>]*encoding=["'])(?!utf-8)[\w-]+""", r"\1utf-8", text)

    def values(self, text: str) -> Iterator[Value]:
        holder, count = None, 0
        for element in _ELEMENT.finditer(text):
            if element["list"] or element["end"]:
                holder, count = element if element["list"] else None, 0
            if not element["name"]:
                continue
            own = _attributes(element["attributes"])
            outer, count = _attributes(holder["of"]) if holder else {}, count + 1
            is_text = (
                holder["list"] in ("plurals", "string-array")
                if holder
                else (
                    element["name"] == "string" or "quantity" in own or own.get("type") == "string"
                )
            )
            raw = element["value"]
            locked = "false" in (own.get("translatable"), outer.get("translatable"))
            if (
                is_text
                and not locked
                and raw is not None
                and not raw.lstrip().startswith(("@", "?"))
            ):
                part = own.get("quantity") or (str(count) if holder else own.get("product"))
                key = "/".join(filter(None, [outer.get("name") or own.get("name"), part]))
                value, tags = _unescaped(raw)
                yield Value(key, value, element.span("value"), partial(_escaped, tags=tags))

    def completed(self, earlier: str, source: str) -> str:
        # An empty element has no place for a value.
        opened = re.sub(rf"<(string|item)({_ATTRIBUTES})/>", r"<\1\2></\1>", earlier)
        root = _root(opened, Path())
        added = _complete(root, _root(source, Path()))
        return serialised(root, earlier).decode() if added else opened


def _root(text: str, path: Path) -> Element:
    return root_of(text, path, "resources", "an Android resource file")


def _attributes(text: str) -> dict[str, str]:
    return {
        name: value for name, _, value in re.findall(r"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", text)
    }


def _unescaped(raw: str) -> tuple[str, list[str]]:
    """The text that Android shows, and the markup that its inline tags stand for."""
    tags: list[str] = []
    quoted = False

    def hidden(markup: str) -> str:
        tags.append(markup)
        return inline_tag(len(tags))

    def shown(match: re.Match[str]) -> str:
        nonlocal quoted
        code, escaped, quote, space = match.groups()
        quoted ^= bool(quote)
        if space:
            return space if quoted else " "
        return chr(int(code, 16)) if code else {"n": "\n", "t": "\t"}.get(escaped, escaped or "")

    pieces = []
    for number, piece in enumerate(_MARKUP.split(raw.strip())):
        if piece.startswith(_OPENING):
            pieces += [hidden(_OPENING), piece[len(_OPENING) : -len(_CLOSING)], hidden(_CLOSING)]
        else:
            pieces.append(hidden(piece) if number % 2 else html.unescape(piece))
    units = _ESCAPE.sub(shown, "".join(pieces)).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace"), tags


def _escaped(text: str, tags: list[str]) -> str:
    pieces, is_literal = [], False
    for number, piece in enumerate(INLINE_TAG.split(AndroidResourceUnit.escape(text))):
        if number % 2 and 0 < int(piece) <= len(tags):
            pieces.append(tags[int(piece) - 1])
            is_literal = pieces[-1] == _OPENING
        else:
            piece = inline_tag(int(piece)) if number % 2 else piece
            pieces.append(piece if is_literal else escape(piece))
    parser = expat.ParserCreate()
    parser.UseForeignDTD(True)  # so that the file's own entities pass
    try:
        parser.Parse(f"<value>{''.join(pieces)}</value>", True)
    except expat.ExpatError:
        raise ValueError("XML cannot hold its translation's characters or order of tags") from None
    return "".join(pieces)


def _complete(earlier: Element, source: Element) -> bool:
    """Append the children that are missing. Returns whether any were."""

    def by_key(parent: Element) -> dict[object, Element]:
        children = enumerate(parent.iterchildren("*"))
        return {
            (each.tag, each.get("name") or each.get("quantity") or place, each.get("product")): each
            for place, each in children
        }

    theirs, added = by_key(earlier), False
    for key, child in by_key(source).items():
        if key in theirs:
            added |= child.tag in ("plurals", "string-array") and _complete(theirs[key], child)
        elif child.get("translatable") != "false":
            if len(earlier):
                child.tail, earlier[-1].tail = earlier[-1].tail, earlier.text
            earlier.append(child)
            added = True
    return added
