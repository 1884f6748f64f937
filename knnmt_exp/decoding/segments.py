"""Splitting a line that is too long for the model."""

import re
from collections.abc import Callable

# In order of preference: after a sentence, after a clause, between words.
_BREAKS = [re.compile(pattern) for pattern in (r"[.!?]\s+|[。！？]", r"[,;:]\s+|[，；]", r"\s+")]


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Pieces that each fit, and that together hold all of the text. None for a blank line."""
    text = text.strip()
    if len(text) <= 1 or fits(text):
        return [text] if text else []
    middle = len(text) // 2
    for pattern in _BREAKS:
        found = pattern.finditer(text, len(text) // 8, len(text) * 7 // 8)
        if places := [match.end() for match in found]:
            middle = min(places, key=lambda place: abs(2 * place - len(text)))
            break
    return split_to_fit(text[:middle], fits) + split_to_fit(text[middle:], fits)
