"""Retrieval accuracy (Cao et al. 2023, section 2.2)."""

from collections.abc import Sequence

import numpy as np
import stopwordsiso

from knnmt_exp.language.codes import short_code


def content_words(words: Sequence[str], language: str) -> np.ndarray | None:
    """Which words are neither punctuation ("") nor stop words. None if no list is known."""
    stop_words = stopwordsiso.stopwords(short_code(language))
    if not stop_words:
        return None
    return np.array([bool(word) and word.lower() not in stop_words for word in words])


def accuracy(correct: np.ndarray, content: np.ndarray | None) -> dict[str, float | None]:
    """In percent, over all tokens and over the tokens of content words."""
    of_content = (
        100 * float(correct[content].mean()) if content is not None and content.any() else None
    )
    return {"all": 100 * float(correct.mean()), "content": of_content}
