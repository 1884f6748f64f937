"""kNN-KMeans-MT (Vardhan et al., Low Resource Retrieval Augmented Adaptive NMT)."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from knnmt_exp.combiners.base import Knn
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings

ROUNDS = 3  # fixed, so that a GPU never waits to learn whether it has converged


@settings
class KMeansSettings:
    name: Literal["kmeans"] = "kmeans"
    w: Annotated[float, Field(ge=1)] = 1.25

    def make(self, knn: Knn) -> "KMeans":
        return KMeans(knn.lambda_, knn.temperature, self.w)


@dataclass(frozen=True)
class KMeans:
    """Of two clusters, the nearer has its distances divided by w, and the other multiplied."""

    lambda_: float
    temperature: float
    w: float

    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        distances = neighbours.distances
        distances = torch.where(relevant(neighbours), distances / self.w, distances * self.w)
        return self.lambda_ * replace(neighbours, distances=distances).softmax(self.temperature)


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
