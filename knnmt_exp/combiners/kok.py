"""KoK, kNN over kNN (Wang et al. 2022): lambda is retrieved from earlier successes and failures."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from knnmt_exp.combiners.base import PUBLISHED_TEMPERATURE, Knn
from knnmt_exp.memory.growing import GrowingStore
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings

PUBLISHED_TAU = 100


@settings
class KokSettings:
    name: Literal["kok"] = "kok"


@dataclass(frozen=True)
class Kok:
    """`policy` maps the look of a retrieval to 1 if it beat the model, else to 0."""

    knn: Knn
    policy: GrowingStore

    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        if len(self.policy) < self.knn.k:
            return torch.zeros_like(neighbours.distances)
        cases = self.policy.search(self.look(neighbours), self.knn.k)
        lambda_ = (cases.softmax(PUBLISHED_TEMPERATURE) * cases.tokens).sum(1, keepdim=True)
        lambda_ = lambda_.masked_fill(lambda_ > 0.99, 0.9999)
        too_far = self.knn.as_published(neighbours.distances[:, :1]) > PUBLISHED_TAU
        return lambda_.masked_fill(too_far, 0) * neighbours.softmax(self.knn.temperature)

    def look(self, neighbours: Neighbours) -> Tensor:
        """Distances weighted 1/4, 1/8, ..., and counts of distinct tokens weighted in reverse."""
        ranks = torch.arange(1, self.knn.k + 1, device=neighbours.ids.device)
        weights = 0.5 ** (ranks + 1).clamp_max(self.knn.k)
        distances = self.knn.as_published(neighbours.distances)
        return torch.cat([weights * distances, weights.flip(0) * neighbours.distinct()], 1)

    def learn(self, neighbours: Neighbours, labels: Tensor, label_log_probs: Tensor) -> None:
        """From what a post-edit's states retrieved before it was added."""
        right = neighbours.tokens == labels[:, None]
        knn_probs = (neighbours.softmax(self.knn.temperature) * right).sum(1)
        self.policy.add(self.look(neighbours), knn_probs > label_log_probs.exp())
