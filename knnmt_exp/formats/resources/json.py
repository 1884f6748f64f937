"""JSON messages: flat or nested, as i18next, ARB, FormatJS and browser extensions have them."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.resources.arrays import ArrayAligner, Item
from knnmt_exp.formats.resources.base import ResourceDocument
from knnmt_exp.formats.resources.json_messages import (
    Members,
    has_count,
    item_ids,
    plural_keys,
    strings_in,
)
from knnmt_exp.formats.resources.plurals import as_plural_form, target_forms
from knnmt_exp.formats.resources.value import Value

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_LOCALE = re.compile(r'("@@locale"\s*+:\s*+")([\w@-]*+)(?=")')
_escaped = partial(json.dumps, ensure_ascii=False)


class JsonDocument(ResourceDocument):
    """The file is formatted anew only when it gains, loses or moves an entry."""

    has_plural_keys = True

    def parsed(self, text: str, path: Path) -> str:
        try:
            if not isinstance(root := json.loads(text, object_pairs_hook=Members), list):
                raise ValueError("it holds no object")
            for string in filter(None, strings_in(root, (), None)):
                (string.key + string.text).encode()  # fails for half a surrogate pair
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} cannot be read as JSON messages: {error}.") from None
        return text

    def declared_language(self, text: str) -> str | None:
        return match[2] if (match := _LOCALE.search(text)) else None

    def with_language(self, text: str) -> str:
        return _LOCALE.sub(lambda match: match[1] + self._reading.tgt.replace("-", "_"), text)

    def with_plural_forms(self, source: str) -> str:
        if not self.has_plural_keys:
            return source
        return _rewritten(source, json.loads(source, object_hook=self._with_forms))

    def _with_forms(self, members: dict[str, Any]) -> dict[str, Any]:
        forms = plural_keys(members, self._reading.src)
        groups: dict[str, dict[str, str]] = {}
        for name, form in forms.items():
            groups.setdefault(form.stem, {})[form.category] = members[name]
        expanded: dict[str, Any] = {}
        for name, child in members.items():
            if name not in forms:
                expanded[name] = child
            elif texts := groups.pop(stem := forms[name].stem, None):
                # i18next looks for `zero` in every language. A group with no count may be no
                # plural at all, so it loses no key.
                is_sure = has_count(texts.get("other", ""))
                wanted = {form: form for form in texts if form == "zero" or not is_sure}
                wanted |= target_forms(texts, self._reading, forms[name].is_ordinal)
                expanded |= {stem + category: texts[form] for category, form in wanted.items()}
        return expanded

    def values(self, text: str) -> Iterator[Value]:
        target = self._reading.tgt
        root = json.loads(text, object_pairs_hook=Members)
        strings = strings_in(root, (), target if self.has_plural_keys else None)
        for string, literal in zip(strings, _STRING.finditer(text), strict=True):
            if string is not None:
                segment = Segment(string.text, string.key)
                if form := string.form:
                    segment = as_plural_form(segment, form.category, target, form.is_ordinal)
                yield Value(segment, literal.span(), _escaped, string.is_message)

    def completed(self, earlier: str, template: str, arrays: ArrayAligner) -> str:
        whole = _completed(json.loads(earlier), json.loads(template), (), arrays)
        return _rewritten(earlier, whole, template)


class ArbDocument(JsonDocument):
    """Flutter's messages, whose plurals are ICU messages."""

    has_plural_keys = False


def _rewritten(text: str, root: Any, example: str = "") -> str:
    """Return `root` as JSON in the style of `text` or else `example`, or `text` if it is that."""
    if root == json.loads(text):
        return text
    indent = re.search(r"\n([ \t]+)", text + example)
    written = json.dumps(root, ensure_ascii=False, indent=indent and indent[1]) + "\n"
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def _completed(earlier: Any, source: Any, path: tuple[str, ...], arrays: ArrayAligner) -> Any:
    if isinstance(earlier, dict) and isinstance(source, dict):
        return earlier | {
            name: _completed(earlier.get(name), child, (*path, name), arrays)
            for name, child in source.items()
        }
    if isinstance(earlier, list) and isinstance(source, list) and earlier:
        if (earlier_ids := item_ids(earlier)) and (source_ids := item_ids(source)):
            by_id = dict(zip(earlier_ids, earlier, strict=True))
            merged = [
                _completed(by_id.pop(name, None), item, (*path, name), arrays)
                for name, item in zip(source_ids, source, strict=True)
            ]
            return [*merged, *by_id.values()]
        return _aligned(earlier, source, path, arrays)
    return source if earlier in (None, "", [], {}) else earlier


def _aligned(
    earlier: list[Any], source: list[Any], path: tuple[str, ...], arrays: ArrayAligner
) -> list[Any]:
    def items(array: list[Any]) -> list[Item]:
        return [_messages(item, (*path, str(position))) for position, item in enumerate(array)]

    def key_at(position: int) -> str:
        return "/".join([*path, str(position)])

    rows = arrays.align("/".join(path) or "[]", items(earlier), items(source), key_at)
    return [
        _completed(
            None if row.output is None else earlier[row.output],
            None if row.source is None else source[row.source],
            (*path, str(position)),
            arrays,
        )
        for position, row in enumerate(rows)
    ]


def _messages(item: Any, path: tuple[str, ...]) -> Item:
    strings = filter(None, strings_in(item, path, None, is_item=True))
    return [
        Value(Segment(string.text, string.key), (0, 0), _escaped)
        for string in strings
        if string.is_message
    ]
