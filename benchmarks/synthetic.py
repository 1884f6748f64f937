"""Stores of any size, made without a model."""

from collections.abc import Iterator

import numpy as np
import torch

from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.entries import Columns, Content, Header, PairTokens, no_rows, origins
from knnmt_exp.memory.texts import Edited

WIDTH, VOCABULARY, SENTENCE, CHUNK = 512, 32_000, 25, 10_000
SPREAD = 32  # dimensions in which a token's keys vary


def embedding() -> torch.Tensor:
    return torch.randn(VOCABULARY, WIDTH, generator=torch.Generator().manual_seed(0))


def pair(number: int) -> Pair:
    return Pair(
        f"Patients of group {number} should take one tablet a day, with food and a glass of water.",
        f"Patienten der Gruppe {number} sollen täglich eine Tablette mit einem Glas Wasser nehmen.",
    )


def content(header: Header, pairs: int) -> Content:
    """A cluster of keys for each token. Tokens follow Zipf's law, as in text."""
    rows, weights = pairs * SENTENCE, 1 / np.arange(10, VOCABULARY + 10)
    values = np.random.default_rng(0).choice(VOCABULARY, rows, p=weights / weights.sum())
    tokens = Ragged(values.astype(np.int32), np.arange(0, rows + 1, SENTENCE))

    def blocks() -> Iterator[tuple[int, Columns]]:
        zeros = {n: np.zeros(rows, like.dtype) for n, like in no_rows(0).items() if n != "keys"}
        yield 0, zeros | {"values": tokens.ids, **origins(tokens.offsets)}
        chance, centres = torch.Generator().manual_seed(1), embedding()
        directions = torch.randn(SPREAD, WIDTH, generator=chance) / 8
        for first in range(0, rows, CHUNK):
            keys = centres[torch.from_numpy(values[first : first + CHUNK])]
            keys.addmm_(torch.randn(len(keys), SPREAD, generator=chance), directions)
            yield first, {"keys": keys.half().numpy()}

    texts = (Edited(pair(number)) for number in range(pairs))
    return Content(header, PairTokens(tokens, tokens, np.arange(pairs)), texts, rows, blocks())
