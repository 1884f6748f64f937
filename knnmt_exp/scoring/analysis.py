"""Where a system gains: by a word's frequency in the store, and by a source's fuzzy match."""

import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from knnmt_exp.language.rules import rules_for
from knnmt_exp.progress import progress

# Each group's name, by its lowest value.
FREQUENCIES = {0: "0", 1: "1", 2: "2-9", 10: "10-99", 100: "100+"}
MATCHES = {0: "0-29", 30: "30-49", 50: "50-74", 75: "75-99", 100: "100"}
MAX_COMPARED = 1_000  # words, since comparing takes quadratic time
_LETTER = r"[^\s!-/:-@\[-`{-~\xa1-\xbf\u060c\u061f\u0964\u2010-\u205e\u3001-\u3011\uff01-\uff0f]"


def words(text: str, language: str) -> list[str]:
    """Without case or punctuation. In a script with no spaces, each character is one."""
    return re.findall(_LETTER + "+" * (not rules_for(language).is_unspaced), text.casefold())


def _group(value: float, groups: Mapping[int, str]) -> str:
    return list(groups.values())[bisect_right(list(groups), value) - 1]


def best_matches(sources: Sequence[str], stored: Iterable[str], language: str) -> list[float]:
    """For each source, the percent of its words that need no edit to reach the nearest stored one.

    A match in the lowest band is given as 0, which spares most of the comparisons.
    """
    letters: dict[str, str] = {}  # a character for each word, since strings compare fastest
    for word in (word for source in sources for word in words(source, language)):
        letters.setdefault(word, chr(min(1 + len(letters), sys.maxunicode)))

    def spelled(text: str) -> str:
        return "".join(letters.get(word, "\0") for word in words(text, language)[:MAX_COMPARED])

    known, found = list(set(map(spelled, stored))), []
    scorer, least = Levenshtein.normalized_similarity, list(MATCHES)[1] / 100 - 1e-6
    with progress("matching", len(sources), "sentences") as bar:
        for source in sources:
            best = process.extractOne(spelled(source), known, scorer=scorer, score_cutoff=least)
            found.append(round(100 * best[1], 4) if best else 0.0)
            bar.update()
    return found


def match_bands(matches: Sequence[float]) -> dict[str, list[int]]:
    bands: dict[str, list[int]] = {}
    for line in sorted(range(len(matches)), key=matches.__getitem__):
        bands.setdefault(_group(matches[line], MATCHES), []).append(line)
    return bands


def word_accuracy(
    hypotheses: Sequence[str], references: Sequence[str], stored: Mapping[str, int], language: str
) -> tuple[dict[str, float], dict[str, int]]:
    """By frequency in the store: the words' F-measure in percent, and the references' words."""
    written, wanted, right = Counter[str](), Counter[str](), Counter[str]()
    for pair in zip(hypotheses, references, strict=True):
        ours, theirs = (Counter(words(text, language)) for text in pair)
        for total, found in ((written, ours), (wanted, theirs), (right, ours & theirs)):
            total.update(_group(stored.get(word, 0), FREQUENCIES) for word in found.elements())
    groups = [group for group in FREQUENCIES.values() if wanted[group]]
    accuracy = {group: 200 * right[group] / (written[group] + wanted[group]) for group in groups}
    return accuracy, {group: wanted[group] for group in groups}
