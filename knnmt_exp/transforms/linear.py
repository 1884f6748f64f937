"""Linear maps that make keys narrower. Each is a [width, narrower width] matrix."""

import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.scale import CHUNK, STANDARD_CHUNKS, typical_distance

Narrower = Annotated[float, Field(ge=1)]
SAMPLE = 20_000
MULTIPLE = 8  # of a key's width, for the vector instructions


def sample_rows(entries: Entries, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.choice(len(entries), min(SAMPLE, len(entries)), replace=False))


def principal_axes(entries: Entries, narrower: float, random: np.random.Generator) -> Tensor:
    keys = entries.keys_at(sample_rows(entries, random))
    keys -= keys.mean(0)
    width = MULTIPLE * math.ceil(entries.width / narrower / MULTIPLE)
    return torch.linalg.eigh((keys.T @ keys).double()).eigenvectors.flip(1)[:, :width].float()


def true_to_scale(matrix: Tensor, entries: Entries) -> np.ndarray:
    """Stretched to keep the typical nearest distance, so that a temperature keeps its meaning."""
    chunks = entries.chunks(CHUNK)
    chunks = chunks[:: math.ceil(len(chunks) / STANDARD_CHUNKS)]
    keys, pairs = (
        np.concatenate([entries.columns[name][rows] for rows in chunks])
        for name in ("keys", "pair")
    )
    narrow = torch.cat([entries.keys_at(rows) @ matrix for rows in chunks]).numpy()
    stretch = math.sqrt(typical_distance(keys, pairs) / typical_distance(narrow, pairs))
    return (matrix * stretch).numpy()
