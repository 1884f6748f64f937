"""How far apart a store's keys typically are, which sets the default temperature."""

import numpy as np
import torch

from knnmt_exp.compute.kernels import frozen_linear

SAMPLE = 512
CHUNK = 8_192
# Closer than this share of the keys' spread, two keys are one key up to rounding.
DUPLICATE = 0.01


@torch.inference_mode()
def typical_distance(keys: np.ndarray, offsets: np.ndarray) -> float:
    """The median squared distance from a key to the nearest key of another sentence.

    Duplicates are passed over: a new sentence has none, and they would drag the median to zero.
    """
    if len(keys) < 2:
        return 1.0
    rows = np.sort(
        np.random.default_rng(0).choice(len(keys), min(SAMPLE, len(keys)), replace=False)
    )
    sentences = np.searchsorted(offsets, rows, side="right") - 1
    sample = torch.from_numpy(keys[rows]).float()
    centre, spread = sample.mean(0), float(sample.var(0).sum())
    sample -= centre
    distance_terms = frozen_linear(-2 * sample, sample.square().sum(1))
    nearest = torch.full((len(rows),), torch.inf)
    for start in range(0, len(keys), CHUNK):
        chunk = torch.tensor(keys[start : start + CHUNK]).float().sub_(centre)
        distances = distance_terms(chunk).add_(chunk.square_().sum(1, keepdim=True))
        torch.threshold_(distances, DUPLICATE * spread, torch.inf)  # [chunk, sample]
        first, last = offsets[sentences] - start, offsets[sentences + 1] - start
        for column in np.flatnonzero((last > 0) & (first < len(chunk))):
            distances[max(first[column], 0) : last[column], column] = torch.inf
        nearest = torch.minimum(nearest, distances.amin(0))
    found = nearest[nearest.isfinite()]
    return (float(found.median()) if len(found) else spread) or 1.0
