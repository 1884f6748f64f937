"""Attention, for groups of four queries that share each read of the keys and values."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.cpu.jit import inlined, kernel, padded
from knnmt_exp.compute.cpu.vectors import (
    CACHE_LINE,
    LANES,
    WIDE,
    empty,
    exp,
    filled,
    load,
    maximum,
    minimum,
    pair_sums,
    prefetch,
    rotated,
    spread,
    store,
)
from knnmt_exp.nmt.kernels.base import Attention, Heads, Linear

GROUP = 4  # a vector holds the scores of four slots for four queries
FP16_MAX = 65504.0
IN_A_LINE = CACHE_LINE // 2  # numbers in fp16


class Plan(NamedTuple):
    """Who attends to what. It serves every layer."""

    # [groups, 5]: the first row, the number of rows, where its slots start, their number, and
    # where their biases start
    groups: np.ndarray
    slots: np.ndarray  # places in the cache
    bias: np.ndarray  # [heads or 1, n, GROUP]; -inf hides a slot. It is read up to 3 too far.


def new_caches(heads: Heads, layers: int, slots: int, dtype: Any) -> np.ndarray:
    """[layers, slots, key or value, heads, head width], each head filled up to whole vectors."""
    shape = layers, slots, 2, heads.count, heads.width + -heads.width % WIDE
    raw = np.empty(math.prod(shape) + CACHE_LINE, dtype)  # numpy asks for huge pages
    start = -raw.ctypes.data % CACHE_LINE // raw.itemsize
    return raw[start : start + math.prod(shape)].reshape(shape)


def _fitted(heads: Heads, projected: np.ndarray) -> np.ndarray:
    if heads.width % WIDE == 0:
        return projected
    return padded(projected.reshape(-1, heads.width), WIDE).reshape(len(projected), -1)


def remember(heads: Heads, projected: np.ndarray, cache: np.ndarray, slots: np.ndarray) -> None:
    """Put each row's last two projections, its key and its value, in its slot."""
    _remember(_fitted(heads, projected), cache, slots)


def attend(heads: Heads, projected: np.ndarray, cache: np.ndarray, plan: Plan) -> np.ndarray:
    """Each row's first projection is its query."""
    out = _attend(_fitted(heads, projected), cache, *plan)
    if heads.width % WIDE == 0:
        return out
    return out.reshape(-1, cache.shape[3])[:, : heads.width].copy().reshape(len(out), -1)


@kernel
def _remember(projected: Any, cache: Any, slots: Any) -> None:
    size = 2 * cache.shape[2] * cache.shape[3]
    for row in range(len(projected)):
        for i in range(0, size, LANES):
            x = load(projected, (row, projected.shape[1] - size + i), LANES)
            store(cache, (slots[row], 0, 0, i), minimum(maximum(x, -FP16_MAX), FP16_MAX))


@kernel
def _attend(queries: Any, cache: Any, groups: Any, slots: Any, bias: Any) -> Any:
    """The cache is far larger than the processor's. So a group's values are fetched while its
    keys are scored, and the next group's keys while its values are mixed."""
    heads, most = cache.shape[2], 0
    for group in range(len(groups)):
        most = max(most, groups[group, 3])
    scores = empty((heads, most + GROUP + -most % GROUP, GROUP), np.float32)
    out = empty((len(queries), heads * cache.shape[3]), np.float32)
    for group in range(len(groups)):
        row, last = groups[group, 0], groups[group, 0] + groups[group, 1] - 1
        rows = row, min(row + 1, last), min(row + 2, last), last  # a short group repeats its last
        start, count, first_bias = groups[group, 2], groups[group, 3], groups[group, 4]
        upcoming = min(groups[min(group + 1, len(groups) - 1), 2], len(slots) - count)
        _score(queries, rows, cache, slots, start, start + count - 1, scores)
        for head in range(heads):
            store(scores, (head, count, 0), filled(-np.inf, LANES))
            _softmax(scores, head, count, bias, min(head, len(bias) - 1), first_bias)
            _mix(scores, head, cache, slots, start, count, upcoming, out, rows)
    return out


@inlined
def _score(
    queries: Any, rows: Any, cache: Any, slots: Any, start: int, end: int, scores: Any
) -> None:
    """scores[head, slot, query]"""
    for i in range(start, end + 1, GROUP):
        a, b, c, d = (
            slots[i],
            slots[min(i + 1, end)],
            slots[min(i + 2, end)],
            slots[min(i + 3, end)],
        )
        for head in range(cache.shape[2]):
            left = pair_sums(
                _dots(queries, rows, cache, a, head), _dots(queries, rows, cache, b, head)
            )
            right = pair_sums(
                _dots(queries, rows, cache, c, head), _dots(queries, rows, cache, d, head)
            )
            store(scores, (head, i - start, 0), pair_sums(left, right))


@inlined
def _dots(queries: Any, rows: Any, cache: Any, slot: int, head: int) -> Any:
    """Four queries' products with one key, each still in four parts."""
    a = b = c = d = filled(0.0, LANES)
    for chunk in range(0, cache.shape[3], WIDE):
        for part in range(0, WIDE, LANES):
            if part % IN_A_LINE == 0:
                prefetch(cache, (slot, 1, head, chunk + part))
            key = load(cache, (slot, 0, head, chunk + part), LANES)
            i = head * cache.shape[3] + chunk + part
            a += key * load(queries, (rows[0], i), LANES)
            b += key * load(queries, (rows[1], i), LANES)
            c += key * load(queries, (rows[2], i), LANES)
            d += key * load(queries, (rows[3], i), LANES)
    return pair_sums(pair_sums(a, b), pair_sums(c, d))


@inlined
def _softmax(scores: Any, head: int, count: int, bias: Any, bias_head: int, first: int) -> None:
    top, sums = filled(-np.inf, LANES), filled(0.0, LANES)
    for i in range(0, count, GROUP):
        x = load(scores, (head, i, 0), LANES) + load(bias, (bias_head, first + i, 0), LANES)
        store(scores, (head, i, 0), x)
        top = maximum(top, x)
    top = maximum(top, rotated(top, 8))
    top = maximum(top, rotated(top, 4))  # now each lane has its query's
    for i in range(0, count, GROUP):
        x = exp(load(scores, (head, i, 0), LANES) - top)
        store(scores, (head, i, 0), x)
        sums += x
    sums += rotated(sums, 8)
    share = filled(1.0, LANES) / (sums + rotated(sums, 4))
    for i in range(0, count, GROUP):
        store(scores, (head, i, 0), load(scores, (head, i, 0), LANES) * share)


@inlined
def _mix(
    weights: Any,
    head: int,
    cache: Any,
    slots: Any,
    start: int,
    count: int,
    upcoming: int,
    out: Any,
    rows: Any,
) -> None:
    for chunk in range(0, cache.shape[3], WIDE):
        a = b = c = d = filled(0.0, WIDE)
        for i in range(count):
            for part in range(0, WIDE, IN_A_LINE):
                prefetch(cache, (slots[np.uintp(upcoming + i)], 0, head, chunk + part))
            value = load(cache, (slots[np.uintp(start + i)], 1, head, chunk), WIDE)
            a += value * spread(weights, (head, i, 0), WIDE)
            b += value * spread(weights, (head, i, 1), WIDE)
            c += value * spread(weights, (head, i, 2), WIDE)
            d += value * spread(weights, (head, i, 3), WIDE)
        i = head * cache.shape[3] + chunk
        # In this order, so that a short group's last row ends up with its own result.
        store(out, (rows[3], i), d)
        store(out, (rows[2], i), c)
        store(out, (rows[1], i), b)
        store(out, (rows[0], i), a)


def in_groups(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each sentence's number of rows: a plan's groups with their first two columns filled,
    each group's sentence, and its first row's place in that sentence."""
    counts = -(-rows // GROUP)
    sentence = np.repeat(np.arange(len(rows)), counts)
    place = GROUP * (np.arange(len(sentence)) - _starts(counts)[sentence])
    groups = np.zeros((len(sentence), 5), np.int64)
    groups[:, 0], groups[:, 1] = _starts(rows)[sentence] + place, rows[sentence] - place
    groups[:, 1] = groups[:, 1].clip(max=GROUP)
    return groups, sentence, place


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def within(heads: Heads, lengths: np.ndarray, causal: bool, dtype: Any) -> Attention:
    groups, sentence, place = in_groups(lengths)
    longest, slots = int(lengths.max()), np.arange(lengths.sum())
    groups[:, 2] = _starts(lengths)[sentence]
    groups[:, 3] = place + groups[:, 1] if causal else lengths[sentence]
    # Each group reads its biases from one table, by the distance from its first query.
    groups[:, 4] = longest - place
    distances = torch.arange(-longest, longest + GROUP)[:, None] - torch.arange(GROUP)
    plan = Plan(groups, slots, heads.bias(distances, causal).contiguous().numpy())
    (cache,) = new_caches(heads, 1, len(slots), dtype)

    def attention(_layer: int, projected: np.ndarray) -> np.ndarray:
        remember(heads, projected, cache, slots)
        return attend(heads, projected, cache, plan)

    return attention


class Source:
    def __init__(
        self,
        heads: Heads,
        lengths: np.ndarray,
        encoded: Iterable[np.ndarray],
        layers: Sequence[Linear],
        dtype: Any,
    ) -> None:
        self._heads, self._slots = heads, np.arange(lengths.sum())
        self._spans = np.stack([_starts(lengths), lengths], 1)
        self._no_bias = np.zeros((1, lengths.max() + GROUP, GROUP), np.float32)
        self._caches = new_caches(heads, len(layers), len(self._slots), dtype)
        self._planned_for: int | Sequence[int] | None = None
        free = self._slots
        for rows in encoded:
            for project, cache in zip(layers, self._caches, strict=True):
                remember(heads, project(rows), cache, free)
            free = free[len(rows) :]

    def attention(self, rows: int | Sequence[int]) -> Attention:
        if rows != self._planned_for:
            groups, sentence, _ = in_groups(np.full(len(self._spans), rows))
            groups[:, 2:4] = self._spans[sentence]
            self._plan, self._planned_for = Plan(groups, self._slots, self._no_bias), rows
        heads, plan = self._heads, self._plan
        return lambda layer, queries: attend(heads, queries, self._caches[layer], plan)

    def keep(self, sentences: Tensor) -> None:
        self._spans, self._planned_for = self._spans[sentences.numpy()], None
