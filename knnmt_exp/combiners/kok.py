"""KoK, kNN over kNN (Wang et al. 2022): lambda is retrieved from earlier successes and failures."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.combiners.base import PUBLISHED_TEMPERATURE, Combiner, Evidence, Knn
from knnmt_exp.memory.entries import Columns
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.store import Store

PUBLISHED_TAU = 100


def case_column(k: int) -> str:
    """A corrected token's case: its retrieval's features, then 1 if that beat the model, or 0."""
    return f"kok_{k}"


class Kok(Combiner):
    default_lambda = None
    needs_corrections = True

    _policy: tuple[ExactIndex, Tensor] | None = None

    def for_store(self, store: Store, knn: Knn) -> Self:
        name, ready = case_column(knn.k), self.model_copy()
        held = [
            shard.entries.columns[name][shard.entries.values >= 0]
            for shard in store.shards
            if name in shard.entries.columns
        ]
        cases = np.concatenate([np.empty((0, 2 * knn.k + 1), np.float16), *held])
        cases = cases[~np.isnan(cases[:, -1])]
        if len(cases) >= knn.k:
            device = store.shards[0].device
            ready._policy = ExactIndex(cases[:, :-1], device), torch.tensor(cases[:, -1]).to(device)
        return ready

    def shares(self, evidence: Evidence) -> Tensor:
        knn, neighbours = evidence.knn, evidence.neighbours
        if self._policy is None:
            return torch.zeros_like(neighbours.distances)
        index, won = self._policy
        distances, cases = index.search(features(neighbours, knn), knn.k)
        weights = (-distances / PUBLISHED_TEMPERATURE).softmax(1)
        lambda_ = (weights * won[cases]).sum(1, keepdim=True)
        lambda_ = lambda_.masked_fill(lambda_ > 0.99, 0.9999)
        too_far = knn.as_published(neighbours.distances[:, :1]) > PUBLISHED_TAU
        return lambda_.masked_fill(too_far, 0) * neighbours.softmax(knn.temperature)

    def remember(self, rows: Columns, store: Store, knn: Knn) -> Columns:
        """What the correction's states retrieved before it was added."""
        if len(store) < knn.k:
            return {}
        found = store.search(torch.tensor(rows["keys"]), knn.k)
        labels, confidence = (
            torch.tensor(rows[name]).to(found.ids.device) for name in ("values", "confidence")
        )
        retrieved = (found.softmax(knn.temperature) * (found.tokens == labels[:, None])).sum(1)
        cases = torch.cat([features(found, knn), (retrieved > confidence.exp())[:, None]], 1)
        return {case_column(knn.k): cases.half().cpu().numpy()}


def features(neighbours: Neighbours, knn: Knn) -> Tensor:
    """Distances weighted 1/4, 1/8, ..., and counts of distinct tokens weighted in reverse."""
    ranks = torch.arange(1, knn.k + 1, device=neighbours.ids.device)
    weights = 0.5 ** (ranks + 1).clamp_max(knn.k)
    distances = knn.as_published(neighbours.distances)
    return torch.cat([weights * distances, weights.flip(0) * neighbours.distinct()], 1)
