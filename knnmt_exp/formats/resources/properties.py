"""Java's .properties files."""

import re
from collections.abc import Iterator
from functools import partial

from translate.misc.quote import javapropertiesencode, propertiesdecode

from knnmt_exp.formats.resources.base import ResourceDocument, Value, appended

_GOES_ON = r"\\(?:\r\n?|\n)[ \t\f]*+"
_LINE = re.compile(
    rf"[ \t\f]*+(?:[#!][^\r\n]*+|(?P<key>(?:{_GOES_ON}|\\.|[^\s:=\\])++)"
    rf"(?P<separator>[ \t\f]*+[:=]?[ \t\f]*+)(?P<value>(?:{_GOES_ON}|\\.|[^\\\r\n])*+)|[^\r\n]*+)"
)
_MESSAGE_FORMAT = re.compile(r"\{\d++[,}]")  # where an apostrophe is written twice


class PropertiesDocument(ResourceDocument):
    def values(self, text: str) -> Iterator[Value]:
        # Java reads these files as Latin-1 or as UTF-8, and only escapes are right in both.
        encoding = "ascii" if text.isascii() else "utf-8"
        for line in _entries(text):
            value = _unescaped(line["value"])
            doubled = bool(_MESSAGE_FORMAT.search(value))
            if line["separator"]:
                escape = partial(_escaped, encoding=encoding, doubled=doubled)
                value = value.replace("''", "'") if doubled else value
                yield Value(_unescaped(line["key"]), value, line.span("value"), escape)

    def completed(self, earlier: str, source: str) -> str:
        known = {_unescaped(line["key"]) for line in _entries(earlier)}
        missing = (line for line in _entries(source) if _unescaped(line["key"]) not in known)
        return appended(earlier, [line[0] for line in missing])


def _entries(text: str) -> Iterator[re.Match[str]]:
    return (line for line in _LINE.finditer(text) if line["key"])


def _unescaped(raw: str) -> str:
    # Java knows no \N{...}, which the toolkit would look up.
    joined = re.sub(rf"(\\\\)|{_GOES_ON}|\\(?=N)", lambda match: match[1] or "", raw)
    return propertiesdecode(joined).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(text: str, encoding: str, doubled: bool) -> str:
    text = re.sub("'+", "''", text) if doubled else text
    if encoding == "ascii":  # an escape holds one UTF-16 unit
        units = text.encode("utf-16-be")
        text = "".join(
            chr(256 * high + low) for high, low in zip(units[::2], units[1::2], strict=True)
        )
    return re.sub("^[:=]", r"\\\g<0>", javapropertiesencode(text, encoding))
