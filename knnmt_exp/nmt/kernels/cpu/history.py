"""The keys and values of a batch's hypotheses. Reordering the beams copies none of them."""

from typing import Any

import numpy as np
from torch import Tensor

from knnmt_exp.compute.cpu.jit import kernel
from knnmt_exp.compute.cpu.vectors import LANES, empty, filled, store
from knnmt_exp.nmt.kernels.base import Attention, Heads
from knnmt_exp.nmt.kernels.cpu.attention import GROUP, Plan, attend, new_caches, remember

# What is known of each slot: its place in the cache, its token's position, and a bit for each
# beam that descends from that token.
PLACE, POSITION, BEAMS = range(3)


class History:
    """A sentence's beams share a list of slots. Those in use come first, and one that no beam
    descends from is used again. Beams share most ancestors, so the list is hardly longer than one.
    """

    def __init__(self, heads: Heads, layers: int, sentences: int, slots: int, dtype: Any) -> None:
        self._heads, self._by_distance = heads, heads.by_distance.contiguous().numpy()
        self._caches = new_caches(heads, layers, sentences * slots, dtype)
        self._slots = np.zeros((sentences, slots, 3), np.int64)
        # Interleaved, so that the end of the cache is never touched, and takes no memory.
        self._slots[:, :, PLACE] = np.arange(sentences * slots).reshape(slots, sentences).T
        self._used = np.zeros(sentences, np.int64)
        self._beams, self._position = 1, -1

    def advance(self) -> Attention:
        self._position += 1
        new, *parts = _plan(self._slots, self._used, self._beams, self._position, self._by_distance)
        heads, plan = self._heads, Plan(*parts)

        def attention(layer: int, projected: np.ndarray) -> np.ndarray:
            cache = self._caches[layer]
            remember(heads, projected, cache, new)
            return attend(heads, projected, cache, plan)

        return attention

    def reorder(self, parents: Tensor) -> None:
        self._beams = parents.shape[1]
        _follow(self._slots, self._used, parents.contiguous().numpy())

    def keep(self, sentences: Tensor) -> None:
        self._slots, self._used = self._slots[sentences.numpy()], self._used[sentences.numpy()]


@kernel
def _plan(slots: Any, used: Any, beams: int, position: int, by_distance: Any) -> Any:
    """Give each beam a free slot. Returns their places, and the parts of a plan."""
    groups_each, in_use, reach = -(-beams // GROUP), 0, by_distance.shape[1] // 2
    for sentence in range(len(used)):
        used[sentence] += beams
        in_use += used[sentence]
        if used[sentence] > slots.shape[1]:
            raise IndexError("The session has more steps or beams than it was started for.")
    new, groups = (
        empty((len(used) * beams,), np.int64),
        empty((groups_each * len(used), 5), np.int64),
    )
    listed = empty((groups_each * in_use,), np.int64)
    bias = empty((len(by_distance), len(listed) + GROUP, GROUP), np.float32)
    for head in range(len(bias)):
        store(bias, (head, len(listed), 0), filled(0.0, LANES))
    group = start = 0
    for sentence in range(len(used)):
        count = used[sentence]
        for beam in range(beams):
            slot = count - beams + beam
            slots[sentence, slot, POSITION], slots[sentence, slot, BEAMS] = position, 1 << beam
            new[sentence * beams + beam] = slots[sentence, slot, PLACE]
        for first in range(0, beams, GROUP):
            columns = sentence * beams + first, min(GROUP, beams - first), start, count, start
            for i, column in enumerate(columns):
                groups[group, i] = column
            for slot in range(count):
                listed[start + slot] = slots[sentence, slot, PLACE]
                distance = reach - min(position - slots[sentence, slot, POSITION], reach)
                seen_by = slots[sentence, slot, BEAMS] >> first
                for head in range(len(bias)):
                    value = by_distance[head, distance]
                    for i in range(GROUP):
                        bias[head, start + slot, i] = value if seen_by >> i & 1 else -np.inf
            group, start = group + 1, start + count
    return new, groups, listed, bias


@kernel
def _follow(slots: Any, used: Any, parents: Any) -> None:
    """Let each beam descend from what its parent did, and free the slots that none does."""
    for sentence in range(len(used)):
        kept = 0
        for slot in range(used[sentence]):
            before, after = slots[sentence, slot, BEAMS], 0
            for beam in range(parents.shape[1]):
                after |= (before >> parents[sentence, beam] & 1) << beam
            if after:
                slots[sentence, slot, BEAMS] = after
                for i in range(3):
                    freed = slots[sentence, kept, i]
                    slots[sentence, kept, i], slots[sentence, slot, i] = (
                        slots[sentence, slot, i],
                        freed,
                    )
                kept += 1
        used[sentence] = kept
