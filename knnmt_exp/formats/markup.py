"""XML, read without fetching anything, and the inline tags of TMX and XLIFF."""

import io
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Literal, NamedTuple

from lxml import etree

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import MAX_NESTING, read_text
from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

Element = etree._Element
XML = "{http://www.w3.org/XML/1998/namespace}"
_DECLARATION = re.compile(rb"""\A\s*<\?xml[^>]*encoding=["']([\w-]+)""")
_CONTROL = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:x0*(?:[0-8bcef]|1[\da-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2\d|3[01]));",
    re.I,
)
_UNREADABLE = "\ufdd0"  # a noncharacter, which stands for one that XML forbids
# Inline elements whose content is the segment's text. The others hold code.
_TEXT_INSIDE = {"g", "hi", "mrk", "pc"}


def read_xml(path: Path, encoding: str) -> str:
    return read_text(path, encoding, _DECLARATION).lstrip()


def _parsed(text: str, path: Path, names: Iterable[str]) -> Iterator[Element]:
    found = etree.iterparse(  # type: ignore[call-overload]  # the stubs lack "internal"
        io.BytesIO(text.encode()),
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8",
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        strip_cdata=False,
    )
    try:
        yield from (element for _, element in found)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} cannot be read as XML: {error.msg}. It must be well-formed, have no external "
            f"entities, and nest at most {MAX_NESTING} levels deep. Export it again."
        ) from None


def elements(path: Path, encoding: str, *names: str) -> Iterator[Element]:
    """A memory's elements of these names, in any namespace, each as soon as it is complete."""
    return _parsed(_CONTROL.sub(_UNREADABLE, read_xml(path, encoding)), path, names)


def root_of(text: str, path: Path, name: str, kind: str) -> Element:
    found = list(_parsed(text, path, [name]))
    if not found or found[-1].getparent() is not None:
        raise UserError(f"{path} does not start with <{name}>, so it is not {kind}.")
    return found[-1]


def serialised(root: Element, original: str) -> bytes:
    content = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"
    return content.replace(b"\n", b"\r\n") if "\r\n" in original else content


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def sibling_named(element: Element, name: str) -> Element:
    """A new element in the same namespace."""
    return element.makeelement(etree.QName(etree.QName(element).namespace, name))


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


class _Tag(NamedTuple):
    part: Literal["open", "close", "whole"]
    elements: list[Element]  # several, with the text between them, for a protected span


def _pieces(segment: Element) -> Iterator[str | _Tag]:
    yield segment.text or ""
    children = iter(segment)
    for child in children:
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        span = [child]
        if name_of(child) in _TEXT_INSIDE and not protected:
            yield _Tag("open", span)
            yield from _pieces(child)
            yield _Tag("close", span)
        elif name_of(child):
            for following in children if protected and name_of(child) == "sm" else ():
                span.append(following)
                if following.get("startRef") == child.get("id"):
                    break
            yield _Tag("whole", span)
        yield span[-1].tail or ""


def tagged_text(segment: Element) -> str:
    numbers = itertools.count(1)
    return "".join(p if isinstance(p, str) else inline_tag(next(numbers)) for p in _pieces(segment))


def write_tagged(target: Element, text: str, source: Element) -> None:
    """Give an empty element this text, with the source's tags. ValueError if XML cannot hold it."""
    tags = [piece for piece in _pieces(source) if not isinstance(piece, str)]
    target.text, *rest = INLINE_TAG.split(text)
    if sorted(map(int, rest[::2])) != list(range(1, len(tags) + 1)):
        raise ValueError("its inline tags did not survive")
    opened = [(source, target)]
    for number, after in zip(rest[::2], rest[1::2], strict=True):
        part, originals = tags[int(number) - 1]
        if part == "close":
            original, copy = opened.pop()
            if original is not originals[0]:
                raise ValueError("its inline tags would overlap")
            copy.tail = after
        elif part == "open":
            copy = etree.SubElement(opened[-1][1], originals[0].tag, dict(originals[0].items()))
            copy.text = after
            opened.append((originals[0], copy))
        else:
            opened[-1][1].extend(map(deepcopy, originals))
            opened[-1][1][-1].tail = after


def pair_of(source: Element | None, target: Element | None) -> Pair:
    """A target's tag gets the number of the source's tag with the same name and id."""
    numbers: dict[object, deque[int]] = defaultdict(deque)
    tagged: tuple[list[str], list[str]] = [], []
    count = 0
    for side, segment in enumerate((source, target)):
        for piece in () if segment is None else _pieces(segment):
            if isinstance(piece, str):
                tagged[side].append(piece)
                continue
            element = piece.elements[0]
            identity = element.get("i") or element.get("x") or element.get("id") or element.text
            key = name_of(element), piece.part, identity
            if side and numbers[key]:
                tagged[side].append(inline_tag(numbers[key].popleft()))
                continue
            count += 1
            tagged[side].append(inline_tag(count))
            if not side:
                numbers[key].append(count)
    pair = Pair(plain_text(source), plain_text(target))
    with_tags = pair._replace(tagged_source="".join(tagged[0]), tagged_target="".join(tagged[1]))
    return with_tags if count else pair


def readable(pair: Pair) -> Entry:
    return "control_character" if _UNREADABLE in pair.source + pair.target else pair
