"""Matrix products in 8 bits.

Each row of the input and each row of the weights has a scale of its own. So nothing needs
calibrating, and a row's result is the same to the last bit whatever else is in its batch.
"""

from typing import Any, NamedTuple

import numpy as np

from knnmt_exp.compute.cpu.jit import allocating, inlined, kernel, padded
from knnmt_exp.compute.cpu.vectors import (
    LANES,
    WIDE,
    add_products,
    empty,
    filled,
    floats,
    largest,
    load,
    maximum,
    minimum,
    pair_sums,
    prefetch,
    rounded,
    spread,
    store,
    store_bytes,
    total,
)

STRIDE = 2 * LANES  # inputs are filled up to a multiple of this
TILE = 4  # rows that share each read of the weights
BLOCK = 256  # rows that stay in the processor's cache while all the weights pass
_NOTHING = np.empty((0, 0), np.float32)


class Packed(NamedTuple):
    """A matrix in panels of WIDE outputs. An int32 holds the bytes for four inputs in turn."""

    panels: np.ndarray  # [panels, inputs / 4, WIDE]
    terms: np.ndarray  # [panels, 3, WIDE]: each output's scale, sum of weights, and bias


def pack(weight: np.ndarray, bias: np.ndarray | None = None) -> Packed:
    """From [outputs, inputs] fp32. The outputs that fill up the last panel are -inf."""
    weight = padded(weight, STRIDE)
    bias = padded(np.zeros(len(weight), np.float32) if bias is None else bias, WIDE, -np.inf)
    return Packed(*_pack(weight, bias))


@kernel
def _pack(weight: Any, bias: Any) -> Any:
    count, inputs = len(bias) // WIDE, weight.shape[1]
    panels, terms = empty((count, inputs // 4, WIDE), np.int32), empty((count, 3, WIDE), np.float32)
    row = empty((inputs // 4,), np.int32)
    for output in range(len(bias)):
        source = min(output, len(weight) - 1)
        # Neighbours together stay within a byte too. Then no processor's sums can saturate.
        peak = filled(1e-30, LANES)
        for i in range(0, inputs, STRIDE):
            a, b = load(weight, (source, i), LANES), load(weight, (source, i + LANES), LANES)
            for each in (a, b, pair_sums(a, b)):
                peak = maximum(peak, maximum(each, each * -1.0))
        scale, sums = largest(peak) / np.float32(127), filled(0.0, LANES)
        for i in range(0, inputs, LANES):
            whole = rounded(load(weight, (source, i), LANES) * (1 / scale))
            store_bytes(row, (i // 4,), whole)
            sums += whole
        panel, lane = divmod(output, WIDE)
        for i in range(len(row)):
            panels[panel, i, lane] = row[i]
        for i, term in enumerate((scale, total(sums) * scale, bias[output])):
            terms[panel, i, lane] = term
    return panels, terms


@allocating
def quantised(x: Any) -> Any:
    """Each row as bytes, four to an int32, such that x = byte * ranges[row, 0] + ranges[row, 1]."""
    rows = len(x) + -len(x) % TILE
    # The extra cache line keeps the rows from competing for the same few places in the cache.
    codes, ranges = empty((rows, x.shape[1] // 4 + LANES), np.int32), empty((rows, 2), np.float32)
    for row in range(rows):
        source = min(row, len(x) - 1)
        low = high = filled(0.0, STRIDE)
        for i in range(0, x.shape[1], STRIDE):
            values = load(x, (source, i), STRIDE)
            low, high = minimum(low, values), maximum(high, values)
        below = largest(low * -1.0)
        step = max((largest(high) + below) / np.float32(254), np.float32(1e-30))
        zero = np.ceil(below / step)  # a whole byte, so that 0 stays exactly 0
        for i in range(0, x.shape[1], LANES):
            values = load(x, (source, i), LANES) * (1 / step) + (zero + 0.5)
            store_bytes(codes, (row, i // 4), values)
        ranges[row, 0], ranges[row, 1] = step, -zero * step
    return codes, ranges


@inlined
def tile(codes: Any, ranges: Any, row: int, panels: Any, terms: Any, panel: int) -> Any:
    """One panel's outputs for four rows. Each tile of a block fetches a share of the next panel."""
    steps, first = panels.shape[1], row - row % BLOCK
    pace = -(-WIDE * TILE // min(BLOCK, len(codes) - first))
    ahead = (row - first) // TILE * steps * pace
    a = b = c = d = filled(0, WIDE)
    for i in range(steps):
        prefetch(panels, (panel + 1, 0, ahead + i * pace))
        weights = load(panels, (panel, i, 0), WIDE)
        a = add_products(a, spread(codes, (row, i), WIDE), weights)
        b = add_products(b, spread(codes, (row + 1, i), WIDE), weights)
        c = add_products(c, spread(codes, (row + 2, i), WIDE), weights)
        d = add_products(d, spread(codes, (row + 3, i), WIDE), weights)
    scale, sums = load(terms, (panel, 0, 0), WIDE), load(terms, (panel, 1, 0), WIDE)
    bias = load(terms, (panel, 2, 0), WIDE)
    return (
        floats(a) * scale * ranges[row, 0] + (sums * ranges[row, 1] + bias),
        floats(b) * scale * ranges[row + 1, 0] + (sums * ranges[row + 1, 1] + bias),
        floats(c) * scale * ranges[row + 2, 0] + (sums * ranges[row + 2, 1] + bias),
        floats(d) * scale * ranges[row + 3, 0] + (sums * ranges[row + 3, 1] + bias),
    )


@kernel
def _multiply(x: Any, panels: Any, terms: Any, plus: Any) -> Any:
    codes, ranges = quantised(x)
    out = empty((len(x), len(panels) * WIDE), np.float32)
    for first in range(0, len(x), BLOCK):
        for panel in range(len(panels)):
            for row in range(first, min(first + BLOCK, len(x)), TILE):
                for i in range(TILE):  # these arrive while the tile is worked out
                    for lane in range(0, WIDE, LANES):
                        prefetch(out, (row + i, panel * WIDE + lane))
                        if len(plus):
                            prefetch(plus, (row + i, panel * WIDE + lane))
                results = tile(codes, ranges, row, panels, terms, panel)
                for i in range(TILE):
                    at, result = (row + i, panel * WIDE), results[i]
                    if row + i < len(x):
                        store(out, at, result + load(plus, at, WIDE) if len(plus) else result)
    return out


class Int8Linear:
    def __init__(self, weight: np.ndarray, bias: np.ndarray | None = None) -> None:
        self._panels, self._terms = pack(weight, bias)
        self._outputs = len(weight)
        self._fits = self._outputs % WIDE == weight.shape[1] % (STRIDE) == 0

    def __call__(self, x: np.ndarray, plus: np.ndarray = _NOTHING) -> np.ndarray:
        """x @ weight.T + bias + plus, for [rows, inputs] fp32."""
        if self._fits:
            return _multiply(x, self._panels, self._terms, plus)
        out = _multiply(padded(x, STRIDE), self._panels, self._terms, padded(plus, WIDE))
        return out[:, : self._outputs].copy()
