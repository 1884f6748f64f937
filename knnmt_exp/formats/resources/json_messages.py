"""Which strings of a JSON file are messages, and under which keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from knnmt_exp.formats.text import MAX_NESTING
from knnmt_exp.language.plurals import CATEGORIES, plural_forms

# An object with one of these keys, and otherwise only notes, is one message.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id"}
_ID_KEYS = ("id", "key")
_IDENTIFIER_KEY = re.compile(r"id|key|slug|uuid|type|icon|code|href|.*(?:[_-]id|[a-z]Id)")
_IDENTIFIER = re.compile(r"[a-z\d/#][\w./:#-]*+", re.A)
# i18next's `files_one` and `place_ordinal_two`, or `one` in an object of forms.
_PLURAL_KEY = re.compile(rf"(?P<stem>(?:.*_)?)(?P<category>{'|'.join(CATEGORIES)})", re.S)
_COUNT = re.compile(r"\{[-\s.]*+(?:plural)?count\b", re.I)


class Members(list[tuple[str, Any]]):
    """An object, with any key that it repeats."""


class PluralForm(NamedTuple):
    """What a key such as `files_one` means."""

    stem: str  # the key without its category
    category: str

    @property
    def is_ordinal(self) -> bool:
        return self.stem.endswith("_ordinal_")


class JsonString(NamedTuple):
    """A string that is a value, and not a member's name."""

    key: str
    text: str
    is_message: bool
    form: PluralForm | None


def strings_in(
    node: Any,
    path: tuple[str, ...],
    language: str | None,
    is_message: bool = True,
    form: PluralForm | None = None,
    is_item: bool = False,
) -> Iterator[JsonString | None]:
    """Yield each string in the file's order, with None for a member's name.

    `language` is the text's own, or None for a format whose keys name no plural forms.
    """
    if len(path) > MAX_NESTING:
        raise ValueError(f"it nests more than {MAX_NESTING} levels deep")
    if isinstance(node, str):
        yield JsonString("/".join(path), node, is_message, form)
    elif isinstance(node, Members | dict):
        members = dict(node)
        notes, forms = _notes(members, path), plural_keys(members, language)
        for name, child in node if isinstance(node, Members) else members.items():
            is_text = is_message and name not in notes and not _is_identifier(name, child, is_item)
            yield None
            yield from strings_in(child, (*path, name), language, is_text, forms.get(name))
    elif isinstance(node, list):
        for name, child in zip(item_ids(node) or map(str, range(len(node))), node, strict=True):
            yield from strings_in(child, (*path, name), language, is_message, is_item=True)


def item_ids(items: Sequence[Any]) -> list[str]:
    """Return the id of each item of an array, or nothing unless each has one of its own."""
    if not all(isinstance(item, Members | dict) for item in items):
        return []
    for name in _ID_KEYS:
        ids = [dict(item).get(name) for item in items]
        if all(isinstance(id_, str | int) for id_ in ids) and len(set(ids)) == len(ids):
            return list(map(str, ids))
    return []


def plural_keys(members: Mapping[str, Any], language: str | None) -> dict[str, PluralForm]:
    """Return the members that are plural forms.

    `step_one` and `gender_other` alone are none. Nor is a group with a category that the language
    lacks, such as `step_two` in English.
    """
    if language is None:
        return {}
    groups: dict[str, dict[str, PluralForm]] = {}
    for name in members:
        if match := _PLURAL_KEY.fullmatch(name):
            groups.setdefault(match["stem"], {})[name] = PluralForm(*match.groups())
    forms: dict[str, PluralForm] = {}
    for group in groups.values():
        texts = [members[name] for name in group]
        categories = {form.category for form in group.values()} - {"zero"}
        usual = plural_forms(language, next(iter(group.values())).is_ordinal).keys() - {"zero"}
        is_possible = categories <= (usual or {"one", "other"})
        is_complete = len(categories) > 1 and categories == usual
        is_text = all(isinstance(text, str) for text in texts)
        if is_possible and is_text and (is_complete or any(map(has_count, texts))):
            forms |= group
    return forms


def has_count(text: str) -> bool:
    """Return whether a message has the placeholder that selects a plural form."""
    return bool(_COUNT.search(text))


def _notes(members: Mapping[str, Any], path: tuple[str, ...]) -> set[str]:
    """Return the names of the members that describe messages, or the file."""
    names = members.keys()
    notes = {name for name in names if name.startswith("@") or name == "$schema"}
    if len(path) == 1 and names & _MESSAGE_KEYS and names <= _MESSAGE_KEYS | _NOTE_KEYS:
        notes |= _NOTE_KEYS
    return notes


def _is_identifier(name: str, value: Any, is_item: bool) -> bool:
    """Outside an array, `"id": "ID"` and `"type": "type"` are more likely a table's headings."""
    if not (isinstance(value, str) and _IDENTIFIER_KEY.fullmatch(name)):
        return False
    if is_item:
        return name in _ID_KEYS or bool(_IDENTIFIER.fullmatch(value))
    return bool(_IDENTIFIER.fullmatch(value)) and value != name
