"""The loops of a search. Closeness is query . key - |key|² / 2, so the nearest key has most."""

from typing import Any

import numpy as np

from knnmt_exp.compute.cpu.jit import allocating, inlined, kernel
from knnmt_exp.compute.cpu.products import BLOCK as ROWS_AT_ONCE
from knnmt_exp.compute.cpu.products import STRIDE, TILE, quantised, run_length, tile
from knnmt_exp.compute.cpu.selection import insert, nothing_yet
from knnmt_exp.compute.cpu.vectors import (
    CACHE_LINE,
    LANES,
    WIDE,
    absolute,
    add_products,
    add_sums,
    as_floats,
    empty,
    filled,
    floats,
    half_bytes,
    lanes_above,
    largest,
    load,
    lowest_bit,
    maximum,
    prefetch,
    rounded,
    spread,
    store,
    store_bytes,
    total,
)
from knnmt_exp.memory.lists.layout import BLOCK, MIDDLE, OFFSET, ROW, STEP

KEYS = min(WIDE, BLOCK)  # scanned side by side


@kernel
def nearest_centres(x: Any, panels: Any, terms: Any, n: int) -> Any:
    """[rows, n], nearest first, from the packed centres."""
    codes, scales = quantised(x)
    best, centres = nothing_yet(len(x), n)
    spare = empty((WIDE,), np.float32)
    for first in range(0, len(x), ROWS_AT_ONCE):
        for panel in range(len(panels)):
            for row in range(first, min(first + ROWS_AT_ONCE, len(x)), TILE):
                closeness = tile(codes, scales, row, panels, terms, panel)
                for i in range(min(TILE, len(x) - row)):
                    _admit(closeness[i], panel * WIDE, row + i, best, centres, spare)
    return centres


@inlined
def _admit(scores: Any, first_id: int, row: int, best: Any, ids: Any, spare: Any) -> None:
    last = best.shape[1] - 1
    entering = lanes_above(scores, best[row, last])
    if entering:
        store(spare, (0,), scores)
    while entering:
        lane, entering = lowest_bit(entering), entering & (entering - 1)
        if spare[lane] > best[row, last]:
            insert(best, ids, row, last, spare[lane], first_id + lane)


@kernel
def scan(
    queries: Any, probed: Any, centres: Any, starts: Any, blocks: Any, n: int, reach: float
) -> Any:
    """Each query's n nearest rows by their codes, with the squared distances that those give.

    After its first list, a query skips those whose centres are much farther: by more than
    `reach` times the squared distance of the last candidate so far.
    """
    codes, facts = _signed_bytes(queries)
    to_centres = empty(probed.shape, np.float32)
    wanted = empty(probed.shape, np.int32)
    for row in range(len(queries)):
        for i in range(probed.shape[1]):
            to_centres[row, i] = _dot(queries, row, centres, max(0, probed[row, i]))
            wanted[row, i] = i == 0 and probed[row, i] >= 0
    best, slots = nothing_yet(len(queries), n)
    for first_pass in (True, False):
        _scan_lists(codes, facts, to_centres, probed, wanted, starts, blocks, best, slots)
        for row in range(len(queries) * first_pass):
            allowed, nearest = reach * (facts[row, 2] - 2 * best[row, n - 1]), np.float32(0)
            for i in range(probed.shape[1]):
                centre = max(0, probed[row, i])
                away = _dot(centres, centre, centres, centre) - 2 * to_centres[row, i]
                nearest = away if i == 0 else nearest
                wanted[row, i] = i > 0 and probed[row, i] >= 0 and away - nearest <= allowed
    for row in range(len(queries)):
        for i in range(n):
            best[row, i] = max(np.float32(0), facts[row, 2] - 2 * best[row, i])
            if slots[row, i] >= 0:
                block, lane = divmod(slots[row, i], BLOCK)
                slots[row, i] = blocks[block, blocks.shape[1] - 3 + ROW, lane]
    return best, slots


@inlined
def _dot(a: Any, i: int, b: Any, j: int) -> float:
    sums = filled(0.0, STRIDE)
    for place in range(0, a.shape[1], STRIDE):
        sums += load(a, (i, place), STRIDE) * load(b, (j, place), STRIDE)
    return total(sums)


@allocating
def _signed_bytes(queries: Any) -> Any:
    """The queries as bytes; and for each a byte's unit, its bytes' sum, and its squared norm."""
    codes = empty((len(queries), queries.shape[1] // 4), np.int32)
    facts = empty((len(queries), 3), np.float32)
    for row in range(len(queries)):
        peak, sums = filled(1e-30, LANES), filled(0.0, LANES)
        for i in range(0, queries.shape[1], LANES):
            x = load(queries, (row, i), LANES)
            peak = maximum(peak, absolute(x))
        unit = largest(peak) / np.float32(127)
        for i in range(0, queries.shape[1], LANES):
            whole = rounded(load(queries, (row, i), LANES) * (1 / unit))
            store_bytes(codes, (row, i // 4), whole)
            sums += whole
        facts[row, 0], facts[row, 1], facts[row, 2] = (
            unit,
            total(sums),
            _dot(queries, row, queries, row),
        )
    return codes, facts


@allocating
def _scan_lists(
    codes: Any,
    facts: Any,
    to_centres: Any,
    probed: Any,
    wanted: Any,
    starts: Any,
    blocks: Any,
    best: Any,
    slots: Any,
) -> None:
    """List by list, so that the queries that want one share the reading of it."""
    probes, lists = probed.shape[1], len(starts) - 1
    # A chain for each list of its visits, which are numbered row * probes + probe.
    latest, earlier = empty((lists,), np.int64), empty((probed.size,), np.int64)
    for number in range(lists):
        latest[number] = -1
    for row in range(len(probed)):
        for i in range(probes):
            if wanted[row, i]:
                visit, number = row * probes + i, probed[row, i]
                earlier[visit], latest[number] = latest[number], visit
    rows, bases, spare = (
        empty((TILE,), np.int64),
        empty((TILE,), np.float32),
        empty((KEYS,), np.float32),
    )
    for number in range(lists):
        visit = latest[number]
        while visit >= 0:
            count = 0
            while count < TILE and visit >= 0:
                row, i = divmod(visit, probes)
                rows[count], bases[count] = row, to_centres[row, i]
                count, visit = count + 1, earlier[visit]
            for i in range(count, TILE):
                rows[i] = rows[0]
            for key in range(starts[number] * BLOCK, starts[number + 1] * BLOCK, KEYS):
                block, lane, last = key // BLOCK, key % BLOCK, blocks.shape[1] - 3
                sums = _code_products(codes, rows, blocks, block, lane)
                step = as_floats(load(blocks, (block, last + STEP, lane), KEYS))
                offset = as_floats(load(blocks, (block, last + OFFSET, lane), KEYS))
                for i in range(count):
                    row = rows[i]
                    product = (floats(sums[i]) - MIDDLE * facts[row, 1]) * facts[row, 0]
                    _admit(product * step + offset + bases[i], key, row, best, slots, spare)


@inlined
def _code_products(codes: Any, rows: Any, blocks: Any, block: int, lane: int) -> Any:
    """Codes are so small that a run's sum always fits."""
    all_a = all_b = all_c = all_d = filled(0, KEYS)
    half = blocks.shape[1] - 3
    run = run_length(2 * half) // 2
    for number in range(half // run):
        a = b = c = d = filled(0, KEYS)
        for step in range(run):
            i = number * run + step
            for line in range(0, KEYS, CACHE_LINE // 4):
                prefetch(blocks, (block + 1, i, lane + line))
            both = load(blocks, (block, i, lane), KEYS)
            for keys, at in ((half_bytes(both, 0), i), (half_bytes(both, 1), half + i)):
                a = add_products(a, keys, spread(codes, (rows[0], at), KEYS))
                b = add_products(b, keys, spread(codes, (rows[1], at), KEYS))
                c = add_products(c, keys, spread(codes, (rows[2], at), KEYS))
                d = add_products(d, keys, spread(codes, (rows[3], at), KEYS))
        all_a, all_b = add_sums(all_a, a), add_sums(all_b, b)
        all_c, all_d = add_sums(all_c, c), add_sums(all_d, d)
    return all_a, all_b, all_c, all_d


@kernel
def measure(queries: Any, candidates: Any, keys: Any, k: int) -> Any:
    """The k truly nearest of each query's candidates, and their squared distances.

    `keys` are in fp16, of a width in whole vectors. A candidate that is no row is passed over.
    """
    best, rows = nothing_yet(len(queries), k)
    for row in range(len(queries)):
        for i in range(candidates.shape[1]):
            key, sums = candidates[row, i], filled(0.0, LANES)
            if 0 <= key < len(keys):
                later = divmod(
                    min(row * candidates.shape[1] + i + 4, candidates.size - 1), candidates.shape[1]
                )
                upcoming = candidates[later]
                for place in range(0, keys.shape[1], LANES):
                    prefetch(keys, (upcoming, place))
                    difference = load(keys, (key, place), LANES) - load(
                        queries, (row, place), LANES
                    )
                    sums += difference * difference
                if -total(sums) > best[row, k - 1]:
                    insert(best, rows, row, k - 1, -total(sums), key)
        for i in range(k):
            best[row, i] = -best[row, i]
    return best, rows
