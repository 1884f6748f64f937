"""kNN-KMeans-MT (Vardhan et al., Low Resource Retrieval Augmented Adaptive NMT)."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence
from knnmt_exp.memory.neighbours import Neighbours

ROUNDS = 3  # fixed, so that a GPU never waits to learn whether it has converged


class Kmeans(Combiner):
    """Of two clusters, the nearer has its distances divided by w, and the other multiplied."""

    w: Annotated[float, Field(ge=1)] = 1.25

    def shares(self, evidence: Evidence) -> Tensor:
        knn, neighbours = evidence.knn, evidence.neighbours
        distances = neighbours.distances
        distances = torch.where(relevant(neighbours), distances / self.w, distances * self.w)
        return knn.lambda_ * neighbours.normalised(-distances / knn.temperature)


def relevant(neighbours: Neighbours) -> Tensor:
    """2-means from the two keys farthest apart. Which keys are in the cluster nearer the query."""
    keys, valid = neighbours.keys(), neighbours.valid
    keys = keys - keys[:, :1]  # so that equal keys are exactly zero apart
    products = keys @ keys.mT
    norms = products.diagonal(dim1=1, dim2=2)
    apart = (norms[:, :, None] + norms[:, None] - 2 * products) * (
        valid[:, :, None] & valid[:, None]
    )
    k = valid.shape[1]
    farthest = apart.flatten(1).argmax(1)
    seeds = torch.stack([farthest // k, farthest % k], 1)
    # A centre is a weighted mean of keys, so all its distances follow from those between keys.
    centres = (seeds[:, :, None] == torch.arange(k, device=seeds.device)).float()  # [queries, 2, k]
    for _ in range(ROUNDS):
        from_keys = centres @ apart
        from_keys = from_keys - (from_keys * centres).sum(2, keepdim=True) / 2
        second = from_keys[:, 1] < from_keys[:, 0]
        members = torch.stack([~second, second], 1) & valid[:, None]
        centres = members / members.sum(2, keepdim=True).clamp_min(1)
    from_query = (centres * (neighbours.distances[:, None] - centres @ apart / 2)).sum(2)
    second_wins = (from_query[:, 1] < from_query[:, 0]) & members[:, 1].any(1)
    return second == second_wins[:, None]
