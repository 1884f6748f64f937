"""Faster forms of the two operations that dominate decoding and search on a CPU."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

Linear = Callable[[Tensor], Tensor]
BLOCK = 128
TYPICAL_ROWS = 128


def frozen_linear(weight: Tensor, bias: Tensor | None = None) -> Linear:
    """`functional.linear` for a weight that never changes, laid out once for oneDNN."""
    if not _packable(weight):
        return partial(functional.linear, weight=weight, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")


def _packable(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")):
        return False
    return torch.backends.mkldnn.is_available() and (
        weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)` for [rows, n] scores, reading most of them only in one vectorised max."""
    rows, n = scores.shape
    blocks = n // BLOCK
    if not scores.is_cpu or blocks < 4 * k:
        values, indices = scores.topk(min(k, n))
        return values, indices
    # The k best scores lie in the k blocks with the best maxima, or in the leftover tail.
    body = scores[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK))
    best_blocks = body.amax(2).topk(k, sorted=False).indices
    columns = (best_blocks[:, :, None] * BLOCK + torch.arange(BLOCK)).flatten(1)
    columns = torch.cat([columns, torch.arange(blocks * BLOCK, n).expand(rows, -1)], 1)
    values, places = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, places)
