"""Translating a fragment of HTML. The engine keeps its tags; this keeps it HTML."""

import re
from collections.abc import Callable, Iterator
from html import escape

from knnmt_exp.placeholders.grammar import PLACEHOLDER
from knnmt_exp.placeholders.masking import Masks, replaced

_MARKUP_OR_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<%.*?(?:%>|\Z)|<![^<>]*+>"
    r"""|<(?P<closes>/?)(?P<name>[A-Za-z][\w:.-]*+)"""
    r"""(?P<attributes>(?:=\s*+(?:"[^"]*+"|'[^']*+')|[^<>])*+)>""",
    re.S,
)
_NOT_PROSE = {"script", "style", "pre", "code", "kbd", "samp"}
_VOID = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "source",
    "wbr",
}
_NOT_FOR_TRANSLATION = re.compile(r"""\stranslate=["']?no\b|\bnotranslate\b""", re.I)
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
        replaced(fragment, ((a, b, masks.hide(fragment[a:b])) for a, b in _opaque_spans(fragment))),
    )
    own = set(_MARKUP.findall(prose)) - {"<", ">"}
    translation = translate(prose)
    if translation == prose:
        return fragment
    return masks.restore(
        _MARKUP.sub(lambda m: m[0] if m[0] in own else escape(m[0], quote=False), translation)
    )


def _opaque_spans(fragment: str) -> Iterator[tuple[int, int]]:
    """Yield each element that is not prose, and each tag that the general grammar would misread."""
    start, name, depth = 0, "", 0  # of the element that is being passed over
    for tag in _MARKUP_OR_TAG.finditer(fragment):
        own_name, attributes = (tag["name"] or "").lower(), tag["attributes"] or ""
        opens = bool(own_name) and not (
            tag["closes"] or own_name in _VOID or attributes.endswith("/")
        )
        if depth:
            if own_name == name and (opens or tag["closes"]):
                depth += 1 if opens else -1
            if not depth:
                yield start, tag.end()
        elif opens and (own_name in _NOT_PROSE or _NOT_FOR_TRANSLATION.search(attributes)):
            start, name, depth = tag.start(), own_name, 1
        elif not own_name or ">" in attributes or not PLACEHOLDER.fullmatch(tag[0]):
            yield tag.span()
    if depth:
        yield start, len(fragment)
