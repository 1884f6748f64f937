"""How far a reviser moved the keys of rare and of frequent tokens."""

from itertools import pairwise
from typing import TypedDict

import numpy as np

from knnmt_exp.memory.entries import Entries

FREQUENCIES = (1, 30, 300, 3_000, np.inf)
SAMPLE = 40_000


class Band(TypedDict):
    frequency: str  # how often the token occurs in the store
    keys: float  # percent of the store
    trained: float | None  # percent of the band
    shift: float  # mean squared, over the original store's scale


def shifts_by_frequency(
    original: Entries, revised: Entries, trained: np.ndarray | None
) -> list[Band]:
    """Over a sample of the rows, which must pair up. `trained` rows were among the mined pairs."""
    rows = np.random.default_rng(0).choice(len(original), min(SAMPLE, len(original)), replace=False)
    frequencies = np.bincount(original.values)[original.values[rows]]
    shifts = (revised.keys_at(rows) - original.keys_at(rows)).square().sum(1).numpy()
    return [
        Band(
            frequency=f"{least} to {beyond - 1}" if beyond < np.inf else f"{least} or more",
            keys=100 * float(band.mean()),
            trained=None if trained is None else 100 * float(np.isin(rows[band], trained).mean()),
            shift=float(shifts[band].mean()) / (original.header.scale or 1),
        )
        for least, beyond in pairwise(FREQUENCIES)
        if (band := (frequencies >= least) & (frequencies < beyond)).any()
    ]
