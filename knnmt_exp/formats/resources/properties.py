"""Java's .properties files."""

import re
from collections.abc import Iterator
from functools import partial

from translate.misc.quote import javapropertiesencode, propertiesdecode

from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.resources.arrays import ArrayAligner
from knnmt_exp.formats.resources.base import ResourceDocument, appended
from knnmt_exp.formats.resources.value import Value
from knnmt_exp.placeholders.dialects import JAVA

_CONTINUATION = r"\\(?:\r\n?|\n)[ \t\f]*+"
_LINE = re.compile(
    rf"[ \t\f]*+(?:[#!][^\r\n]*+|(?P<key>(?:{_CONTINUATION}|\\.|[^\s:=\\])++)"
    rf"(?P<separator>[ \t\f]*+[:=]?[ \t\f]*+)(?P<value>(?:{_CONTINUATION}|\\.|[^\\\r\n])*+)"
    r"|[^\r\n]*+)"
)
# An argument, a quoted brace or a doubled apostrophe shows that a value is a MessageFormat pattern.
_MESSAGE_FORMAT = re.compile(r"\{\d++[,}]|'[{}]++'|\w''\w")


class PropertiesDocument(ResourceDocument):
    """Values are as Java loads them, so a MessageFormat pattern keeps its quoting."""

    def values(self, text: str) -> Iterator[Value]:
        # Java reads these files as Latin-1 or as UTF-8, and only escapes are right in both.
        escape = partial(_escaped, encoding="ascii" if text.isascii() else "utf-8")
        for line in _entries(text):
            if line["separator"]:
                value = _unescaped(line["value"])
                dialect = JAVA if _MESSAGE_FORMAT.search(value) else ""
                segment = Segment(value, _unescaped(line["key"]), dialect=dialect)
                yield Value(segment, line.span("value"), escape)

    def completed(self, earlier: str, template: str, arrays: ArrayAligner) -> str:
        known = {_unescaped(line["key"]) for line in _entries(earlier)}
        missing = (line for line in _entries(template) if _unescaped(line["key"]) not in known)
        # Without their values, whose characters would hide whether the output is ASCII.
        return appended(
            earlier, [line.string[line.start() : line.start("value")] for line in missing]
        )

    def escaped(self, text: str, source: Value, target: Value) -> str:
        return target.escape(text)  # the output's own way, with escapes or without


def _entries(text: str) -> Iterator[re.Match[str]]:
    return (line for line in _LINE.finditer(text) if line["key"])


def _unescaped(raw: str) -> str:
    # Java knows no \N{...}, which the toolkit would look up.
    joined = re.sub(rf"(\\\\)|{_CONTINUATION}|\\(?=N)", lambda match: match[1] or "", raw)
    return propertiesdecode(joined).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(text: str, encoding: str) -> str:
    if encoding == "ascii":  # an escape holds one UTF-16 unit
        units = text.encode("utf-16-be")
        text = "".join(
            chr(256 * high + low) for high, low in zip(units[::2], units[1::2], strict=True)
        )
    return re.sub("^[:=]", r"\\\g<0>", javapropertiesencode(text, encoding))
