"""How far apart a store's keys typically are, which sets the default temperature and gate."""

import numpy as np
import torch

from knnmt_exp.compute.kernels import frozen_linear

SAMPLE = 512
CHUNK = 8_192
STANDARD_CHUNKS = 20
# Nearest distances shrink with about this power of the number of keys.
SHRINKAGE = 0.2
# Closer than this share of the keys' spread, two keys are one key up to rounding.
DUPLICATE = 0.01
# The least scale, as a share of the spread. PairTokens made from one template lie far closer.
FLOOR = 0.08
# With fewer keys there is too little to measure, and the scale is a typical share of the spread.
MEASURABLE = 500
SCALE_OF_SPREAD = 0.27


@torch.inference_mode()
def typical_distance(keys: np.ndarray, pairs: np.ndarray) -> float:
    """The median squared distance to the nearest key of another sentence, at a standard size.

    What a distance means does not depend on the store's size, so neither may the scale: a large
    store is sampled, and a small one's distance is scaled down. Duplicates are passed over: a new
    sentence has none, and they would drag the median to zero.
    """
    if len(keys) < 2:
        return 1.0
    chunks = np.array_split(np.arange(len(keys), dtype=np.int32), -(-len(keys) // CHUNK))
    spaced = np.linspace(0, len(chunks) - 1, min(STANDARD_CHUNKS, len(chunks)))
    chunks = [chunks[round(place)] for place in spaced]
    searched = np.concatenate(chunks)
    rows = np.random.default_rng(0).choice(searched, min(SAMPLE, len(searched)), replace=False)

    def sentences(rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(pairs[rows])

    sample = torch.from_numpy(keys[rows]).float()
    centre, spread = sample.mean(0), float(sample.var(0).sum())
    if len(keys) < MEASURABLE:
        return SCALE_OF_SPREAD * spread or 1.0
    sample -= centre
    distance_terms = frozen_linear(-2 * sample, sample.square().sum(1))
    nearest = torch.full((len(rows),), torch.inf)
    for chunk in chunks:
        block = torch.from_numpy(keys[chunk]).float().sub_(centre)
        distances = distance_terms(block).add_(block.square_().sum(1, keepdim=True))
        torch.threshold_(distances, DUPLICATE * spread, torch.inf)  # [chunk, sample]
        distances.masked_fill_(sentences(chunk)[:, None] == sentences(rows), torch.inf)
        nearest = torch.minimum(nearest, distances.amin(0))
    found = nearest[nearest.isfinite()]
    measured = (float(found.median()) if len(found) else spread) or 1.0
    standard: float = measured * (len(searched) / (STANDARD_CHUNKS * CHUNK)) ** SHRINKAGE
    return max(standard, FLOOR * spread)


def scale_of_spread(moments: torch.Tensor, rows: int) -> float:
    """For a store that started empty: one sentence has no distances to others, but a spread."""
    mean, square = moments / max(1, rows)
    return SCALE_OF_SPREAD * max(0, float((square - mean.square()).sum())) or 1.0
