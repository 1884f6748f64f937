"""How a source differs from its neighbours' sources. Only those retrieved are compared."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.cpu.jit import kernel
from knnmt_exp.memory.entries import BUCKETS
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.shard import Shard

LONGEST = 256  # tokens of a stored source that are compared


class Overlap(NamedTuple):
    """Each is [queries, k]. In a share, tokens count by their inverse document frequency."""

    of_ours: Tensor  # the share of this source that the neighbour's has
    of_theirs: Tensor  # and the reverse
    length: Tensor  # of the neighbour's source
    more_marked: Tensor  # how many more marked tokens it has than this one
    token_in_ours: Tensor  # whether this source has the neighbour's token
    best_in_ours: Tensor  # or the model's best
    token_in_theirs: Tensor
    best_in_theirs: Tensor


def overlap(neighbours: Neighbours, source: Tensor, best: Tensor, marked: Tensor) -> Overlap:
    """With each query's `source`, padded with -1, its `best` token, and a mask of `BUCKETS`."""
    idf, tokens = neighbours.store.idf, neighbours.tokens
    given = (source, idf, marked, torch.stack([tokens, best.expand_as(tokens)], 2))

    def read(shard: Shard, rows: Tensor) -> Tensor:
        if not rows.is_cpu:
            return torch_overlap(shard.sources(rows, LONGEST).long(), *given)
        stored = shard.entries.sentences.sources
        arrays = (each.contiguous().numpy() for each in (shard.column("pair", rows), *given))
        return torch.from_numpy(_cpu_overlap(stored.ids, stored.offsets, *arrays))

    return Overlap(*neighbours.store.gather(neighbours.ids, read).unbind(2))


def torch_overlap(
    theirs: Tensor, ours: Tensor, idf: Tensor, marked: Tensor, asked: Tensor
) -> Tensor:
    """From [queries, k, n] and [queries, m] sources to the fields of Overlap, side by side."""

    def has(sources: Tensor, tokens: Tensor) -> Tensor:
        ordered = (sources % BUCKETS).masked_fill(sources < 0, -1).sort().values
        wanted = (tokens % BUCKETS).contiguous()
        places = torch.searchsorted(ordered, wanted).clamp_max(ordered.shape[2] - 1)
        return ordered.gather(2, places) == wanted

    def each(table: Tensor, sources: Tensor) -> Tensor:
        return table[sources % BUCKETS] * (sources >= 0)

    def share(these: Tensor, those: Tensor) -> Tensor:
        weights = each(idf, these)
        return (weights * has(those, these)).sum(2) / weights.sum(2).clamp_min(1e-6)

    ours = ours[:, None].expand(-1, theirs.shape[1], -1).contiguous()
    more = each(marked, theirs).sum(2) - each(marked, ours).sum(2)
    sums = torch.stack([share(ours, theirs), share(theirs, ours), (theirs >= 0).sum(2), more], 2)
    return torch.cat([sums, has(ours, asked), has(theirs, asked)], 2)


@kernel
def _cpu_overlap(
    stored: np.ndarray,
    offsets: np.ndarray,
    pairs: np.ndarray,
    sources: np.ndarray,
    idf: np.ndarray,
    marked: np.ndarray,
    asked: np.ndarray,
) -> np.ndarray:
    found = np.zeros((pairs.shape[0], pairs.shape[1], 8), np.float32)
    in_ours, in_theirs = np.zeros(BUCKETS, np.bool_), np.zeros(BUCKETS, np.bool_)
    bucket = BUCKETS - 1  # as a mask
    for row in range(len(pairs)):
        length = our_marked = 0
        our_total = 0.0
        while length < sources.shape[1] and sources[row, length] >= 0:
            token = sources[row, length] & bucket
            in_ours[token] = True
            our_total += idf[token]
            our_marked += marked[token]
            length += 1
        for j in range(pairs.shape[1]):
            first = offsets[pairs[row, j]]
            last = min(offsets[pairs[row, j] + 1], first + LONGEST)
            our_shared = their_shared = their_total = 0.0
            their_marked = 0
            for i in range(first, last):
                token = stored[i] & bucket
                in_theirs[token] = True
                their_total += idf[token]
                their_shared += idf[token] * in_ours[token]
                their_marked += marked[token]
            for i in range(length):
                token = sources[row, i] & bucket
                our_shared += idf[token] * in_theirs[token]
            found[row, j, 0] = our_shared / max(our_total, 1e-6)
            found[row, j, 1] = their_shared / max(their_total, 1e-6)
            found[row, j, 2] = last - first
            found[row, j, 3] = their_marked - our_marked
            for i in range(2):
                found[row, j, 4 + i] = in_ours[asked[row, j, i] & bucket]
                found[row, j, 6 + i] = in_theirs[asked[row, j, i] & bucket]
            for i in range(first, last):
                in_theirs[stored[i] & bucket] = False
        for i in range(length):
            in_ours[sources[row, i] & bucket] = False
    return found
