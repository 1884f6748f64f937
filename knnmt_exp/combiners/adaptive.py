"""Adaptive kNN-MT (Zheng et al. 2021), in its authors' form."""

import torch
from torch import Tensor, nn

from knnmt_exp.combiners.base import Knn
from knnmt_exp.combiners.learned import HIDDEN, Features, Learned, distances_and_counts, two_layers
from knnmt_exp.memory.neighbours import masked_softmax


class Adaptive(Learned):
    def network(self, knn: Knn, width: int) -> nn.Module:
        return MetaK(knn)


class MetaK(nn.Module):
    """Blends no retrieval with retrieval of 1, 2, 4, ... k neighbours."""

    within: Tensor

    def __init__(self, knn: Knn) -> None:
        super().__init__()
        self.knn = knn
        sizes = sorted({2**power for power in range(knn.k.bit_length())} | {knn.k})
        self.register_buffer("within", torch.arange(knn.k) < torch.tensor(sizes)[:, None])
        self.choose = two_layers(2 * knn.k, HIDDEN, 1 + len(sizes))

    def forward(self, features: Features) -> Tensor:
        choices: Tensor = self.choose(distances_and_counts(features, self.knn)).softmax(1)
        by_size = masked_softmax(
            -features["distances"][:, None] / self.knn.temperature,
            features["valid"][:, None] & self.within,
        )  # [queries, sizes, k]
        return (choices[:, 1:, None] * by_size).sum(1)
