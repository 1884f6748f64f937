"""Apple's .strings files."""

import re
from collections.abc import Iterator
from pathlib import Path

from translate.misc.quote import propertiesdecode
from translate.storage.properties import DialectStrings

from knnmt_exp.errors import UserError
from knnmt_exp.formats.resources.base import ResourceDocument, Value, appended

_QUOTED = r'(?:[^"\\]|\\.)*+'
_BLANK = r"(?:\s|//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_ENTRY = re.compile(
    rf'{_BLANK}(?P<entry>(?P<key>"{_QUOTED}"|[\w.-]++){_BLANK}'
    rf'(?:={_BLANK}"(?P<value>{_QUOTED})"{_BLANK})?;)',
    re.S,
)


class StringsDocument(ResourceDocument):
    def read(self, path: Path, encoding: str) -> str:
        text = super().read(path, encoding)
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
                raw = re.sub(r"(\\\\)|\\(?=N)", lambda match: match[1] or "", entry["value"])
                units = propertiesdecode(raw).encode("utf-16", "surrogatepass")
                value = units.decode("utf-16", "replace")
                yield Value(_key(entry), value, entry.span("value"), _escaped)

    def completed(self, earlier: str, source: str) -> str:
        known = set(map(_key, _entries(earlier)))
        return appended(earlier, [e["entry"] for e in _entries(source) if _key(e) not in known])


def _entries(text: str) -> Iterator[re.Match[str]]:
    place = 0
    while entry := _ENTRY.match(text, place):
        place = entry.end()
        yield entry


def _escaped(text: str) -> str:
    return DialectStrings.encode(text).replace('"', '\\"')


def _key(entry: re.Match[str]) -> str:
    return entry["key"].strip('"')
