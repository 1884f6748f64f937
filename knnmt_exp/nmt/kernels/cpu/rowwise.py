"""Normalisation and activation."""

import math
from typing import Any

import numpy as np

from knnmt_exp.compute.cpu.jit import inlined, kernel, padded
from knnmt_exp.compute.cpu.vectors import LANES, empty, exp, load, maximum, minimum, store

# Each is x * sigmoid(a x + b x^3), and ReLU is the limit of that as a grows.
_TANH = 2 * math.sqrt(2 / math.pi)
ACTIVATIONS = {
    "relu": (math.inf, 0.0),
    "silu": (1.0, 0.0),
    "swish": (1.0, 0.0),
    "gelu_new": (_TANH, 0.044715 * _TANH),
}


@kernel
def norm(weight: Any, bias: Any, centred: bool, epsilon: float, x: Any) -> Any:
    out = empty(x.shape, np.float32)
    width = x.shape[1]
    for row in range(len(x)):
        mean = squares = np.float32(0)
        if centred:
            for i in range(width):
                mean += x[row, i]
            mean /= np.float32(width)
        for i in range(width):
            squares += (x[row, i] - mean) * (x[row, i] - mean)
        scale = np.float32(1 / math.sqrt(squares / width + epsilon))
        for i in range(width):
            out[row, i] = (x[row, i] - mean) * scale * weight[i] + bias[i]
    return out


def activate(curve: tuple[float, float], gated: bool, x: np.ndarray) -> np.ndarray:
    width = x.shape[1] // (1 + gated)
    if width % LANES == 0:
        return _activate(x, *curve, gated)
    parts = padded(x.reshape(len(x), -1, width), LANES).reshape(len(x), -1)
    return _activate(parts, *curve, gated)[:, :width].copy()


@inlined
def _curve(x: Any, a: float, b: float) -> Any:
    if a == math.inf:
        return maximum(x, 0.0)
    return x / (exp(minimum(x * (x * x * -b - a), 60.0)) + 1.0)


@kernel
def _activate(x: Any, a: float, b: float, gated: bool) -> Any:
    out = empty((len(x), x.shape[1] // 2), np.float32) if gated else x
    for row in range(len(x)):
        for i in range(0, out.shape[1], LANES):
            y = _curve(load(x, (row, i), LANES), a, b)
            store(out, (row, i), y * load(x, (row, out.shape[1] + i), LANES) if gated else y)
    return out
