"""The output layer in 8 bits. Nothing as wide as the vocabulary is ever written.

One pass finds each row's likeliest tokens and the probability of all the rest. The tokens that
matter, those and any that are asked for, are then scored in full precision.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.cpu.arena import Arena
from knnmt_exp.compute.cpu.jit import inlined, kernel, padded
from knnmt_exp.compute.cpu.products import BLOCK, STRIDE, TILE, pack, quantised, tile
from knnmt_exp.compute.cpu.selection import insert, nothing_yet
from knnmt_exp.compute.cpu.vectors import (
    WIDE,
    empty,
    exp,
    filled,
    lanes_above,
    load,
    lowest_bit,
    store,
    total,
)
from knnmt_exp.nmt.session import KeyLayer

SHORTLIST = 8  # tokens
MARGIN = 2  # the shortlist is this much longer than what is asked of it
NEGLIGIBLE = 18.0  # nats below the best token


class Int8Head:
    def __init__(self, weight: np.ndarray, bias: np.ndarray, arena: Arena) -> None:
        self._weight, self._bias = padded(weight, STRIDE), bias
        self._packed = pack(weight, bias, arena)
        self._possible = int(np.isfinite(bias).sum())

    def __call__(self, states: Mapping[KeyLayer, Tensor]) -> "ShortPrediction":
        x = padded(states["decoder_output"].contiguous().numpy(), STRIDE)
        return ShortPrediction(self, states, x, *self.shortlist(x, SHORTLIST))

    def shortlist(self, x: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The [rows, n] best logits and their tokens, and the [rows, 1] log-sum-exp of all."""
        return _shortlist(x, min(n, self._possible), *self._packed, self._weight, self._bias)

    def logits(self, x: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return _logits(x, tokens, self._weight, self._bias)


@dataclass
class ShortPrediction:
    _head: Int8Head
    _states: Mapping[KeyLayer, Tensor]
    _x: np.ndarray
    _logits: np.ndarray
    _tokens: np.ndarray
    _log_total: np.ndarray

    def state(self, layer: KeyLayer) -> Tensor:
        return self._states[layer]

    def best(self, n: int) -> tuple[Tensor, Tensor]:
        if n + MARGIN > self._tokens.shape[1]:
            self._logits, self._tokens, _ = self._head.shortlist(self._x, n + MARGIN)
        return self._normalised(self._logits[:, :n]), torch.from_numpy(self._tokens[:, :n].copy())

    def log_probs(self, tokens: Tensor) -> Tensor:
        return self._normalised(self._head.logits(self._x, tokens.long().contiguous().numpy()))

    def _normalised(self, logits: np.ndarray) -> Tensor:
        return torch.from_numpy(logits - self._log_total)

    def rows(self, rows: slice) -> "ShortPrediction":
        states = {layer: state[rows] for layer, state in self._states.items()}
        arrays = self._x, self._logits, self._tokens, self._log_total
        return ShortPrediction(self._head, states, *(array[rows] for array in arrays))


@kernel
def _shortlist(x: Any, n: int, panels: Any, terms: Any, weight: Any, bias: Any) -> Any:
    best, tokens = nothing_yet(len(x), n)
    # Gathers exp(logit - best[row, 0]) for the tokens that are not among the best.
    rest, spare = empty((len(x), WIDE), np.float32), empty((WIDE,), np.float32)
    for row in range(len(x)):
        store(rest, (row, 0), filled(0.0, WIDE))
    codes, scales = quantised(x)
    for first in range(0, len(x), BLOCK):
        for panel in range(len(panels)):
            for row in range(first, min(first + BLOCK, len(x)), TILE):
                logits = tile(codes, scales, row, panels, terms, panel)
                for i in range(min(TILE, len(x) - row)):
                    _screen(logits[i], panel * WIDE, row + i, best, tokens, rest, spare)
    log_total = empty((len(x), 1), np.float32)
    for row in range(len(x)):
        log_rest = best[row, 0] + np.log(total(load(rest, (row, 0), WIDE)))
        for i in range(n):
            token = max(0, tokens[row, i])  # states that are not finite leave a place empty
            insert(best, tokens, row, i, _logit(x, row, token, weight, bias), token)
        mass = np.exp(log_rest - best[row, 0])
        for i in range(n):
            mass += np.exp(best[row, i] - best[row, 0])
        log_total[row, 0] = best[row, 0] + np.log(mass)
    return best, tokens, log_total


@inlined
def _screen(
    logits: Any, first: int, row: int, best: Any, tokens: Any, rest: Any, spare: Any
) -> None:
    """Take in one panel's logits, which are those of the tokens from `first` on."""
    last, top = best.shape[1] - 1, best[row, 0]
    entering = lanes_above(logits, best[row, last])
    if entering:
        store(spare, (0,), logits)
        while entering:
            lane, entering = lowest_bit(entering), entering & (entering - 1)
            logit = spare[lane]
            if logit > best[row, last]:
                spare[lane] = best[row, last]  # which is pushed out, and counts with the rest
                insert(best, tokens, row, last, logit, first + lane)
        rescaled = load(rest, (row, 0), WIDE) * exp(filled(top - best[row, 0], WIDE))
        store(rest, (row, 0), rescaled + exp(load(spare, (0,), WIDE) - best[row, 0]))
    elif lanes_above(logits, top - np.float32(NEGLIGIBLE)):
        store(rest, (row, 0), load(rest, (row, 0), WIDE) + exp(logits - top))


@inlined
def _logit(x: Any, row: int, token: int, weight: Any, bias: Any) -> float:
    sums = filled(0.0, STRIDE)
    for i in range(0, x.shape[1], STRIDE):
        sums += load(x, (row, i), STRIDE) * load(weight, (token, i), STRIDE)
    return total(sums) + bias[token]


@kernel
def _logits(x: Any, tokens: Any, weight: Any, bias: Any) -> Any:
    out = empty(tokens.shape, np.float32)
    for row in range(len(tokens)):
        for i in range(tokens.shape[1]):
            if row >= len(x) or not 0 <= tokens[row, i] < len(bias):
                raise IndexError("A row or a token is out of range.")
            out[row, i] = _logit(x, row, tokens[row, i], weight, bias)
    return out
