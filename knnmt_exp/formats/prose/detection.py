"""Telling the format of a text that has no name to go by, such as standard input."""

import json
import re
from typing import Literal

from knnmt_exp.errors import UserError
from knnmt_exp.formats.prose.markdown import FRONT_MATTER
from knnmt_exp.formats.prose.subtitles import TIMING

TextFormat = Literal["lines", "markdown", "html", "subtitles"]
MIN_BLANK_SHARE = 0.03  # of a text's lines, for it to have paragraphs
FIRST_LINES = 30

_SUBTITLES = re.compile(rf"\AWEBVTT\b|\A\s*+(?:\d++[ \t]*+\n)?{TIMING}")
_PAGE = re.compile(
    r"\A\s*+(?:<\?xml[^<>]*+>\s*+)?(?:<!--.*?-->\s*+)*+<(?:!doctype\s++)?html\b", re.I | re.S
)
_HTML_BLOCK = re.compile(
    r"^[ \t]*+<(?:article|aside|blockquote|body|div|[dou]l|footer|form|h[1-6]|head|header|li|main"
    r"|nav|p|pre|script|section|style|table)(?:\s[^<>]*+)?>",
    re.I | re.M,
)
# A fence, a table's rule, a heading or a link's definition. Inline markup alone is plain text.
_MARKDOWN_BLOCK = re.compile(
    r"^(?: {0,3}(?:```++[^`\n]*+|~~~++[\w-]*+)$|(?=[ :-]*+\|)(?=[ :|]*+---)[ :|-]++$"
    r"|(?<![^\n]\n)(?:# (?:\S.*\n\n|[A-Z].*\n.*\n\n)|\S.*\n(?:===++|---++)$)|#{2,6} \S"
    r"| {0,3}\[[^\[\]\n]++\]: ++<?(?:\w++:/|[./#]))",
    re.M,
)
_BY_NAME = "Name it in input=, with its format's ending."
_CONVERT = "Convert it to PO or XLIFF first, for example with translate-toolkit or po4a."
# What each other format is known by, and how to get it translated.
_OTHER_FORMATS = {
    "XML": (r"\A\s*+<(?:\?xml|!doctype|(?:xliff|tmx|resources|ts|svg|plist)\b)", _BY_NAME),
    "a PO catalog": (r'^msgid ".*\n(?:".*\n)*+msg', _BY_NAME),
    "Apple's strings": (r'^"[^"\n]++" *+= *+".*"; *+$', _BY_NAME),
    "properties": (
        r"\A(?:[#!\[].*\n|\s*\n)*+(?:[a-z][\w.-]*+ ?=.*\n(?:#.*\n|\n)*+){2,}+\Z",
        _BY_NAME,
    ),
    "JSON Lines": (r'\A(?:\{\s*+".*\}\s*+){2}', _CONVERT),
    "YAML": (
        r"\A(?:---\n|#.*\n|\n)*+(?:[a-z][\w.-]*+:\n ++[\w.-]++:\s|(?:[a-z]\w*+: \".*\"\n){2})",
        _CONVERT,
    ),
    "LaTeX": (r"^\\(?:documentclass|begin|(?:sub)*section)[\[{]", _CONVERT),
    "reStructuredText": (r"^\.\. [\w-]++::", _CONVERT),
    "RTF": (r"\A\{\\rtf", _CONVERT),
    "SubStation Alpha": (r"\A\[Script Info\]", _CONVERT),
    "a program": (r"\A(?:#!/|<\?php)", _CONVERT),
}
_XML_FRAGMENT = re.compile(r"\A\s*+<([\w:.-]++)[^<>]*+>\s*+<\w.*</\1>\s*+\Z", re.S)


def detect_format(text: str, name: str) -> TextFormat:
    """Return the text's format, or raise UserError if it has one that lines would damage."""
    text = re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n"
    if _SUBTITLES.match(text):
        return "subtitles"
    if _PAGE.match(text):
        return "html"
    if _is_json(text):
        raise _refusal(name, "JSON", _BY_NAME)
    telling = _telling_part(text)
    # A manual may quote any other format in a code block.
    before_code = re.split(r"(?m)^ {0,3}(?:```|~~~)", FRONT_MATTER.sub("", telling), maxsplit=1)[0]
    for kind, (pattern, mend) in _OTHER_FORMATS.items():
        if re.search(pattern, before_code, re.M | re.I if kind == "XML" else re.M):
            raise _refusal(name, kind, mend)
    if FRONT_MATTER.match(text) or _MARKDOWN_BLOCK.search(telling):
        return "markdown"
    if text.lstrip().startswith("<") and _HTML_BLOCK.search(telling):
        return "html"
    if _XML_FRAGMENT.match(text) and "\n" in text.strip():
        raise _refusal(name, "XML", _CONVERT)
    return "lines"


def _telling_part(text: str) -> str:
    """Return the text, or only its start if it has few blank lines.

    That is how a corpus looks, and one line of it that resembles markup says nothing of the rest.
    """
    if text.count("\n\n") >= MIN_BLANK_SHARE * text.count("\n"):
        return text
    return "\n".join(text.split("\n", FIRST_LINES)[:FIRST_LINES]).removesuffix("\n") + "\n"


def _refusal(name: str, kind: str, mend: str) -> UserError:
    return UserError(f"{name} holds {kind}, which would be damaged as plain text. {mend}")


def _is_json(text: str) -> bool:
    try:
        return '"' in text and isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
