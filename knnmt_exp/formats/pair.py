"""What every format is read into, and what it is filled from."""

import re
import unicodedata
from typing import Literal, NamedTuple

# An inline tag of any format. Each opening, closing or lone one is numbered in the source's order.
INLINE_TAG = re.compile(r"⟦(\d{1,9})⟧")
# Stores index the gist, so changing this changes their format.
_BESIDE_THE_GIST = re.compile(
    r"<[^<>]*+>|\{[^{}]*+\}|⟦\d++⟧|\[X\d++X\]|&#?\w++;|\$\w++|\([&_]\w\)"
    r"|%%|%L\d++|%(?:\([^()%]*+\))?[-+#'$*.\d]*+(?:[hlLjzt]{0,2}[a-zA-Z])?"
)


class Pair(NamedTuple):
    """A store makes a column of each field, so all are scalars."""

    source: str
    target: str
    context: str = ""
    plural: int | None = None  # the slot, as in msgstr[1]
    date: str = ""  # ISO 8601
    tagged_source: str = ""  # with its inline tags, if either side has any
    tagged_target: str = ""


class Segment(NamedTuple):
    """What is to be translated."""

    text: str
    context: str = ""
    plural: int | None = None
    max_length: int | None = None  # of its translation, in characters


class Outcome(NamedTuple):
    """An entry that is `untranslated` or `copied` has its source as its text.

    `problem` says why it is untranslated, or else what is doubtful about it.
    """

    text: str
    origin: Literal["memory", "model", "copied", "untranslated"]
    problem: str = ""


Entry = Pair | str  # what a reader finds: a pair, or the reason to leave one out


def inline_tag(number: int) -> str:
    return f"⟦{number}⟧"


def normalised(text: str) -> str:
    """Two segments are the same, word for word, if this is."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def gist(text: str) -> str:
    """Only the letters and digits of the running text. Every exact match has the same gist."""
    running = _BESIDE_THE_GIST.sub("", unicodedata.normalize("NFC", text))
    return "".join(filter(str.isalnum, running.casefold()))
