"""What every format is read into, and what it is filled from."""

import re
import unicodedata
from typing import Literal, NamedTuple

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
    dialect: str = ""  # of its placeholders, if the file says; see placeholders/dialects.py
    sample_count: int | None = None  # for a plural form, a number that the form covers


Origin = Literal["memory", "model", "copied", "untranslated"]


class _Outcome(NamedTuple):
    text: str
    origin: Origin
    problem: str = ""


class Outcome(_Outcome):
    """A segment's translation. It unpacks as `text, origin, problem`.

    An entry that is `untranslated` or `copied` has its source as its text. `problem` says why it
    is untranslated, or else what is doubtful about it.
    """

    match: Pair | None = None  # the stored pair that gave the whole translation

    def with_match(self, pair: Pair | None) -> "Outcome":
        outcome = Outcome(*self)
        outcome.match = pair
        return outcome

    def is_context_match(self, segment: Segment) -> bool:
        """Whether it is the unflagged stored translation of this very text, context and form."""
        return (
            self.match is not None
            and not self.problem
            and (self.match.context, self.match.plural) == (segment.context, segment.plural)
            and normalised(segment.text)
            in (normalised(self.match.source), normalised(self.match.tagged_source))
        )


class GlossaryEntry(NamedTuple):
    """One rendering of a term. Of a term's allowed renderings, the preferred one comes first."""

    source: str  # empty for a target word that is forbidden whatever the source says
    target: str  # the source again, for a name that is not translated
    is_forbidden: bool = False


Entry = Pair | str  # what a reader finds: a pair, or the reason to leave one out


def normalised(text: str) -> str:
    """Two segments are the same, word for word, if this is."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def gist(text: str) -> str:
    """Only the letters and digits of the running text. Every exact match has the same gist."""
    running = _BESIDE_THE_GIST.sub("", unicodedata.normalize("NFC", text))
    return "".join(filter(str.isalnum, running.casefold()))
