"""The CPU's form of the kernels. Rows are fp32 numpy arrays, which cost least to pass to numba."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.cpu.arena import Arena
from knnmt_exp.compute.cpu.products import Int8Linear
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.nmt.kernels.base import Attention, Head, Heads, Linear, Operation
from knnmt_exp.nmt.kernels.cpu import attention, rowwise
from knnmt_exp.nmt.kernels.cpu.head import Int8Head
from knnmt_exp.nmt.kernels.cpu.history import History
from knnmt_exp.nmt.kernels.torch_form import TorchKernels


class CpuKernels:
    """In fp32 and bf16 the products are torch's."""

    tokens_at_once = 256  # whose states stay in the processor's cache

    def __init__(self, runtime: Runtime) -> None:
        self.device, self._torch = runtime.device, TorchKernels(runtime)
        self._int8, self._arena = runtime.precision == "int8", Arena()
        self._stored = np.float32 if runtime.precision == "fp32" else np.uint16

    def rows(self, tensor: Tensor) -> np.ndarray:
        return tensor.float().contiguous().numpy()

    def tensor(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows)

    def _through_torch(self, operation: Operation, x: np.ndarray) -> np.ndarray:
        return self.rows(operation(self._torch.rows(self.tensor(x))))

    def linear(self, weight: Tensor, bias: Tensor | None) -> Linear:
        if self._int8:
            shift = None if bias is None else self.rows(bias)
            return Int8Linear(self.rows(weight), shift, self._arena)
        product = partial(self._through_torch, self._torch.linear(weight, bias))
        return lambda x, plus=None: product(x) if plus is None else product(x) + plus

    def norm(self, weight: Tensor, bias: Tensor | None, epsilon: float) -> Operation:
        shift = torch.zeros_like(weight) if bias is None else bias
        return partial(rowwise.norm, self.rows(weight), self.rows(shift), bias is not None, epsilon)

    def activation(self, name: str, gated: bool) -> Operation:
        if name in rowwise.ACTIVATIONS:
            return partial(rowwise.activate, rowwise.ACTIVATIONS[name], gated)
        return partial(self._through_torch, self._torch.activation(name, gated))

    def head(self, weight: Tensor, bias: Tensor | None) -> Head:
        if self._int8:
            shift = torch.zeros(len(weight)) if bias is None else bias
            return Int8Head(self.rows(weight), self.rows(shift), self._arena)
        return self._torch.head(weight, bias)

    def within(self, heads: Heads, lengths: Sequence[int], causal: bool) -> Attention:
        return attention.within(heads, np.array(lengths), causal, self._stored)

    def source(
        self,
        heads: Heads,
        lengths: Sequence[int],
        encoded: Iterable[np.ndarray],
        layers: Sequence[Linear],
    ) -> attention.Source:
        return attention.Source(heads, np.array(lengths), encoded, layers, self._stored)

    def history(
        self, heads: Heads, layers: int, sentences: int, beams: int, positions: int
    ) -> History:
        return History(heads, layers, sentences, beams * positions, self._stored)
