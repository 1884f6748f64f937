"""The parts of a segment that a translation must keep exactly."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import count

INLINE_TAG = "\ufffc"  # stands for an element inside an XLIFF segment
_CONVERSION = r"[-+#0']*+(?:\d++|\*)?(?:\.\d++|\.\*)?(?:hh|ll|[hlLjzt])?[diouxXeEfFgGcrspm@]"
_ATTRIBUTE = r"""\s++[\w:.@-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+"""
# With words and no "=", as in <enter a name>, it is text.
_TAG = rf"</?\w[\w:.-]*+(?=\s*+/?>|[^<>=]*+=)(?:{_ATTRIBUTE})*+\s*+/?>|{INLINE_TAG}"
# These take their meaning from their order. The %i of "5%ige" is no placeholder.
_ORDERED = rf"{_TAG}|(?!(?<=\d)%[a-z]{{2}})%{_CONVERSION}|\{{(?:[:!][^{{}}]*+)?\}}|\{{%[^{{}}]*%\}}"
_NAMED = (
    rf"%(?:\([\w.]++\)|\d++\$){_CONVERSION}|%L?\d++|%%|%[A-Z](?![a-z])|\{{\{{[^{{}}]++\}}\}}"
    r"|\{[\w.\[\]]++[:!][^{}]*+\}|[$%]?\{[^{}\s]++\}|\$[A-Za-z_]\w+|\$[1-9](?![\d.,]?\d)|&#?\w++;"
)
PLACEHOLDER = re.compile(rf"(?P<ordered>{_ORDERED})|{_NAMED}")
# Its keywords look like text, and would be translated.
ICU_MESSAGE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal|number|date|time)\b")
_OUTER = re.compile(rf"(?:\s|{_TAG})+")


def same_placeholders(source: str, translation: str) -> bool:
    """Each occurs as often, and those without a name or number in the same order."""
    ours, theirs = (list(PLACEHOLDER.finditer(text)) for text in (source, translation))
    in_order = [[match[0] for match in side if match["ordered"]] for side in (ours, theirs)]
    counts = [Counter(match[0] for match in side) for side in (ours, theirs)]
    return in_order[0] == in_order[1] and counts[0] == counts[1]


def has_words(text: str) -> bool:
    return any(map(str.isalpha, PLACEHOLDER.sub("", text)))


def split_edges(text: str) -> tuple[str, str, str]:
    """The spaces and tags at the start, what lies between, and those at the end."""
    runs = list(_OUTER.finditer(text))
    start = runs[0].end() if runs and runs[0].start() == 0 else 0
    end = max(start, runs[-1].start()) if runs and runs[-1].end() == len(text) else len(text)
    return text[:start], text[start:end], text[end:]


@dataclass(frozen=True)
class Masked:
    """A text whose fragile parts are replaced by marks that a model copies."""

    text: str
    hidden: dict[str, str]  # by mark, in the source's order

    @classmethod
    def of(cls, text: str, fragile: re.Pattern[str], style: str) -> "Masked":
        """`style` makes a mark of a number, as "[{}]" does. Adjacent parts share a mark."""
        marks = (mark for n in count(1) if (mark := style.format(n)) not in text)
        hidden = {}

        def hide(match: re.Match[str]) -> str:
            mark = next(marks)
            hidden[mark] = match[0]
            return mark

        return cls(re.sub(f"(?:{fragile.pattern})+", hide, text), hidden)

    def restore(self, translation: str) -> str | None:
        """None unless each mark is there once, and those that must be are in order."""
        if not self.hidden:
            return translation
        marks = re.compile("|".join(map(re.escape, sorted(self.hidden, key=len, reverse=True))))
        found = marks.findall(translation)
        ordered = [mark for mark, part in self.hidden.items() if re.search(_ORDERED, part)]
        if sorted(found) != sorted(self.hidden) or [m for m in found if m in ordered] != ordered:
            return None
        return marks.sub(lambda match: self.hidden[match[0]], translation)
