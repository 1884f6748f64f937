"""Adaptive kNN-MT (Zheng et al. 2021), in its authors' form."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from knnmt_exp.combiners.base import Knn
from knnmt_exp.combiners.learned import HIDDEN, Evidence, Learned, LearnedSettings, two_layers
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings


@settings
class AdaptiveSettings(LearnedSettings):
    name: Literal["adaptive"] = "adaptive"


class Adaptive(Learned):
    """A network blends no retrieval with retrieval of 1, 2, 4, ... k neighbours."""

    within: Tensor

    def __init__(self, knn: Knn) -> None:
        super().__init__(knn)
        sizes = sorted({2**power for power in range(knn.k.bit_length())} | {knn.k})
        self.register_buffer("within", torch.arange(knn.k) < torch.tensor(sizes)[:, None])
        self.choose = two_layers(2 * knn.k, HIDDEN, 1 + len(sizes))

    def forward(self, neighbours: Neighbours, log_probs: Tensor | None = None) -> Tensor:
        choices: Tensor = self.choose(self.look(neighbours)).softmax(1)
        by_size = replace(
            neighbours,
            distances=neighbours.distances[:, None],
            valid=neighbours.valid[:, None] & self.within,
        ).softmax(self.knn.temperature)  # [queries, sizes, k]
        return (choices[:, 1:, None] * by_size).sum(1)

    def weigh(self, evidence: Evidence) -> Tensor:
        return self.forward(evidence.neighbours)
