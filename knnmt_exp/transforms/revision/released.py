"""The pairs of the code that Cao et al. released. It keeps queries, not keys."""

import math
from pathlib import Path

import numpy as np

from knnmt_exp.artifacts.files import array_writer
from knnmt_exp.memory.entries import CHUNK, Entries
from knnmt_exp.transforms.revision.mining import hit_counts, require_pairs

KEYS_A_QUERY = 4


def write_released_pairs(
    folder: Path, neighbours: np.ndarray, upstream: Entries, downstream: Entries, r: float
) -> None:
    """Each kept query with each of its nearest keys. A pair's margin is its downstream distance."""
    hits, values = hit_counts(neighbours), upstream.values
    share = hits / np.bincount(values, hits).clip(1)[values]
    kept = np.sort(np.argsort(-share, kind="stable")[: math.ceil(len(share) * r / 100)])
    nearest = neighbours[kept, :KEYS_A_QUERY]
    rows, queries = nearest[nearest >= 0], kept[np.nonzero(nearest >= 0)[0]]
    require_pairs(rows)
    np.save(folder / "rows.npy", rows)
    shape, margins = (len(rows), upstream.width), []
    with array_writer(folder / "mean_queries.npy", shape, np.float16) as write:
        for start in range(0, len(rows), CHUNK):
            part = slice(start, start + CHUNK)
            write(start, upstream.keys[queries[part]])
            apart = downstream.keys_at(rows[part]) - downstream.keys_at(queries[part])
            margins.append(apart.square().sum(1).numpy())
    np.save(folder / "margins.npy", np.concatenate(margins))
