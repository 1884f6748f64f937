"""Room for a model's weights on huge pages, which a step for few rows reads far faster."""

import numpy as np

from knnmt_exp.compute.cpu.vectors import CACHE_LINE

BLOCK_BYTES = 2**25  # on Linux, numpy asks for huge pages from 4 MB on


class Arena:
    """Hands out parts of large blocks. A block is freed with the last of its parts."""

    def __init__(self) -> None:
        self._free = np.empty(0, np.uint8)

    def copy(self, array: np.ndarray) -> np.ndarray:
        size = array.nbytes + CACHE_LINE
        if len(self._free) < size:
            self._free = np.empty(max(size, BLOCK_BYTES), np.uint8)
        start = -self._free.ctypes.data % CACHE_LINE
        _, part, self._free = np.split(self._free, [start, start + array.nbytes])
        copy = part.view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy
