"""XML, read without fetching anything, and the inline markup of TMX and XLIFF."""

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
from knnmt_exp.formats.languages import LabelledPair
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
# The elements with which tools mark tracked changes and comments, and the types that they give.
_MARKERS = ("{*}mrk", "{*}sm", "{*}em", "{*}hi", "{*}ins", "{*}del")
_DELETION = re.compile(r"(?:.*[-:])?(?:del|delete|deleted|deletion)", re.I)
_REVIEW_MARK = re.compile(
    r"(?:.*[-:])?(?:ins|insert|inserted|insertion|added|comment)|x-sdl-location|x-mq-range", re.I
)


def read_xml(path: Path, encoding: str) -> str:
    """Return an XML file's text, in the encoding that it declares or else in this one."""
    return read_text(path, encoding, _DECLARATION).lstrip()


def _parsed(text: str, path: Path, names: Iterable[str]) -> Iterator[Element]:
    events = etree.iterparse(  # type: ignore[call-overload]  # the stubs lack "internal"
        io.BytesIO(text.encode()),
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8",
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        strip_cdata=False,
    )
    try:
        yield from (element for _, element in events)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} cannot be read as XML: {error.msg}. It must be well-formed, have no external "
            f"entities, and nest at most {MAX_NESTING} levels deep. Export it again."
        ) from None


def elements(path: Path, encoding: str, *names: str) -> Iterator[Element]:
    """Yield a memory's elements of these names, in any namespace, as each is complete."""
    return _parsed(_CONTROL.sub(_UNREADABLE, read_xml(path, encoding)), path, names)


def root_of(text: str, path: Path, name: str, kind: str) -> Element:
    """Return the parsed document. Raises UserError unless its root element has this name."""
    named = list(_parsed(text, path, [name]))
    if not named or named[-1].getparent() is not None:
        raise UserError(f"{path} does not start with <{name}>, so it is not {kind}.")
    return named[-1]


def serialised(root: Element, original: str) -> bytes:
    """Return the document in UTF-8, with the line ends of its original text."""
    content = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"
    return content.replace(b"\n", b"\r\n") if "\r\n" in original else content


def name_of(element: Element) -> str:
    """Return the element's name without its namespace, or "" for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def sibling_named(element: Element, name: str) -> Element:
    """Return a new element in the same namespace."""
    return element.makeelement(etree.QName(etree.QName(element).namespace, name))


def _marker_type(marker: Element) -> str:
    names = ("{MQXliff}tctype", "mtype", "type")
    return next(filter(None, map(marker.get, names)), name_of(marker))


def is_deletion(element: Element) -> bool:
    """Return whether an inline element holds or starts text that a tracked change deletes."""
    return f"{{*}}{name_of(element)}" in _MARKERS and bool(
        _DELETION.fullmatch(_marker_type(element))
    )


def with_changes_accepted(segment: Element) -> Element:
    """Return the segment without deleted text, and without the marks of insertions and comments.

    It is a copy if that changes anything, so the file keeps its tracked changes.
    """
    if not len(segment) or next(segment.iterdescendants(*_MARKERS), None) is None:
        return segment
    copy = deepcopy(segment)
    starts = {start.get("id"): start for start in segment.iter("{*}sm")}
    for marker in list(copy.iterdescendants(*_MARKERS)):
        start = _start_of(marker, starts, segment) if name_of(marker) == "em" else marker
        if is_deletion(start):
            for element in _span(marker)[:-1]:
                element.tag, element.tail = "deleted", None
            marker.tag = "deleted"
        elif _REVIEW_MARK.fullmatch(_marker_type(start)):
            marker.tag = "unmarked"
    etree.strip_elements(copy, "deleted", with_tail=False)
    etree.strip_tags(copy, "unmarked")
    return copy


def _start_of(end: Element, starts: dict[str | None, Element], segment: Element) -> Element:
    """Return the <sm> that an <em> closes, which may be in an earlier segment of the unit."""
    if end.get("startRef") not in starts:
        for unit in segment.iterancestors("{*}unit"):
            starts |= {start.get("id"): start for start in unit.iter("{*}sm")} | starts
    return starts.get(end.get("startRef"), end)


def _span(element: Element) -> list[Element]:
    """Return an <sm> with its siblings up to its <em>, or any other element alone."""
    span = [element]
    for following in element.itersiblings("*") if name_of(element) == "sm" else ():
        span.append(following)
        if following.get("startRef") == element.get("id"):
            break
    return span


def plain_text(segment: Element | None) -> str:
    """Return a segment's text without its inline codes."""
    return "" if segment is None else _plain_text(with_changes_accepted(segment))


def _plain_text(element: Element) -> str:
    pieces = [element.text or ""]
    for child in element:
        tail = child.tail or ""
        if name_of(child) in _TEXT_INSIDE:
            pieces += filter(None, [_plain_text(child)])
        elif name_of(child) in ("ph", "x") and pieces[-1][-1:].isalnum() and tail[:1].isalnum():
            pieces.append(" ")  # it may be a line break
        pieces += filter(None, [tail])
    return "".join(pieces)


class _Tag(NamedTuple):
    part: Literal["open", "close", "whole"]
    elements: list[Element]  # several, with the text between them, for a protected span


def _pieces(segment: Element) -> Iterator[str | _Tag]:
    """Yield a segment's text and its inline tags, in order."""
    return _pieces_inside(with_changes_accepted(segment))


def _pieces_inside(element: Element) -> Iterator[str | _Tag]:
    yield element.text or ""
    children = iter(element)
    for child in children:
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        span = [child]
        if name_of(child) in _TEXT_INSIDE and not protected:
            yield _Tag("open", span)
            yield from _pieces_inside(child)
            yield _Tag("close", span)
        elif name_of(child):
            for following in children if protected and name_of(child) == "sm" else ():
                span.append(following)
                if following.get("startRef") == child.get("id"):
                    break
            yield _Tag("whole", span)
        yield span[-1].tail or ""


def tagged_text(segment: Element) -> str:
    """Return a segment's text with a numbered mark for each inline tag."""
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
    """Return two segments as a pair, with and without their inline tags.

    A target's tag gets the number of the source's tag with the same name and id.
    """
    numbers: dict[object, deque[int]] = defaultdict(deque)
    tagged: tuple[list[str], list[str]] = [], []
    count = 0
    for is_target, segment in ((False, source), (True, target)):
        for piece in () if segment is None else _pieces(segment):
            if isinstance(piece, str):
                tagged[is_target].append(piece)
                continue
            element = piece.elements[0]
            identity = element.get("i") or element.get("x") or element.get("id") or element.text
            key = name_of(element), piece.part, identity
            if is_target and numbers[key]:
                tagged[is_target].append(inline_tag(numbers[key].popleft()))
                continue
            count += 1
            tagged[is_target].append(inline_tag(count))
            if not is_target:
                numbers[key].append(count)
    pair = Pair(plain_text(source), plain_text(target))
    with_tags = pair._replace(tagged_source="".join(tagged[0]), tagged_target="".join(tagged[1]))
    return with_tags if count else pair


def entry_of(pair: Pair, language: str | None) -> Entry:
    """Return the pair with its target's language, unless it has a character that XML forbids."""
    if _UNREADABLE in pair.source + pair.target:
        return "control_character"
    return LabelledPair.of(pair, language)
