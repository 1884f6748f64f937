"""The text of an Android string, with its escapes and its markup."""

import html
import re
from xml.parsers import expat
from xml.sax.saxutils import escape

from translate.storage.aresource import AndroidResourceUnit

from knnmt_exp.placeholders.masking import Masks

ATTRIBUTES = r"""(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'))*+\s*+"""
CDATA = r"<!\[CDATA\[.*?\]\]>"
# What a value holds beside its text. <xliff:g> marks what must not be translated.
_MARKUP = re.compile(
    rf"({CDATA}|<!--.*?-->|<xliff:g\b[^>]*+(?<!/)>.*?</xliff:g>|</?[\w:.-]++{ATTRIBUTES}/?>"
    r"|&(?!(?:lt|gt|amp|quot|apos);)[\w.-]++;)",
    re.S,
)
_ESCAPE = re.compile(r'\\u([\da-fA-F]{4})|\\(.)|(")|([ \t\r\n]++)', re.S)
_OPENING, _CLOSING = "<![CDATA[", "]]>"


def unescaped(raw: str) -> tuple[str, Masks]:
    """Return the text that Android shows, and the markup that its inline tags stand for."""
    masks, quoted = Masks(raw), False

    def shown(match: re.Match[str]) -> str:
        nonlocal quoted
        code, character, quote, space = match.groups()
        quoted ^= bool(quote)
        if space:
            return space if quoted else " "
        if code:
            return chr(int(code, 16))
        return {"n": "\n", "t": "\t"}.get(character, character or "")

    pieces = []
    for number, piece in enumerate(_MARKUP.split(raw.strip())):
        if piece.startswith(_OPENING):
            literal = piece[len(_OPENING) : -len(_CLOSING)]
            pieces += [masks.hide(_OPENING), literal, masks.hide(_CLOSING)]
        else:
            pieces.append(masks.hide(piece) if number % 2 else html.unescape(piece))
    units = _ESCAPE.sub(shown, "".join(pieces)).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace"), masks


def escaped(text: str, masks: Masks) -> str:
    """Return the text as an element's content, or raise ValueError if XML cannot hold it."""
    pieces, in_cdata = [], False
    for number, piece in enumerate(masks.split(AndroidResourceUnit.escape(text))):
        if number % 2:
            pieces.append(masks.hidden[piece])
            in_cdata = pieces[-1] == _OPENING
        else:
            pieces.append(piece if in_cdata else escape(piece))
    parser = expat.ParserCreate()
    parser.UseForeignDTD(True)  # so that the file's own entities pass
    try:
        parser.Parse(f"<value>{''.join(pieces)}</value>", True)
    except expat.ExpatError:
        raise ValueError("XML cannot hold its translation's characters or order of tags") from None
    return "".join(pieces)
