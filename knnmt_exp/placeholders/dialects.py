"""The format strings of each programming language, read as strictly as its programs read them.

A dialect has the name of its gettext flag, such as `c` for `c-format`.
"""

import re
from collections.abc import Iterable
from itertools import count

import regex

from knnmt_exp.placeholders.grammar import BY_ORDER, PLACEHOLDER

JAVA = "java"  # java.text.MessageFormat, in which an apostrophe quotes
HTML = "html"  # white space is not significant, and <, > and & are escaped

# Every % starts a directive here, whereas the general grammar must leave "50% off" alone.
_DIRECTIVE = re.compile(
    r"%(?P<which>\([^()]*+\)|\d++\$)?[-+ #0',]*+(?:I(?=[\d.l]*+[diuf]))?"
    r"(?P<width>[\d*$]*+(?:\.[\d*$]*+)?)"
    r"(?P<type>[hlLjzt]{0,2}[a-zA-Z%@]|<PRI\w++>)?"
)
_FIELD = re.compile(r"\{[^{}]*+\}|[{}]")
JAVA_LITERAL = re.compile(r"''|'[{}](?:[^']|'')*+'")
_BY_ORDER = regex.compile(BY_ORDER)
_STRFTIME = re.compile(r"%[-_]?[aAbBHIMSTyY](?![a-z]|\.?\d)")


def arguments_of(text: str, dialect: str) -> set[tuple[str, str]]:
    """Return the name and type of each argument that a format string asks its caller for.

    A stray % or brace counts too, since the program would stumble over it.
    """
    if dialect == JAVA:
        return {(number, "") for number in re.findall(r"\{(\d*+)", JAVA_LITERAL.sub("", text))}
    if dialect.endswith("brace") or dialect in ("csharp", "rust", "c++"):
        return {(field, "") for field in _FIELD.findall(text)}
    if dialect.startswith(("qt", "kde")):
        return {(m[0], "") for m in PLACEHOLDER.finditer(text) if re.match(r"%L?[\dn]", m[0])}
    positions = count(1)
    return {
        (match["which"] or f"{next(positions)}$", "*" * match[0].count("*") + (match["type"] or ""))
        for match in _DIRECTIVE.finditer(text)
        if match["type"] != "%"
    }


def argument_names(placeholders: Iterable[str]) -> list[str]:
    """Return the placeholders with their positions written out, so that `%s` equals `%1$s`."""
    positions = count(1)
    return [
        f"{written[0]}{next(positions)}${written[1:]}" if _BY_ORDER.fullmatch(written) else written
        for written in placeholders
    ]


def arguments_in(text: str) -> list[str]:
    """Return the names of a text's arguments and inline tags, whatever its dialect."""
    placeholders = (
        match[0]
        for match in PLACEHOLDER.finditer(text)
        if match["by_order"] or match["by_name"] or match[0][0] == "⟦"
    )
    return [re.sub(r"(?<=[$)])[-+#0',I\d]+", "", name) for name in argument_names(placeholders)]


def same_arguments(source: str, translation: str) -> bool:
    """Return whether a translation has the arguments that the program will pass to it.

    A format for strftime may have any, since each language writes its dates otherwise.
    """
    return is_strftime(source) or set(arguments_in(source)) == set(arguments_in(translation))


def is_strftime(text: str) -> bool:
    return bool(_STRFTIME.search(text))
