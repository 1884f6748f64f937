"""Matrix products in 8 bits.

Each row of the input and each row of the weights has a scale of its own. So nothing needs
calibrating, and a row's result is the same to the last bit whatever else is in its batch. Both are
first rotated, STRIDE numbers at a time. That leaves their product as it is, and spreads out the few
huge numbers that would otherwise set a row's scale.
"""

from typing import Any, NamedTuple

import numpy as np

from knnmt_exp.compute.cpu.arena import Arena
from knnmt_exp.compute.cpu.jit import allocating, inlined, kernel, padded
from knnmt_exp.compute.cpu.vectors import (
    LANES,
    SHORT_SUMS,
    WIDE,
    absolute,
    add_products,
    add_sums,
    as_sums,
    empty,
    filled,
    floats,
    folded,
    hadamard,
    largest,
    load,
    maximum,
    pair_sums,
    prefetch,
    rounded,
    spread,
    store,
    store_bytes,
)

STRIDE = 2 * LANES  # inputs are filled up to a multiple of this
TILE = 4  # rows that share each read of the weights
BLOCK = 256  # rows that stay in the processor's cache while all the weights pass
# A 16-bit sum is the dot product of two vectors of 16 bytes, so it fits if neither is longer than
# 181. Rounding can lengthen one by 2.
LONGEST = 178.9
_PLUS_128 = np.int32(-0x7F7F7F80)  # flips the top bit of four bytes
_NOTHING = np.empty((0, 0), np.float32)


class Packed(NamedTuple):
    """A matrix in panels of WIDE outputs. An int32 holds four inputs' bytes, each plus 128."""

    panels: np.ndarray  # [panels, inputs / 4, WIDE]
    terms: np.ndarray  # [panels, 2, WIDE]: each output's scale and bias


def pack(weight: np.ndarray, bias: np.ndarray | None = None, arena: Arena | None = None) -> Packed:
    """From [outputs, inputs] fp32. The outputs that fill up the last panel are -inf."""
    weight = padded(weight, STRIDE)
    bias = padded(np.zeros(len(weight), np.float32) if bias is None else bias, WIDE, -np.inf)
    panels, terms = _pack(weight, bias)
    return Packed(arena.copy(panels) if arena else panels, terms)


@kernel
def _pack(weight: Any, bias: Any) -> Any:
    count, steps = len(bias) // WIDE, weight.shape[1] // 4
    panels, terms = empty((count, steps, WIDE), np.int32), empty((count, 2, WIDE), np.float32)
    for panel in range(count):
        rows = weight[panel * WIDE : (panel + 1) * WIDE]
        codes, scales = quantised(rows)
        for lane in range(WIDE):
            row = min(lane, len(rows) - 1)
            for i in range(steps):
                panels[panel, i, lane] = codes[row, i] ^ _PLUS_128
            terms[panel, 0, lane] = scales[row] / STRIDE  # undoes the two rotations' lengthening
            terms[panel, 1, lane] = bias[panel * WIDE + lane]
    return panels, terms


@inlined
def run_length(steps: int) -> int:
    """How many steps of four inputs go into one running sum."""
    return STRIDE // 4 if SHORT_SUMS else steps


@allocating
def quantised(x: Any) -> Any:
    """Each row, rotated, as signed bytes; and the rows' scales.

    The bytes lie four to an int32. After them comes the start of each run's sum, which takes away
    what the weights' 128 adds.
    """
    rows, steps = len(x) + -len(x) % TILE, x.shape[1] // 4
    run, rotated = run_length(steps), empty((x.shape[1],), np.float32)
    codes, scales = empty((rows, steps + steps // 8), np.int32), empty((rows,), np.float32)
    for row in range(rows):
        scales[row] = scale = _rotate(x, min(row, len(x) - 1), rotated)
        for number in range(steps // run):
            sums = filled(0.0, STRIDE)
            for i in range(number * run, (number + 1) * run, STRIDE // 4):
                whole = rounded(load(rotated, (4 * i,), STRIDE) * (1 / scale))
                store_bytes(codes, (row, i), whole)
                sums += whole
            codes[row, steps + number] = as_sums(sums * -128.0)
    return codes, scales


@inlined
def _rotate(x: Any, row: int, rotated: Any) -> float:
    """Rotate a row. Returns the finest scale at which no sum can saturate or overflow."""
    peak, squared = filled(1e-30, LANES), filled(0.0, 4)
    for i in range(0, x.shape[1], STRIDE):
        values = hadamard(load(x, (row, i), STRIDE))
        store(rotated, (i,), values)
        a, b = load(rotated, (i,), LANES), load(rotated, (i + LANES,), LANES)
        peak = maximum(peak, maximum(absolute(a), absolute(b)))
        if SHORT_SUMS:  # a pair's products fit in 16 bits if its sum fits in a byte
            peak = maximum(peak, absolute(pair_sums(a, b)))
            squares = folded(a * a + b * b, 4)
            squared = maximum(squared, pair_sums(squares, squares))
    return max(largest(peak) / np.float32(127), np.sqrt(largest(squared)) / np.float32(LONGEST))


@inlined
def tile(codes: Any, scales: Any, row: int, panels: Any, terms: Any, panel: int) -> Any:
    """One panel's outputs for four rows. Each tile of a block fetches a share of the next panel."""
    steps, first = panels.shape[1], row - row % BLOCK
    pace = -(-WIDE * TILE // min(BLOCK, len(codes) - first))
    ahead, run = (row - first) // TILE * steps * pace, run_length(steps)
    all_a = all_b = all_c = all_d = filled(0, WIDE)
    for number in range(steps // run):
        at = steps + number
        a, b = spread(codes, (row, at), WIDE), spread(codes, (row + 1, at), WIDE)
        c, d = spread(codes, (row + 2, at), WIDE), spread(codes, (row + 3, at), WIDE)
        for step in range(run):
            i = number * run + step
            prefetch(panels, (panel + 1, 0, ahead + i * pace))
            weights = load(panels, (panel, i, 0), WIDE)
            a = add_products(a, weights, spread(codes, (row, i), WIDE))
            b = add_products(b, weights, spread(codes, (row + 1, i), WIDE))
            c = add_products(c, weights, spread(codes, (row + 2, i), WIDE))
            d = add_products(d, weights, spread(codes, (row + 3, i), WIDE))
        all_a, all_b = add_sums(all_a, a), add_sums(all_b, b)
        all_c, all_d = add_sums(all_c, c), add_sums(all_d, d)
    scale, bias = load(terms, (panel, 0, 0), WIDE), load(terms, (panel, 1, 0), WIDE)
    return (
        floats(all_a) * scale * scales[row] + bias,
        floats(all_b) * scale * scales[row + 1] + bias,
        floats(all_c) * scale * scales[row + 2] + bias,
        floats(all_d) * scale * scales[row + 3] + bias,
    )


@kernel
def _multiply(x: Any, panels: Any, terms: Any, plus: Any) -> Any:
    codes, scales = quantised(x)
    out = empty((len(x), len(panels) * WIDE), np.float32)
    for first in range(0, len(x), BLOCK):
        for panel in range(len(panels)):
            for row in range(first, min(first + BLOCK, len(x)), TILE):
                for i in range(TILE):  # these arrive while the tile is worked out
                    for lane in range(0, WIDE, LANES):
                        prefetch(out, (row + i, panel * WIDE + lane))
                        if len(plus):
                            prefetch(plus, (row + i, panel * WIDE + lane))
                results = tile(codes, scales, row, panels, terms, panel)
                for i in range(TILE):
                    at, result = (row + i, panel * WIDE), results[i]
                    if row + i < len(x):
                        store(out, at, result + load(plus, at, WIDE) if len(plus) else result)
    return out


class Int8Linear:
    def __init__(
        self, weight: np.ndarray, bias: np.ndarray | None = None, arena: Arena | None = None
    ) -> None:
        self._panels, self._terms = pack(weight, bias, arena)
        self._outputs = len(weight)
        self._fits = self._outputs % WIDE == weight.shape[1] % STRIDE == 0

    def __call__(self, x: np.ndarray, plus: np.ndarray = _NOTHING) -> np.ndarray:
        """x @ weight.T + bias + plus, for [rows, inputs] fp32."""
        if self._fits:
            return _multiply(x, self._panels, self._terms, plus)
        out = _multiply(padded(x, STRIDE), self._panels, self._terms, padded(plus, WIDE))
        return out[:, : self._outputs].copy()
