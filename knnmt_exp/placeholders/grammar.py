"""The one grammar of what a translation must keep exactly.

`PLACEHOLDER` finds tags and a program's arguments, in the syntax of any dialect. `PROTECTED` also
finds addresses, options, paths, code and the like. Each kind is a named group.

Every pattern takes linear time: it is possessive, bounded, or starts only at the start of a word.
"""

from collections.abc import Callable
from functools import lru_cache

import regex

MAX_WORD = 100  # characters; a longer run of ASCII with no space is data, such as an image

# What an identifier is made of. Chinese or Korean may touch one, so this is narrower than \w.
_W = r"\p{Cased}\p{M}0-9_"

# printf, in C, Python, Java and Objective-C.
_WIDTH = r"[-+#0',I]{0,5}+(?:\d++|\*(?:\d++\$)?)?(?:\.\d++|\.\*(?:\d++\$)?)?"
_CONVERSION = rf"{_WIDTH}(?:(?:hh|ll|[hlLjzt])?[diouxXeEfFgGcrsp@]|<PRI\w++>)"
# These take their meaning from their order. The %i of "5%ige" is no placeholder.
BY_ORDER = rf"(?!(?<=\d)%,?[a-z]{{2}})%{_CONVERSION}|\{{(?:[:!][^{{}}]*+)?\}}"
_BY_NAME = (
    rf"%\d++\$[tT][a-zA-Z]|%(?:\([\w.-]++\)|\d++\$){_CONVERSION}|%L?(?:[0-9]++|n(?![{_W}]))"
    r"|%#@\w++@|\[X\d++X\]|\{\{[^{}]++\}\}|\{[\w.\[\]]++[:!][^{}]*+\}|[$%]?\{[^{}\s]++\}"
    r"|<%[^<>]{1,200}?%>|\$t\([^()]*+\)|\$\([\w.]++\)|\$[A-Za-z_][A-Za-z\d_]++\$?"
)
# A translator may write these otherwise, and a draft may not.
_OTHER = (
    r"%%|%[-_]?[a-zA-Z](?![a-z])|\$[1-9](?![\d.,'’\u00a0\u202f]?\d)|&#?[A-Za-z\d]++;|\{%[^{}]*%\}"
    r"|\{\s*+\d++\s*+,[^{}]*+\}"
)

_ATTRIBUTE = r"""\s++[\w:.@…-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+"""
# With words and no "=", as in <enter a name>, it is text.
TAG = (
    r"&lt;/?[a-z]\w*+/?&gt;|\[/?(?:[biu]|url|color|code|size|quote|img|center)(?:=[^\[\]]*+)?\]|"
    r"<(?:code|tt|kbd|samp|var)>[^<]*+</\w++>|⟦\d{1,9}⟧|\x1b\[[\d;]*+m|\*\*"
    rf"|</?(?!PRI[diouxX])[A-Za-z\d_][A-Za-z\d_:.-]*+(?=\s*+/?>|[^<>=]*+=)(?:{_ATTRIBUTE})*+\s*+/?>"
)
# What one of these hides is unknown. It may be a tag, or an argument that goes by order.
STAND_IN = regex.compile(r"⟦\d{1,9}⟧|\[X\d++X\]")
PLACEHOLDER = regex.compile(
    rf"(?=[<⟦\x1b*%{{\[$&])(?:(?P<tag>{TAG})|(?P<by_order>{BY_ORDER})|(?P<by_name>{_BY_NAME})"
    rf"|(?P<placeholder>{_OTHER}))"
)

# A placeholder whose type or name says that it is a number.
COUNT = regex.compile(
    r"%(?:\d\$|\(\w++\))?[',]?[lzj]*+[diu]|%L?n\b|%<PRI[diu]\w++>"
    r"|(?:%\(|[$%]?\{++\s*+)(?i:n|num\w*+|\w*count|total)(?:\)s|\s*+\}++)"
)

# The rest of a word, up to any closing punctuation.
_REST = rf"""(?:[.,;:!?)\]']*+[{_W}#$%&(*+/=@\[\\^`{{|}}~-])*+"""
ADDRESS = (
    rf"(?<![{_W}.+-])(?:(?:[a-z][{_W}+-]*+://|www\.|mailto:){_REST}"
    rf"|[{_W}.+-]++@[{_W}-]++(?:\.[{_W}-]++)++)"
)
LONG_OPTION = rf"(?<![{_W}-])--[a-zA-Z\d][{_W}-]*+(?:\[=[^\s\]]{{1,60}}\]|={_REST})?"
_OPTION = rf"""{LONG_OPTION}|(?<![\w)}}\]>⟧-])(?<!\w['"’”“«»])-[a-zA-Z?][{_W}-]*+"""
_PATH = (
    rf"(?<![\w/.<>)\]}}⟧])(?:(?:~|\.\.?)?/[{_W}.]|[A-Z]:\\|\\\\?[{_W}]){_REST}"
    rf"|(?<![{_W}./*-])(?=[{_W}/*-]{{2}}|[*.])[{_W}/*-]*+(?:\.[{_W}-]++)*?"
    rf"\.[a-z][a-zA-Z\d]{{1,30}}+(?![{_W}]|\.[{_W}])"
)
_LARAVEL = rf"""(?<![^\s("'“„«>]):[A-Za-z][{_W}]++:?"""  # and an emoji's name, as in :smile:
_CODE = (
    rf"`[^`'\n]{{1,200}}`|\\[?!]|&&|\|\||{_LARAVEL}|(?<![{_W}])(?:[{_W}]++(?:::[{_W}]++)++"
    rf"|[{_W}]++\(\)|[{_W}]++=[{_W}]{_REST}|0x[\da-fA-F]++"
    rf"|(?=_*+[^\W_]++_|_++[^\W_])(?=[A-Za-z\d_])[{_W}]++|[a-z]++[A-Z][{_W}]++)"
)
_NAME = rf"(?<![{_W}])[A-Z][a-z]++[A-Z][{_W}]++"  # a product's or a class's, as in YouTube
# Where a Markdown link leads: the address of [text](address), or the label of [text][label].
_LINK_TEXT = r"(?<![\w\]])\[[^\[\]\n-][^\[\]\n]{0,200}(?<![A-Z.]{3})\]"
_LINK = (
    rf"(?<={_LINK_TEXT}\()(?:[^()\n]|\([^()\n]*+\)){{1,2000}}+(?=\))"
    rf"|(?<={_LINK_TEXT}\[)[^\[\]\n]{{1,200}}+(?=\])"
)
# Date patterns such as dd/MM/yyyy. Some field must be one that prose never has.
_FIELD = r"(?:y{1,4}+|Y{2,4}+|M{1,5}+|L{3,4}+|d{1,4}+|DD?+|E{1,5}+|HH?+|hh?+|mm?+|ss?+|SSS)"
_TELLING_FIELD = r"yy|YY|MMM|EEE|LLL|[-/.:](?:dd|DD|MM|mm|ss)|(?:dd|DD|MM|HH|hh)[-/.:][dMhm]"
_DATE_PATTERN = (
    rf"(?<![\w%'’-])(?=[yYMLdDEHhms/.:, -]{{0,12}}?(?:{_TELLING_FIELD}))"
    rf"{_FIELD}(?:(?:[-/.:,]? |[-/.:,]|'T'|T)?{_FIELD}){{0,9}}(?: ?(?:z{{1,4}}|Z{{1,5}}|XXX|a$))?"
    r"(?!\w)"
)
# Emoji, with their joiners and modifiers, and the controls that set the direction of text.
PICTURE = r"(?:(?![©®™‼⁉])(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])\X)"
_SYMBOL = rf"{PICTURE}|[\u200e\u200f\u202a-\u202e\u2066-\u2069]"
_DATA = (
    rf"(?<![!-;=?-~])(?:[!-;=?-~]{{{MAX_WORD + 1},}}+"
    r"|(?=[A-Za-z]*+[\d+])[A-Za-z\d+/]{48,}+=*+(?![!-~]))"  # or one line of base64
)

PROTECTED = regex.compile(
    r"(?! |(?<=[A-Za-z])[A-Za-z])(?:"  # nothing starts inside a word, and trying would be slow
    rf"{PLACEHOLDER.pattern}|(?<=[(\[])(?P<link>{_LINK})|(?P<address>{ADDRESS})"
    rf"|(?P<data>{_DATA})|(?P<option>{_OPTION})|(?P<date_pattern>{_DATE_PATTERN})"
    rf"|(?P<path>{_PATH})|(?P<code>{_CODE})|(?P<name>{_NAME})|(?P<symbol>{_SYMBOL}))"
)
_WORD = regex.compile(r"\p{L}\p{M}*+\p{L}|\p{Lo}")


def is_base64(text: str) -> bool:
    """Return whether the whole text is base64, in long lines or in one."""
    return bool(regex.fullmatch(r"\s*+(?:[A-Za-z\d+/]{60,}+\s*+)++[A-Za-z\d+/]*+=*+\s*+", text))


def has_words(text: str) -> bool:
    """Return whether a model would find anything to translate. The letters of "a.m." are none."""
    return bool(_WORD.search(running_text(text)))


@lru_cache(maxsize=16)  # each check of a draft asks for the same two texts
def running_text(text: str) -> str:
    """Return the text with a space in the place of each protected part."""
    return PROTECTED.sub(" ", text)


def outside(text: str, change: Callable[[str], str], kept: regex.Pattern[str] = PROTECTED) -> str:
    """Return the text with `change` applied to all that lies between the kept parts."""
    pieces, done = [], 0
    for match in kept.finditer(text):
        pieces += [change(text[done : match.start()]), match[0]]
        done = match.end()
    return "".join([*pieces, change(text[done:])])


def blanked(text: str, kept: regex.Pattern[str] = PROTECTED, filler: str = "\0") -> str:
    """Return the text with its kept parts filled over, so that a place in one holds for both."""
    return kept.sub(lambda match: filler * len(match[0]), text)
