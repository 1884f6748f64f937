"""The format strings of each programming language, read as strictly as its programs read them.

A dialect has the name of its gettext flag, such as `c` for `c-format`.
"""

import re
from itertools import count

JAVA = "java"  # java.text.MessageFormat, in which an apostrophe quotes
HTML = "html"  # white space is not significant, and <, > and & are escaped

_PERCENT = re.compile(
    r"%(?P<which>\([^()]*+\)|\d++\$)?[-+ #0']*+(?P<width>[\d*$]*+(?:\.[\d*$]*+)?)"
    r"(?P<type>[hlLjzt]{0,2}[a-zA-Z%@]|<PRI\w++>)?"
)
_BRACES = re.compile(r"\{[^{}]*+\}|[{}]")


def arguments_of(text: str, dialect: str) -> set[tuple[str, str]]:
    """Return the name and type of each argument that a format string asks its caller for.

    A stray % or brace counts too, since the program would stumble over it.
    """
    if dialect.endswith("brace") or dialect in (JAVA, "csharp", "rust", "c++"):
        return {(field, "") for field in _BRACES.findall(text)}
    if dialect.startswith(("qt", "kde")):
        return {(field, "") for field in re.findall(r"%L?(?:\d\d?|n)", text)}
    positions = count(1)
    return {
        (each["which"] or f"{next(positions)}$", "*" * each[0].count("*") + (each["type"] or ""))
        for each in _PERCENT.finditer(text)
        if each["type"] != "%"
    }
