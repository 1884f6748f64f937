"""Noticing that a text is in another language than it should be."""

import threading
from collections import Counter, defaultdict
from functools import cache
from typing import Any

import langcodes

from knnmt_exp.language.rules import Rules, words_in

MIN_WORDS = 4  # shorter texts cannot be told apart
MAX_CHARACTERS = 1_000  # that are looked at
# The identifier must give another language this much, and the expected one less than the second.
SURE, RULED_OUT = 0.6, 0.004
_IDENTIFIER_CODES = {"nb": "no", "fil": "tl"}
_loading = threading.Lock()


def other_language(text: str, expected: Rules) -> str | None:
    """Return the English name of the text's language, if that is clearly not the expected one.

    Names, which are often foreign, are left out. A language that the identifier lacks passes.
    """
    first, *rest = words_in(text[:MAX_CHARACTERS]) or [""]
    words = [first, *(w for w in rest if expected.capitalises_nouns or not w[0].isupper())]
    length = sum(len(word) / 2 if word > "\u0e00" and len(word) > 8 else 1 for word in words)
    if length < MIN_WORDS or _has_its_stop_words(words, expected):
        return None
    with _loading:
        identifier = _identifier()
    shares = dict(identifier.rank(" ".join(words)))
    likeliest = next(iter(shares))
    own_share = shares.get(_IDENTIFIER_CODES.get(expected.code, expected.code), 1.0)
    if shares[likeliest] < SURE or own_share > RULED_OUT or likeliest == "zxx":
        return None
    return langcodes.get(likeliest).display_name("en")


def _has_its_stop_words(words: list[str], expected: Rules) -> bool:
    """Most texts are cleared here, which spares a short job from loading the identifier."""
    hits = Counter(code for word in words for code in _stop_word_languages().get(word.lower(), ()))
    own = hits[_IDENTIFIER_CODES.get(expected.code, expected.code)]
    return own > 0 and own == max(hits.values())


@cache
def _stop_word_languages() -> dict[str, list[str]]:
    import stopwordsiso

    languages = defaultdict(list)
    for code in stopwordsiso.langs():
        for word in stopwordsiso.stopwords(code):
            languages[word].append(code)
    return dict(languages)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
