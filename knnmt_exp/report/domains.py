"""How different two domains are (Cao et al. 2023, section 4.4)."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

Vector = dict[str, float]


def _unit(vector: Mapping[str, float]) -> Vector:
    length = math.hypot(*vector.values())
    return {word: weight / length for word, weight in vector.items()}


def differences(texts: Mapping[str, Sequence[str]]) -> dict[tuple[str, str], float]:
    """One minus the cosine between each two domains' mean TF-IDF sentence vectors.

    Each sentence is a document. Its vector has unit length, and idf = 1 + ln((1 + n) / (1 + df)).
    """
    counts = {
        domain: [Counter(re.findall(r"\w+", line.lower())) for line in lines if line]
        for domain, lines in texts.items()
    }
    sentences = [sentence for domain in counts.values() for sentence in domain]
    frequency = Counter(word for sentence in sentences for word in sentence)
    idf = {word: 1 + math.log((1 + len(sentences)) / (1 + n)) for word, n in frequency.items()}
    directions = {}
    for domain in counts:
        total: Vector = {}
        for sentence in counts[domain]:
            for word, weight in _unit(
                {word: n * idf[word] for word, n in sentence.items()}
            ).items():
                total[word] = total.get(word, 0) + weight
        directions[domain] = _unit(total)
    return {
        (a, b): max(0, 1 - sum(weight * second.get(word, 0) for word, weight in first.items()))
        for a, first in directions.items()
        for b, second in directions.items()
    }
