"""JSON messages: flat or nested, as i18next, ARB, FormatJS and browser extensions have them."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.resources.base import ResourceDocument, Value
from knnmt_exp.formats.text import MAX_NESTING

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
# An object with one of these keys, and otherwise only notes, is one message.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id"}


class _Members(list[tuple[str, Any]]):
    """An object, with any key that it repeats."""


class JsonDocument(ResourceDocument):
    def read(self, path: Path, encoding: str) -> str:
        text = super().read(path, encoding)
        try:
            if not isinstance(json.loads(text), dict | list):
                raise ValueError("it holds no object")
            for value in self.values(text):
                value.text.encode()
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} cannot be read as JSON messages: {error}.") from None
        return text

    def for_language(self, text: str, language: str) -> str:
        locale = json.dumps(language.replace("-", "_"))
        return re.sub(rf'("@@locale"\s*:\s*){_STRING.pattern}', lambda m: m[1] + locale, text)

    def values(self, text: str) -> Iterator[Value]:
        strings = _strings(json.loads(text, object_pairs_hook=_Members), (), True)
        escape = partial(json.dumps, ensure_ascii=False)
        for key, literal in zip(strings, _STRING.finditer(text), strict=True):
            if key is not None:
                yield Value(key, json.loads(literal[0]), literal.span(), escape)

    def completed(self, earlier: str, source: str) -> str:
        whole = _completed(json.loads(earlier), json.loads(source))
        if whole == json.loads(earlier):
            return earlier
        indent = re.search(r"\n([ \t]+)", earlier + source)
        text = json.dumps(whole, ensure_ascii=False, indent=indent and indent[1]) + "\n"
        return text.replace("\n", "\r\n") if "\r\n" in earlier else text


def _strings(node: Any, path: tuple[str, ...], wanted: bool) -> Iterator[str | None]:
    """For each string of the file in order, its key if it is a message, or else None."""
    if len(path) > MAX_NESTING:
        raise ValueError(f"it nests more than {MAX_NESTING} levels deep")
    if isinstance(node, str):
        yield "/".join(path) if wanted else None
    elif isinstance(node, _Members):
        names = {name for name, _ in node}
        is_message = (
            len(path) == 1 and names & _MESSAGE_KEYS and names <= _MESSAGE_KEYS | _NOTE_KEYS
        )
        for name, child in node:
            is_note = (
                name.startswith("@") or name == "$schema" or (is_message and name in _NOTE_KEYS)
            )
            yield None
            yield from _strings(child, (*path, name), wanted and not is_note)
    elif isinstance(node, list):
        for number, child in enumerate(node):
            yield from _strings(child, (*path, str(number)), wanted)


def _completed(earlier: Any, source: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(source, dict):
        return earlier | {key: _completed(earlier.get(key), source[key]) for key in source}
    if isinstance(earlier, list) and isinstance(source, list):
        shared = list(map(_completed, earlier, source))
        return shared + earlier[len(shared) :] + source[len(shared) :]
    return source if earlier in (None, "") else earlier
