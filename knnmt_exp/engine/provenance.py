"""The note that tells a reviewer where a translation comes from."""

from knnmt_exp.formats.pair import Outcome, Segment, normalised
from knnmt_exp.memory.store import Store
from knnmt_exp.placeholders.masking import INLINE_TAG

MAX_QUOTED = 300  # characters


def note_on(segment: Segment, outcome: Outcome, store: Store) -> str:
    """Return where the translation comes from, and any doubt about it."""
    if outcome.origin == "untranslated":
        return ""
    if outcome.origin == "model":
        note = f"Draft. {_nearest(INLINE_TAG.sub('', segment.text).strip(), store)}"
    elif outcome.origin == "copied":
        note = "Copied: it has no words."
    elif outcome.match and outcome.match.context not in ("", segment.context):
        note = f"Match from another context, {_quoted(outcome.match.context)}."
    else:
        note = "Stored translation." if outcome.problem else "Exact match, 100%."
    return f"{note} Check: {normalised(outcome.problem)}." if outcome.problem else note


def _nearest(source: str, store: Store) -> str:
    for pair, similarity in store.similar(source, count=1, at_least=0):
        # Even the same words were no exact match, or they would not have been drafted.
        percent = min(int(100 * similarity), 99)
        return f"Nearest stored pair, {percent}%: {_quoted(pair.source)} → {_quoted(pair.target)}"
    return "The memory is empty."


def _quoted(text: str) -> str:
    text = normalised(text)
    return f"“{text}”" if len(text) <= MAX_QUOTED else f"“{text[:MAX_QUOTED]}…”"
