"""Translating a fragment of HTML. The engine keeps its tags; this keeps it HTML."""

import re
from html import escape

from knnmt_exp.formats.pair import Outcome
from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

_NOT_PROSE = re.compile(
    rf"{INLINE_TAG.pattern}|<!--.*?(?:-->|\Z)|<[!?][^<>]*+>|<(?P<name>(?:script|style|pre)\b"
    r"""|\w++(?=[^<>]*?(?:\stranslate=["']?no\b|\bnotranslate\b)[^<>]*+(?<!/)>))"""
    r".*?(?:</(?P=name)\s*+>|\Z)",
    re.S | re.I,
)
_MARKUP = re.compile(r"<[^<>]*+>|&(?!#?\w++;)|[<>]")


class Html:
    def __init__(self, source: str) -> None:
        self._hidden: dict[str, str] = {}
        self.text = _NOT_PROSE.sub(self._hide, source)

    def _hide(self, match: re.Match[str]) -> str:
        self._hidden[tag := inline_tag(len(self._hidden) + 1)] = match[0]
        return tag

    def restored(self, outcome: Outcome) -> Outcome:
        """Markup that the source lacks is text, as a stored translation's <none> is."""
        own = set(_MARKUP.findall(self.text)) - {"<", ">"}
        text = _MARKUP.sub(lambda m: m[0] if m[0] in own else escape(m[0], False), outcome.text)
        return outcome._replace(text=INLINE_TAG.sub(lambda m: self._hidden.get(m[0], m[0]), text))
