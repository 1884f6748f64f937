"""How the lists lie in `lists.npy`: int32, [blocks, dimensions / 8 + 3, BLOCK].

A block has a column for each of its keys, and each list has whole blocks. Each byte of the
first rows holds two dimensions: i in its low half and i + dimensions / 2 in its high half.
"""

import math
from pathlib import Path

import numpy as np

from knnmt_exp.artifacts.files import Folder

LISTS, BLOCK = "lists", 32
# The last three rows. A query's closeness to a key is query . (centre + step * codes) + offset,
# where codes count from MIDDLE. The step and the offset are fp32.
STEP, OFFSET, ROW = range(3)
MIDDLE = 7.5


def dimensions_for(width: int) -> int:
    return 32 * math.ceil(min(width, max(256, width // 2)) / 32)


def lists_for(keys: int) -> int:
    return max(1, min(round(2 * math.sqrt(keys)), keys // 8))


def sample_size(keys: int) -> int:
    return min(keys, max(20_000, 40 * lists_for(keys)))


def no_key(dimensions: int) -> np.ndarray:
    """The column of a place that is empty."""
    return np.array(
        [*[0] * (dimensions // 8 + 1), np.float32(-np.inf).view(np.int32), -1], np.int32
    )


def erasure(folder: Path, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the blocks that hold these rows, and those blocks without them."""
    files = Folder(folder)
    blocks, lanes = np.divmod(files.array("slots")[rows], BLOCK)
    changed, which = np.unique(blocks, return_inverse=True)
    content = files.array(LISTS)[changed]
    content[which, :, lanes] = no_key(files.array("centres").shape[1])
    return changed, content
