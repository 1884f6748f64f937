"""Apple's .strings files."""

import re
from collections.abc import Iterator
from pathlib import Path

from translate.misc.quote import propertiesdecode
from translate.storage.properties import DialectStrings

from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.resources.arrays import ArrayAligner
from knnmt_exp.formats.resources.base import ResourceDocument, appended
from knnmt_exp.formats.resources.value import Value

# As in any old-style property list, a string without spaces or marks needs no quotes.
_STRING = r'"(?:[^"\\]|\\.)*+"|(?:[\w$:.-]|/(?![/*]))++'
_BLANK = r"(?:\s|//[^\r\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_ENTRY = re.compile(
    rf"{_BLANK}(?P<entry>(?P<key>{_STRING}){_BLANK}(?:={_BLANK}(?P<value>{_STRING}){_BLANK})?;)",
    re.S,
)


class StringsDocument(ResourceDocument):
    """Entries of the form `"key" = "value";`."""

    def parsed(self, text: str, path: Path) -> str:
        end = max((entry.end() for entry in _entries(text)), default=0)
        if not re.fullmatch(_BLANK, text[end:]):
            line = text.count("\n", 0, end) + 1
            raise UserError(
                f'{path} is not a strings file after line {line}. Each entry is "key" = "value";'
            )
        return text

    def values(self, text: str) -> Iterator[Value]:
        for entry in _entries(text):
            if entry["value"] is not None:
                segment = Segment(_unescaped(entry["value"]), _key(entry))
                yield Value(segment, entry.span("value"), _escaped)

    def completed(self, earlier: str, template: str, arrays: ArrayAligner) -> str:
        known = set(map(_key, _entries(earlier)))
        missing = (entry for entry in _entries(template) if _key(entry) not in known)
        return appended(earlier, [entry["entry"] for entry in missing])


def _entries(text: str) -> Iterator[re.Match[str]]:
    place = 0
    while entry := _ENTRY.match(text, place):
        place = entry.end()
        yield entry


def _unquoted(literal: str) -> str:
    return literal[1:-1] if literal.startswith('"') else literal


def _unescaped(literal: str) -> str:
    # Apple knows no \N{...}, which the toolkit would look up.
    raw = re.sub(r"(\\\\)|\\(?=N)", lambda match: match[1] or "", _unquoted(literal))
    return propertiesdecode(raw).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(text: str) -> str:
    content = DialectStrings.encode(text).replace('"', '\\"')
    return f'"{content}"'


def _key(entry: re.Match[str]) -> str:
    return _unquoted(entry["key"])
