"""The kernels in plain torch: for GPUs, and as the oracle of the CPU's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from knnmt_exp.compute.kernels import frozen_linear
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.nmt.kernels.base import Attention, Head, Heads, Linear, Operation
from knnmt_exp.nmt.session import DensePrediction, KeyLayer

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "swish": functional.silu,
}


def attention_without_cudnn() -> AbstractContextManager[Any]:
    """Recent GPUs prefer cuDNN, which takes many milliseconds to plan for each new length."""
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


class TorchKernels:
    tokens_at_once = 16_384

    def __init__(self, runtime: Runtime) -> None:
        self.device, self._dtype = runtime.device, runtime.dtype

    def rows(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self._dtype)

    def tensor(self, rows: Tensor) -> Tensor:
        return rows

    def linear(self, weight: Tensor, bias: Tensor | None) -> Linear:
        product = frozen_linear(self.rows(weight), None if bias is None else self.rows(bias))
        return lambda x, plus=None: product(x) if plus is None else product(x) + plus

    def norm(self, weight: Tensor, bias: Tensor | None, epsilon: float) -> Operation:
        shared: dict[str, Any] = {
            "normalized_shape": weight.shape,
            "weight": self.rows(weight),
            "eps": epsilon,
        }
        if bias is None:
            return partial(functional.rms_norm, **shared)
        return partial(functional.layer_norm, bias=self.rows(bias), **shared)

    def activation(self, name: str, gated: bool) -> Operation:
        if name in _ACTIVATIONS:
            activate = _ACTIVATIONS[name]
        else:
            from transformers.activations import get_activation

            activate = get_activation(name)

        def gate(x: Tensor) -> Tensor:
            gates, values = x.chunk(2, 1)
            return activate(gates) * values

        return gate if gated else activate

    def head(self, weight: Tensor, bias: Tensor | None) -> Head:
        linear = self.linear(weight, bias)

        def predict(states: Mapping[KeyLayer, Tensor]) -> DensePrediction:
            scores = linear(self.rows(states["decoder_output"])).float()
            return DensePrediction(torch.log_softmax(scores, 1, out=scores), states)

        return predict

    def within(self, heads: Heads, lengths: Sequence[int], causal: bool) -> Attention:
        sentences = _Padding(lengths, self.device)
        places = torch.arange(max(lengths), device=self.device)
        mask = self.rows(heads.bias(places - places[:, None], causal) + sentences.mask)

        def attend(_layer: int, projected: Tensor) -> Tensor:
            queries, keys, values = _split(sentences.add(projected), heads)
            return sentences.remove(_attend(queries, keys, values, mask))

        return attend

    def source(
        self,
        heads: Heads,
        lengths: Sequence[int],
        encoded: Iterable[Tensor],
        layers: Sequence[Linear],
    ) -> "_Source":
        sentences, rows = _Padding(lengths, self.device), torch.cat([*encoded])
        stored = [_split(sentences.add(project(rows)), heads) for project in layers]
        return _Source(heads, torch.stack(stored), self.rows(sentences.mask))

    def history(
        self, heads: Heads, layers: int, sentences: int, beams: int, positions: int
    ) -> "_History":
        shape = layers, 2, sentences, heads.count, beams * positions, heads.width
        return _History(heads, torch.empty(shape, dtype=self._dtype, device=self.device))


class _Padding:
    """Between flat rows and [sentences, longest, n]."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        self.mask = real.float().log()[:, None, None].to(device)
        self._sources = (real.flatten().cumsum(0) - 1).view_as(real).to(device)
        self._places = real.flatten().nonzero()[:, 0].to(device)

    def add(self, rows: Tensor) -> Tensor:
        return rows[self._sources]

    def remove(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)[self._places]


def _split(padded: Tensor, heads: Heads) -> Tensor:
    """From projections side by side to [projections, sentences, heads, places, head width]."""
    return padded.unflatten(2, (-1, heads.count, heads.width)).permute(2, 0, 3, 1, 4)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    with attention_without_cudnn():
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
    return mixed.transpose(1, 2).flatten(2)


def _keep(stored: Tensor, sentences: Tensor, slots: int | None = None) -> Tensor:
    """Copies only the sentences that change place."""
    for place, sentence in enumerate(sentences.tolist()):
        if place != sentence:
            stored[:, :, place, :, :slots] = stored[:, :, sentence, :, :slots]
    return stored[:, :, : len(sentences)]


class _Source:
    def __init__(self, heads: Heads, stored: Tensor, mask: Tensor) -> None:
        # stored: [layers, key or value, sentences, heads, slots, head width]
        self._heads, self._stored, self._mask = heads, stored, mask

    def attention(self, rows: int | Sequence[int]) -> Attention:
        def attend(layer: int, queries: Tensor) -> Tensor:
            keys, values = self._stored[layer]
            return _attend(_split(queries, self._heads)[0], keys, values, self._mask)

        if isinstance(rows, int):
            return lambda layer, x: attend(layer, x.unflatten(0, (-1, rows))).flatten(0, 1)
        sentences = _Padding(rows, self._mask.device)
        return lambda layer, x: sentences.remove(attend(layer, sentences.add(x)))

    def keep(self, sentences: Tensor) -> None:
        self._stored, self._mask = _keep(self._stored, sentences), self._mask[sentences]


class _History:
    """A sentence's beams share one list of slots, and each step adds a slot for every beam.

    A beam attends to the slots of its ancestors through its row of a mask, so reordering the
    beams copies no keys.
    """

    def __init__(self, heads: Heads, stored: Tensor) -> None:
        self._heads, self._stored, self._position = heads, stored, -1
        self._ancestry = stored.new_empty(stored.shape[2], 1, 0)  # [sentences, beams, slots]
        self._positions = stored.new_empty(0, dtype=torch.long)  # of each slot

    def advance(self) -> Attention:
        sentences, beams, _ = self._ancestry.shape
        self._position += 1
        itself = torch.eye(beams, dtype=self._stored.dtype, device=self._stored.device).log()
        self._ancestry = torch.cat([self._ancestry, itself.expand(sentences, -1, -1)], 2)
        self._positions = functional.pad(self._positions, (0, beams), value=self._position)
        bias = self._heads.bias(self._positions - self._position).to(self._stored.dtype)
        mask = self._ancestry[:, None] + bias[:, None]

        def attend(layer: int, projected: Tensor) -> Tensor:
            new = _split(projected.unflatten(0, (sentences, beams)), self._heads)
            stored = self._stored[layer, ..., : len(self._positions), :]
            stored[..., -beams:, :] = new[1:]
            return _attend(new[0], stored[0], stored[1], mask).flatten(0, 1)

        return attend

    def reorder(self, parents: Tensor) -> None:
        self._ancestry = self._ancestry.take_along_dim(parents[:, :, None], 1)

    def keep(self, sentences: Tensor) -> None:
        self._stored = _keep(self._stored, sentences, len(self._positions))
        self._ancestry = self._ancestry[sentences]
