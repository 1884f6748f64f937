"""KSTER (Jiang et al. 2021): the query and the keys set the kernel's bandwidth, and lambda."""

import math

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from knnmt_exp.combiners.base import Evidence, Knn
from knnmt_exp.combiners.learned import Features, Learned
from knnmt_exp.memory.neighbours import masked_softmax


class Kster(Learned):
    default_k = 16

    epochs: PositiveInt = 8
    lr: PositiveFloat = 1e-3
    batch_size: PositiveInt = 256

    def network(self, knn: Knn, width: int) -> nn.Module:
        return Smoother(knn, width)

    def features(self, evidence: Evidence) -> Features:
        states = {"query": evidence.query, "keys": evidence.neighbours.keys()}
        return super().features(evidence) | {name: each.half() for name, each in states.items()}


class Smoother(nn.Module):
    """Lengths are in units of the root of the store's scale, so that one rate suits any model."""

    def __init__(self, knn: Knn, width: int) -> None:
        super().__init__()
        self.unit = math.sqrt(knn.scale)
        self.bandwidth = nn.Linear(2 * width, 1)
        self.mixing = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        # At a typical distance, it starts as steep as the plain softmax.
        nn.init.zeros_(self.bandwidth.weight)
        nn.init.constant_(self.bandwidth.bias, math.log(knn.temperature / (2 * knn.scale)))

    def forward(self, features: Features) -> Tensor:
        valid, query, keys = features["valid"], features["query"].float(), features["keys"].float()

        def with_mean(weights: Tensor) -> Tensor:
            return torch.cat([query, (weights[:, None] @ keys)[:, 0]], 1) / self.unit

        sigma = self.bandwidth(with_mean(valid / valid.sum(1, keepdim=True).clamp_min(1))).exp()
        weights = masked_softmax(-features["distances"].sqrt() / (self.unit * sigma), valid)
        return self.mixing(with_mean(weights)).sigmoid() * weights
