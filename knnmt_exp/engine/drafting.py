"""Translation that is fit for a file: exact matches first, and nothing lost on the way."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from knnmt_exp.decoding.translator import Translator
from knnmt_exp.engine.placeholders import (
    ICU_MESSAGE,
    INLINE_TAG,
    PLACEHOLDER,
    Masked,
    has_words,
    same_placeholders,
    split_edges,
)
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.formats.pair import Outcome, Pair, Segment, normalised
from knnmt_exp.nmt.tokenizer import UNKNOWN

# Line breaks are layout, and models drop sentences from a paragraph.
_BREAK = r"(?<! ) *+[\r\n\t]\s*+|(?<=[a-z]{3}[.!?]) ++(?=[A-Z])"
LONG = 300  # characters, past which any stop will do
_ANY_STOP = r"(?<=[.!?;:]) ++"
# Each attempt's marks, and whether it uses the memory. The first shows the text as it is stored.
ATTEMPTS = ((None, True), ("X{}", True), ("[{}]", False), ("X{}", False), ("70{}", False))


@dataclass(frozen=True)
class Drafter:
    """Translates with one snapshot of the memory."""

    translator: Translator
    matches: Callable[[str], Sequence[Pair]]  # the stored pairs like a source, oldest first
    spelling: Spelling
    allows_gaps: bool = False  # whether a draft may have U+FFFD for a character

    def translate(self, given: Sequence[Segment]) -> list[Outcome]:
        """One outcome for each segment, in order."""
        segments = [each.text for each in given]
        split = {segment: list(self._split(segment)) for segment in segments}
        pieces = {piece: self._without_model(piece) for each in split.values() for piece in each}
        done = {piece: outcome for piece, outcome in pieces.items() if outcome}
        done |= self._with_model([piece for piece in pieces if piece not in done])
        return [_joined(segment, [done[piece] for piece in split[segment]]) for segment in segments]

    def _split(self, text: str) -> Iterator[str]:
        """Pieces that add up to the text: the largest that the memory holds, or sentences."""
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        before, core, after = text[:start], text[start:end], text[max(start, end) :]
        if self._without_model(core):
            yield from (before, core, after)
            return
        for part in _sentences(text):
            yield from (
                [part] if part == part.strip() and self._without_model(part) else split_edges(part)
            )

    def _without_model(self, text: str) -> Outcome | None:
        same = (pair for pair in self.matches(text) if normalised(pair.source) == normalised(text))
        stored = [Pair("", ""), *same][-1].target
        if stored and same_placeholders(text, stored):
            return Outcome(stored, "memory")
        if not has_words(text):
            return Outcome(text, "copied")
        if ICU_MESSAGE.search(text):
            return Outcome(text, "untranslated", "it is an ICU message")
        return None

    def _with_model(self, texts: list[str]) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        tried = set()
        for style, remembers in ATTEMPTS:
            translator = self.translator if remembers else replace(self.translator, retrieval=None)
            shown = {text: self._masked(text, style) for text in texts}
            attempt = {text: (text, shown[text].text, not translator.retrieval) for text in texts}
            fresh = [
                t for t in texts if attempt[t] not in tried and INLINE_TAG not in shown[t].text
            ]
            tried |= set(attempt.values())
            found = translator.translate([shown[text].text for text in fresh], mark_unknown=True)
            for text, (translation, cut_short) in zip(fresh, found, strict=True):
                outcomes[text] = self._checked(text, shown[text], translation, cut_short)
            texts = [text for text in texts if text not in outcomes or outcomes[text].problem]
        return outcomes

    def _masked(self, text: str, style: str | None) -> Masked:
        """Hide placeholders, and the words that the tokenizer would damage."""
        text = unicodedata.normalize("NFC", text)
        if style is None:
            return Masked(text, {})
        lacking = re.escape("".join(self.spelling.lacking(PLACEHOLDER.sub("", text))))
        damaged = rf"|\b\w*?(?=\w)[{lacking}]\w*|[{lacking}]" if lacking else ""
        return Masked.of(text, re.compile(PLACEHOLDER.pattern + damaged), style)

    def _checked(self, source: str, shown: Masked, translation: str, cut_short: bool) -> Outcome:
        failed = partial(Outcome, source, "untranslated")
        abridged = len(source) > LONG and 4 * len(translation.encode()) < len(source.encode())
        if cut_short or abridged or not translation:
            return failed("the model did not finish it")
        text = shown.restore(self.spelling.restore(translation, shown.text))
        if text is None or not same_placeholders(source, text):
            return failed("a placeholder did not survive")
        lost = self.spelling.lacking(unicodedata.normalize("NFC", source))
        lost -= self.spelling.lacking(text)
        if lost or (text.count(UNKNOWN) > source.count(UNKNOWN) and not self.allows_gaps):
            return failed(f"the model cannot write {' '.join(lost) or 'one of its characters'}")
        return Outcome(text, "model")


def _sentences(text: str) -> Iterator[str]:
    for part in _cut(text, _BREAK):
        yield from _cut(part, _ANY_STOP) if len(part) > LONG else [part]


def _cut(text: str, gap: str) -> list[str]:
    """The gaps and what lies between them. A placeholder is never cut."""
    found = re.finditer(f"{PLACEHOLDER.pattern}|(?P<gap>{gap})", text)
    places = [place for match in found if match["gap"] for place in match.span()]
    return [text[start:end] for start, end in pairwise([0, *places, len(text)])]


def _joined(segment: str, pieces: Sequence[Outcome]) -> Outcome:
    for piece in pieces:
        if piece.problem:
            return piece._replace(text=segment)
    origins, text = {piece.origin for piece in pieces}, "".join(piece.text for piece in pieces)
    return Outcome(text, next(each for each in ("model", "memory", "copied") if each in origins))
