"""Translating a fragment of HTML. The engine keeps its tags; this keeps it HTML."""

import re
from collections.abc import Callable
from html import escape

from knnmt_exp.placeholders.masking import Masks

_NOT_PROSE = re.compile(
    r"<!--.*?(?:-->|\Z)|<[!?][^<>]*+>|<(?P<name>(?:script|style|pre)\b"
    r"""|\w++(?=[^<>]*+(?<!/)>)(?=[^<>]*?(?:\stranslate=["']?no\b|\bnotranslate\b)))"""
    r".*?(?:</(?P=name)\s*+>|\Z)",
    re.S | re.I,
)
_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|d[dlt]|details|div|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|option|p|section|summary"
    "|table|tbody|t[dhr]|tfoot|thead|title"
)
_SPACE = r"[ \t\r\n\f]"
# White space is kept inside a tag or code, around a block's tag, and at either end.
_KEPT_OR_SPACE = re.compile(
    rf"(\A{_SPACE}++|{_SPACE}*+(?:</?(?:{_BLOCKS})\b[^<>]*+>{_SPACE}*+|\Z)"
    rf"|<code\b[^<>]*+>[^<]*+|<[^<>]*+>)|{_SPACE}++",
    re.I,
)
_MARKUP = re.compile(r"<[^<>]*+>|&(?!#?\w++;)|[<>]")


def translated(fragment: str, translate: Callable[[str], str]) -> str:
    """Return the fragment with its prose translated.

    Markup that the source lacks is escaped, since it is text, as a stored translation's <none> is.
    """
    masks = Masks(fragment)
    prose = _KEPT_OR_SPACE.sub(
        lambda match: " " if match[1] is None else match[0],
        masks.hide_matches(_NOT_PROSE, fragment),
    )
    own = set(_MARKUP.findall(prose)) - {"<", ">"}
    translation = translate(prose)
    if translation == prose:
        return fragment
    return masks.restore(
        _MARKUP.sub(lambda m: m[0] if m[0] in own else escape(m[0], quote=False), translation)
    )
