"""Android's string resources."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats.markup import Element, read_xml, root_of, serialised
from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.resources.android_text import ATTRIBUTES, CDATA, escaped, unescaped
from knnmt_exp.formats.resources.arrays import ArrayAligner, Item
from knnmt_exp.formats.resources.base import ResourceDocument
from knnmt_exp.formats.resources.plurals import as_plural_form, target_forms
from knnmt_exp.formats.resources.value import Value
from knnmt_exp.placeholders.masking import replaced

_ELEMENT = re.compile(
    rf"<!--.*?-->|<(?P<list>plurals|[\w-]*array|style)(?P<list_attributes>{ATTRIBUTES})>"
    rf"|</(?P<end>[\w-]++)|<(?P<name>string|item)(?P<attributes>{ATTRIBUTES})"
    rf"(?:/>|>(?P<value>(?:{CDATA}|.)*?)</(?P=name)\s*+>)",
    re.S,
)
_LOCALE = re.compile(r"""(<resources\b[^<>]*?\btools:locale\s*+=\s*+["'])([\w+-]*+)""")


class _String(NamedTuple):
    """A <string> or an <item> that holds text."""

    element: re.Match[str]
    name: str
    part: str  # its quantity, position or product
    quantity: str
    is_locked: bool


class AndroidDocument(ResourceDocument):
    """Strings, string arrays and plurals. A key is `name`, `name/1` or `name/other`."""

    def decoded(self, path: Path, encoding: str) -> str:
        return read_xml(path, encoding)

    def parsed(self, text: str, path: Path) -> str:
        _root(text, path)
        return re.sub(r"""(?i)\A(<\?xml[^>]*encoding=["'])(?!utf-8)[\w-]+""", r"\1utf-8", text)

    def declared_language(self, text: str) -> str | None:
        return match[2] if (match := _LOCALE.search(text)) else None

    def with_language(self, text: str) -> str:
        return _LOCALE.sub(lambda match: match[1] + self._reading.tgt, text, count=1)

    def with_plural_forms(self, source: str) -> str:
        groups: dict[str, dict[str, re.Match[str]]] = defaultdict(dict)
        for string in _strings(source):
            if string.quantity and not string.is_locked:
                groups[string.name][string.quantity] = string.element
        changes = (change for items in groups.values() for change in self._new_forms(items))
        return replaced(source, sorted(changes))

    def _new_forms(self, items: dict[str, re.Match[str]]) -> Iterator[tuple[int, int, str]]:
        """Yield the changes that put the target's items in the place of the source's first."""
        texts = {quantity: item["value"] for quantity, item in items.items()}
        forms = target_forms(texts, self._reading)
        if forms == {quantity: quantity for quantity in items}:
            return
        first, *others = items.values()
        new_items = (
            f'<item quantity="{name}">{texts[form]}</item>' for name, form in forms.items()
        )
        yield *first.span(), _space_before(first).join(new_items)
        for item in others:
            yield item.start() - len(_space_before(item)), item.end(), ""

    def values(self, text: str) -> Iterator[Value]:
        for string in _strings(text):
            raw = string.element["value"]
            shown, masks = unescaped(raw)
            segment = Segment(shown, "/".join(filter(None, [string.name, string.part])))
            if string.quantity:
                segment = as_plural_form(segment, string.quantity, self._reading.tgt)
            is_message = not (string.is_locked or raw.lstrip().startswith(("@", "?")))
            escape = partial(escaped, masks=masks)
            yield Value(segment, string.element.span("value"), escape, is_message, masks.hidden)

    def completed(self, earlier: str, template: str, arrays: ArrayAligner) -> str:
        # An empty element has no place for a value.
        earlier = re.sub(rf"<(string|item)({ATTRIBUTES})/>", r"<\1\2></\1>", earlier)
        root, source_root = _root(earlier, Path()), _root(template, Path())
        unchanged = serialised(root, earlier)
        outputs, sources = (_by_key(self.values(text)) for text in (earlier, template))
        existing = _children(root)
        for key, source in _children(source_root).items():
            if source.get("translatable") == "false":
                continue
            if key not in existing:
                _append(root, source)
            elif source.tag == "plurals":
                present = _children(existing[key])
                for quantity, item in _children(source).items():
                    if quantity not in present:
                        _append(existing[key], item)
            elif source.tag == "string-array":
                _align(existing[key], source, outputs, sources, arrays)
        content = serialised(root, earlier)
        return earlier if content == unchanged else content.decode()


def _root(text: str, path: Path) -> Element:
    return root_of(text, path, "resources", "an Android resource file")


def _strings(text: str) -> Iterator[_String]:
    holder, position = None, 0
    for element in _ELEMENT.finditer(text):
        if element["list"] or element["end"]:
            holder, position = element if element["list"] else None, 0
        if not element["name"]:
            continue
        position += 1
        own = _attributes(element["attributes"])
        if holder:
            outer, part = _attributes(holder["list_attributes"]), str(position)
            is_text = holder["list"] in ("plurals", "string-array")
        else:
            outer, part = {}, own.get("product", "")
            is_text = element["name"] == "string" or own.get("type") == "string"
        if is_text and element["value"] is not None:
            name, quantity = outer.get("name") or own.get("name", ""), own.get("quantity", "")
            is_locked = "false" in (own.get("translatable"), outer.get("translatable"))
            yield _String(element, name, quantity or part, quantity, is_locked)


def _attributes(text: str) -> dict[str, str]:
    pairs = re.findall(r"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", text)
    return {name: value for name, _, value in pairs}


def _space_before(element: re.Match[str]) -> str:
    start = element.start()
    while element.string[start - 1].isspace():
        start -= 1
    return element.string[start : element.start()]


def _by_key(values: Iterable[Value]) -> dict[str, Value]:
    return {value.key: value for value in values}


def _children(parent: Element) -> dict[object, Element]:
    return {
        (
            child.tag,
            child.get("name") or child.get("quantity") or place,
            child.get("product"),
        ): child
        for place, child in enumerate(parent.iterchildren("*"))
    }


def _append(parent: Element, child: Element) -> None:
    """Add a last child, indented as the others are."""
    if (last := next(parent.iterchildren(reversed=True), None)) is not None:
        child.tail, last.tail = last.tail, parent.text
    parent.append(child)


def _align(
    array: Element,
    source: Element,
    outputs: dict[str, Value],
    sources: dict[str, Value],
    arrays: ArrayAligner,
) -> None:
    """Put the array's items in the order of the source's, and add those that it lacks."""
    name = source.get("name", "")

    def key_at(position: int) -> str:
        return f"{name}/{position + 1}"

    def items(elements: Sequence[Element], values: dict[str, Value]) -> list[Item]:
        keys = map(key_at, range(len(elements)))
        return [[values[key]] if key in values else [] for key in keys]

    old, new = array.findall("item"), source.findall("item")
    rows = arrays.align(name, items(old, outputs), items(new, sources), key_at)
    if [row.output for row in rows] == list(range(len(old))):
        return
    closing = array[-1].tail if len(array) else array.text
    for item in old:
        array.remove(item)
    for row in rows:
        item = new[row.source or 0] if row.output is None else old[row.output]
        item.tail = array.text
        array.append(item)
    if rows:
        array[-1].tail = closing
