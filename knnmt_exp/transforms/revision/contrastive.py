"""Our pairs: a key learns from every query that retrieves it, rightly or wrongly."""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.artifacts.files import Folder, array_writer
from knnmt_exp.memory.entries import CHUNK, Entries, spans
from knnmt_exp.memory.neighbours import masked_softmax
from knnmt_exp.transforms.revision.mining import SelfJoin, links_to, reliable_rows, write_means

# Held out of training, to choose how far the keys move. Fewer than the fewest tell nothing.
FEWEST_HELD_OUT, MOST_HELD_OUT, HELD_OUT_SHARE = 30, 500, 0.15
LONGEST = 128  # tokens of a held-out target
TEMPERATURE = 0.3  # of the store's scale
LAMBDA = 0.9  # so that a token which the model knows asks less of its neighbours
MOST_LINKS = 128  # of one key, since a hub can have very many


class Links(NamedTuple):
    """A batch of keys with the queries that retrieved them. Each tensor has a row for each link."""

    owners: Tensor  # the key's place in the batch
    queries: Tensor
    right: Tensor  # whether the key has the query's token
    odds: Tensor  # the log of its weight over that of the query's other neighbours
    of_others: Tensor  # the probability of the query's token by those
    of_model: Tensor  # and by the model


class MinedLinks(Folder):
    """Beside the mined pairs. `limits` says how far each row of the store may move."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.held_out, self.limits = self.array("held_out"), self.array("limits")
        self._rows, self._offsets = self.array("rows"), self.array("link_offsets")
        self._queries, self._rivalry = self.array("link_queries"), self.array("link_rivalry")

    def taught(self) -> np.ndarray:
        """Which rows are queries."""
        mask = np.zeros(len(self.limits), bool)
        mask[self._queries] = True
        return mask

    def of(self, pairs: np.ndarray, store: Entries) -> Links:
        starts = self._offsets[pairs]
        counts = (self._offsets[pairs + 1] - starts).clip(max=MOST_LINKS)
        links, owners = spans(starts, starts + counts), np.repeat(np.arange(len(pairs)), counts)
        queries = self._queries[links]
        odds, of_others = torch.from_numpy(self._rivalry[links]).unbind(1)
        return Links(
            torch.from_numpy(owners),
            store.keys_at(queries),
            torch.from_numpy(store.values[queries] == store.values[self._rows[pairs]][owners]),
            odds,
            of_others,
            torch.from_numpy(store.columns["confidence"][queries]).exp(),
        )


def retrieval_loss(keys: Tensor, shifts: Tensor, links: Links, scale: float) -> Tensor:
    """How much each key's move alone raises its queries' loss under kNN-MT, averaged over keys."""
    along = (shifts.index_select(0, links.owners) * links.queries).sum(1)
    further = (shifts * (shifts + 2 * keys)).sum(1)[links.owners] - 2 * along

    def loss(odds: Tensor) -> Tensor:
        of_neighbours = odds.sigmoid() * links.right + (-odds).sigmoid() * links.of_others
        return -(LAMBDA * of_neighbours + (1 - LAMBDA) * links.of_model + 1e-9).log()

    after = loss(links.odds - further / (TEMPERATURE * scale))
    return (after - loss(links.odds)).sum() / len(keys)


def hold_out(store: Entries) -> tuple[list[int], list[int]]:
    """Pairs with different sources, and all the pairs that have those sources."""
    lengths = np.diff(store.sentences.targets.offsets)
    asked, hidden = list[int](), set[int]()
    drawn = random.Random(0).sample(range(len(lengths)), min(len(lengths), 4 * MOST_HELD_OUT))
    for number in drawn:
        found = store.texts.get(number) if 0 < lengths[number] <= LONGEST else None
        if found and number not in hidden and len(asked) < MOST_HELD_OUT:
            alike = store.texts.like(found.pair.source).keys()
            if len(hidden) + len(alike) <= HELD_OUT_SHARE * len(lengths):
                asked.append(number)
                hidden |= alike
    return (sorted(asked), sorted(hidden)) if len(asked) >= FEWEST_HELD_OUT else ([], [])


def write_contrastive_pairs(folder: Path, near: SelfJoin, store: Entries, r: float) -> None:
    """A query is a row that is not held out, and it retrieves keys of other pairs."""
    asked, hidden = hold_out(store)
    pair, values = store.columns["pair"], store.values
    ids, right = np.array(near.ids), np.empty(near.ids.shape, bool)
    room = np.empty(len(store), np.float32)
    for rows in store.chunks():
        right[rows] = values[ids[rows]] == values[rows, None]
        room[rows] = _room(near.distances[rows], (ids[rows] >= 0) & ~right[rows])
        unfit = (pair[ids[rows]] == pair[rows, None]) | np.isin(pair[rows], hidden)[:, None]
        ids[rows][unfit] = -1
    kept = reliable_rows(ids, values, r)
    write_means(folder, kept, np.where(right, ids, -1), store)
    limits = np.zeros_like(room)  # a key that the network never trained on stays
    limits[kept] = room[kept]
    np.save(folder / "limits.npy", limits)
    np.save(folder / "held_out.npy", np.array(asked, int))
    _write_links(folder, kept, ids, near.distances, right, TEMPERATURE * (store.header.scale or 1))


def _room(distances: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Half the way to the nearest key of another token, which is at least to the last neighbour.

    If no key moves further, a stored state still finds its own token first.
    """
    nearest = np.where(rivals, distances, distances.max(1, keepdims=True)).min(1)
    return np.asarray(np.sqrt(nearest) / 2)


def _write_links(
    folder: Path,
    kept: np.ndarray,
    ids: np.ndarray,
    distances: np.ndarray,
    right: np.ndarray,
    temperature: float,
) -> None:
    pairs, queries = links_to(ids, kept)
    offsets = pairs.searchsorted(np.arange(len(kept) + 1, dtype=pairs.dtype))
    np.save(folder / "link_offsets.npy", offsets)
    np.save(folder / "link_queries.npy", queries)
    with array_writer(folder / "link_rivalry.npy", (len(pairs), 2), np.float32) as write:
        for start in range(0, len(pairs), CHUNK):
            rows, keys = queries[start : start + CHUNK], kept[pairs[start : start + CHUNK], None]
            found, scores = ids[rows], torch.from_numpy(-distances[rows] / temperature)
            own = torch.from_numpy((found == keys).argmax(1, keepdims=True))
            others = torch.from_numpy((found != keys) & (found >= 0))
            odds = scores.gather(1, own)[:, 0] - scores.where(others, -1e30).logsumexp(1)
            of_others = (masked_softmax(scores, others) * torch.from_numpy(right[rows])).sum(1)
            write(start, torch.stack([odds, of_others], 1).numpy())
