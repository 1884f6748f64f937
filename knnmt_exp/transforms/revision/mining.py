"""Key-query pairs to train the reviser on (Cao et al. 2023, section 3.2)."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from knnmt_exp.artifacts.files import Folder, array_writer
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import CHUNK, Entries
from knnmt_exp.memory.scanning import search_all
from knnmt_exp.memory.store import Store
from knnmt_exp.progress import progress
from knnmt_exp.schema import Auto, settings

PAIRS_A_CHUNK = 1_024


@settings
class MiningSettings:
    k: Annotated[int, Field(ge=1, le=256)] | Auto = "auto"
    r: Annotated[float, Field(gt=0, le=100)] | Auto = "auto"


class MinedPairs(Folder):
    """The chosen `rows` of a store, and for each the mean of the queries that retrieved it.

    Within its margin, a key is near enough.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.rows, self.mean_queries = self.array("rows"), self.array("mean_queries")
        self.margins = self.array("margins")

    def __len__(self) -> int:
        return len(self.rows)


class SelfJoin(Folder):
    """For each row of a store, the `ids` of the nearest other rows, -1 where there is none."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.ids, self.distances = self.array("neighbours"), self.array("distances")


def write_neighbours(
    folder: Path, indexed: Store, k: int, runtime: Runtime, same_token: bool = False
) -> None:
    """Step 1. Traversing the corpus again would give the stored keys as queries: a self-join.

    With `same_token`, only keys of other sentences that have the query's token are kept.
    """
    (store,) = (shard.entries for shard in indexed.shards)
    with (
        array_writer(folder / "neighbours.npy", (len(store), k), np.int32) as write_ids,
        array_writer(folder / "distances.npy", (len(store), k), np.float32) as write_distances,
    ):
        for rows, found in search_all(indexed, store, k + 1, runtime):
            ids = found.ids.masked_fill(~found.valid, -1).cpu()
            # By id, not by rank: among duplicates a row need not be its own first match.
            itself = ids == torch.arange(rows.start, rows.stop)[:, None]
            places = itself.argsort(dim=1, stable=True)[:, :k]
            others = ids.gather(1, places).numpy()
            if same_token:
                others[~_agree(store, np.arange(rows.start, rows.stop), others)] = -1
            write_ids(rows.start, others)
            write_distances(rows.start, found.distances.cpu().gather(1, places).numpy())


def _agree(store: Entries, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    elsewhere = store.columns["pair"][keys] != store.columns["pair"][queries, None]
    return elsewhere & (store.values[keys] == store.values[queries, None])


def hit_counts(neighbours: np.ndarray) -> np.ndarray:
    """How many queries retrieved each row."""
    counts = np.zeros(len(neighbours) + 1, np.int64)  # id -1 lands in the spare last place
    for start in range(0, len(neighbours), CHUNK):
        np.add.at(counts, neighbours[start : start + CHUNK].ravel(), 1)
    return counts[:-1]


def require_pairs(rows: np.ndarray) -> None:
    if len(rows) == 0:
        raise UserError("No key retrieved another, so there is nothing to mine. Add more pairs.")


def reliable_rows(neighbours: np.ndarray, values: np.ndarray, r: float) -> np.ndarray:
    """Step 2: the top r% of the retrieved keys by Count(k') / Freq(v), in row order."""
    counts = hit_counts(neighbours)
    retrieved = np.flatnonzero(counts)
    reliability = counts[retrieved] / np.bincount(values)[values[retrieved]]
    kept = math.ceil(len(retrieved) * r / 100)
    return np.sort(retrieved[np.argsort(-reliability, kind="stable")[:kept]])


def write_pairs(folder: Path, neighbours: np.ndarray, upstream: Entries, r: float) -> None:
    """Steps 2 and 3: choose keys, then average the upstream counterparts of their queries."""
    write_means(folder, reliable_rows(neighbours, upstream.values, r), neighbours, upstream)


def write_means(folder: Path, rows: np.ndarray, neighbours: np.ndarray, upstream: Entries) -> None:
    """A key that no query retrieved is its own target."""
    require_pairs(rows)
    np.save(folder / "rows.npy", rows)
    np.save(folder / "margins.npy", np.zeros(len(rows), np.float32))
    pairs, queries = links_to(neighbours, rows)
    shape = (len(rows), upstream.width)
    with (
        array_writer(folder / "mean_queries.npy", shape, np.float16) as write,
        progress("averaging", len(rows), "pairs") as bar,
    ):
        firsts = np.arange(0, len(rows), PAIRS_A_CHUNK, dtype=np.int32)
        bounds = [*np.searchsorted(pairs, firsts), len(pairs)]
        for first, start, end in zip(firsts.tolist(), bounds[:-1], bounds[1:], strict=True):
            owners = torch.from_numpy(pairs[start:end]).long() - first
            keys = upstream.keys_at(rows[first : first + PAIRS_A_CHUNK])
            counts = owners.bincount(minlength=len(keys))[:, None]
            sums = keys * (counts == 0)
            for at in range(0, len(owners), CHUNK):  # a hub can have very many queries
                part = slice(at, at + CHUNK)
                sums.index_add_(0, owners[part], upstream.keys_at(queries[start:end][part]))
            write(first, (sums / counts.clamp_min(1)).half().numpy())
            bar.update(len(counts))


def links_to(neighbours: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (pair number, query row) in which the query retrieved that pair's key, by pair."""
    pair_of_row = np.full(len(neighbours) + 1, -1, np.int32)
    pair_of_row[rows] = np.arange(len(rows))
    pieces = []
    for start in range(0, len(neighbours), CHUNK):
        pairs = pair_of_row[neighbours[start : start + CHUNK]]
        queries, ranks = np.nonzero(pairs >= 0)
        pieces.append(pairs[queries, ranks].astype(np.int64) << 32 | (queries + start))
    links = np.concatenate(pieces)
    del pieces
    links.sort()
    return (links >> 32).astype(np.int32), links.astype(np.int32)
