"""The parts of a segment that a translation must keep exactly.

Every pattern takes linear time: it is possessive, bounded, or starts only at the start of a word.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import count

_WIDTH = r"[-+#0']{0,5}+(?:\d++|\*(?:\d++\$)?)?(?:\.\d++|\.\*(?:\d++\$)?)?"
_CONVERSION = rf"{_WIDTH}(?:(?:hh|ll|[hlLjzt])?[diouxXeEfFgGcrsp@]|<PRI\w++>)"
_ATTRIBUTE = r"""\s++[\w:.@…-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+"""
# With words and no "=", as in <enter a name>, it is text.
TAG = (
    r"<(?:code|tt|kbd|samp|var)>[^<]*+</\w++>|⟦\d{1,9}⟧|\x1b\[[\d;]*+m|\*\*"
    rf"|</?(?!PRI[diouxX])\w[\w:.-]*+(?=\s*+/?>|[^<>=]*+=)(?:{_ATTRIBUTE})*+\s*+/?>"
)
# These take their meaning from their order. The %i of "5%ige" is no placeholder.
_BY_ORDER = rf"(?!(?<=\d)%[a-z]{{2}})%{_CONVERSION}|\{{(?:[:!][^{{}}]*+)?\}}"
_BY_NAME = (
    rf"%(?:\([\w.-]++\)|\d++\$){_CONVERSION}|%L?(?:\d++|n\b)|%#@\w++@|\[X\d++X\]"
    r"|\{\{[^{}]++\}\}|\{[\w.\[\]]++[:!][^{}]*+\}|[$%]?\{[^{}\s]++\}"
    r"|\$t\([^()]*+\)|\$[A-Za-z_]\w++\$?"
)
# A translator may write these otherwise, and a draft may not.
_OTHER = (
    r"%%|%[-_]?[a-zA-Z](?![a-z])|\$[1-9](?![\d.,]?\d)|&#?\w++;|\{%[^{}]*%\}"
    r"|\{\s*+\d++\s*+,[^{}]*+\}"
)
PLACEHOLDER = re.compile(
    rf"(?P<tag>{TAG})|(?P<by_order>{_BY_ORDER})|(?P<by_name>{_BY_NAME})|{_OTHER}"
)
_REST = r"""(?:[.,;:!?)\]']*+[^\s<>"“”„‘’«»⟦.,;:!?)\]'])*+"""  # up to any closing punctuation
ADDRESS = (
    rf"(?<![\w.+-])(?:(?:[a-z][\w+-]*+://|www\.|mailto:){_REST}|[\w.+-]++@[\w-]++(?:\.[\w-]++)++)"
)
LONG_OPTION = rf"(?<![\w-])--[a-zA-Z\d][\w-]*+(?:\[=[^\s\]]{{1,60}}\]|={_REST})?"
_OPTION = rf"""{LONG_OPTION}|(?<![\w)}}\]>⟧-])(?<!\w['"’”“«»])-[a-zA-Z?][\w-]*+"""
_PATH = (
    rf"(?<![\w/.<>)\]}}⟧])(?:(?:~|\.\.?)?/[\w.]|[A-Z]:\\|\\\\?\w){_REST}"
    r"|(?<![\w./*-])(?=[\w/*-]{2}|[*.])[\w/*-]*+(?:\.[\w-]++)*?\.[a-z][a-zA-Z\d]{1,30}\b(?!\.\w)"
)
_CODE = (
    rf"`[^`'\n]{{1,200}}`|\\[?!]|&&|\|\||(?<!\w)(?:\w++(?:::\w++)++|\w++\(\)|\w++=\w{_REST}"
    r"|0x[\da-fA-F]++|(?=_*+[^\W_]++_|_++[^\W_])\w++|[A-Z]?[a-z]++[A-Z]\w++)"
)
PROTECTED = re.compile(
    rf"{PLACEHOLDER.pattern}|(?P<address>{ADDRESS})|(?P<option>{_OPTION})"
    rf"|(?P<path>{_PATH})|(?P<code>{_CODE})"
)
# What one of these hides is unknown. It may be a tag, or an argument that goes by order.
STAND_IN = re.compile(r"⟦\d{1,9}⟧|\[X\d++X\]")
_DATE_FORMAT = re.compile(r"%[-_]?[aAbBHIMSTyY](?![a-z])")


def has_words(text: str) -> bool:
    """Letters that stand alone, as in "a.m.", give a model nothing to translate."""
    running = PROTECTED.sub(" ", text)
    return bool(re.search(r"[^\W\d_]{2}", running)) or any(
        c.isalpha() and c > "\u0900" for c in running
    )


def outside(text: str, change: Callable[[str], str], kept: re.Pattern[str] = PROTECTED) -> str:
    """Change all but what must be kept."""
    pieces, done = [], 0
    for match in kept.finditer(text):
        pieces += [change(text[done : match.start()]), match[0]]
        done = match.end()
    return "".join([*pieces, change(text[done:])])


def blanked(text: str, kept: re.Pattern[str] = PROTECTED, filler: str = "\0") -> str:
    """As long as the text, so that a place found in one holds for the other."""
    return kept.sub(lambda match: filler * len(match[0]), text)


def same_placeholders(source: str, draft: str) -> bool:
    """Each occurs as often, and tags and those without a name or number in the same order."""
    ours, theirs = (list(PLACEHOLDER.finditer(text)) for text in (source, draft))
    in_order = [
        [m[0] for m in side if m["tag"] or m["by_order"] or STAND_IN.match(m[0])]
        for side in (ours, theirs)
    ]
    counts = [Counter(match[0] for match in side) for side in (ours, theirs)]
    return in_order[0] == in_order[1] and counts[0] == counts[1]


def argument_names(placeholders: list[str]) -> list[str]:
    """With its position written out, "%s" equals a translation's "%1$s"."""
    positions = count(1)
    return [
        f"{each[0]}{next(positions)}${each[1:]}" if re.fullmatch(_BY_ORDER, each) else each
        for each in placeholders
    ]


def same_arguments(source: str, translation: str) -> bool:
    """What a person's translation must keep for the program to work. The rest is their choice."""

    def arguments(text: str) -> set[str]:
        found = [
            m for m in PLACEHOLDER.finditer(text) if m["by_order"] or m["by_name"] or m[0][0] == "⟦"
        ]
        return {
            re.sub(r"(?<=[$)])[-+#0'\d]+", "", name)
            for name in argument_names([m[0] for m in found])
        }

    return bool(_DATE_FORMAT.search(source)) or arguments(source) == arguments(translation)
