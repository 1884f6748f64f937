"""XML, read without fetching anything."""

import io
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair, inline_tag
from knnmt_exp.formats.text import MAX_NESTING, read_text

Element = etree._Element
_DECLARATION = re.compile(rb"""\A\s*<\?xml[^>]*encoding=["']([\w-]+)""")
# Inline elements of TMX and XLIFF whose content is the segment's text. The others hold code.
_TEXT_INSIDE = {"g", "hi", "mrk", "pc"}


def elements(path: Path, encoding: str, *names: str) -> Iterator[Element]:
    """Each element of these names, in any namespace, as soon as it is complete."""
    content = io.BytesIO(read_text(path, encoding, _DECLARATION).lstrip().encode())
    found = etree.iterparse(  # type: ignore[call-overload]  # the stubs lack "internal"
        content,
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8",
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
    )
    try:
        yield from (element for _, element in found)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} cannot be read as XML: {error.msg}. It must be well-formed, have no external "
            f"entities, and nest at most {MAX_NESTING} levels deep. Export it again."
        ) from None


def name_of(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def text_slots(segment: Element) -> Iterator[tuple[Element, str]]:
    """Where a segment's text lies, in order: an element, and "text" or "tail"."""
    yield segment, "text"
    for child in segment:
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        if name_of(child) in _TEXT_INSIDE and not protected:
            yield from text_slots(child)
        yield child, "tail"


def plain_text(segment: Element | None) -> str:
    """A segment without its inline codes."""
    if segment is None:
        return ""
    text = segment.text or ""
    for child in segment:
        tail = child.tail or ""
        if name_of(child) in _TEXT_INSIDE:
            text += plain_text(child)
        elif name_of(child) in ("ph", "x") and text[-1:].isalnum() and tail[:1].isalnum():
            text += " "  # it may be a line break
        text += tail
    return text


def _pieces(segment: Element | None) -> Iterator[str | tuple[Element, str]]:
    """Text, and each inline element where it opens, closes or stands whole."""
    if segment is None:
        return
    yield segment.text or ""
    for child in segment:
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        if name_of(child) in _TEXT_INSIDE and not protected:
            yield child, "open"
            yield from _pieces(child)
            yield child, "close"
        elif name_of(child):
            yield child, "whole"
        yield child.tail or ""


def pair_of_elements(source: Element | None, target: Element | None) -> Pair:
    """A target's tag gets the number of the source's tag with the same name and id."""
    numbers: dict[object, deque[int]] = defaultdict(deque)
    tagged, count = ["", ""], 0
    for side, segment in enumerate((source, target)):
        for piece in _pieces(segment):
            if isinstance(piece, str):
                tagged[side] += piece
                continue
            element, part = piece
            key = name_of(element), part, element.get("x") or element.get("id")
            if side and numbers[key]:
                tagged[side] += inline_tag(numbers[key].popleft())
                continue
            count += 1
            tagged[side] += inline_tag(count)
            if not side:
                numbers[key].append(count)
    plain = Pair(plain_text(source), plain_text(target))
    return plain._replace(tagged_source=tagged[0], tagged_target=tagged[1]) if count else plain
