"""What the combiners that are trained on dev have in common."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from knnmt_exp.combiners.base import Knn
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings

HIDDEN = 32
TOP = 8


@settings
class LearnedSettings:
    epochs: PositiveInt = 60
    lr: PositiveFloat = 3e-3
    batch_size: PositiveInt = 512


@dataclass(frozen=True)
class Evidence:
    """All that a learned combiner sees of a token, and none of it as wide as the vocabulary."""

    neighbours: Neighbours
    now: Tensor  # [queries, k]: the model's log-probability of each neighbour's token
    then: Tensor  # [queries, k]: the same at the state that was stored
    top: Tensor  # [queries, TOP]: the model's largest log-probabilities


class Learned(nn.Module):
    def __init__(self, knn: Knn) -> None:
        super().__init__()
        self.knn = knn

    def weigh(self, evidence: Evidence) -> Tensor:
        """The neighbours' shares, as a combiner gives them."""
        raise NotImplementedError

    def perturbed(
        self, evidence: Evidence, labels: Tensor, log_probs: Tensor, step: int
    ) -> Evidence:
        """The evidence as training should see it; `log_probs` are the labels'."""
        return evidence

    def look(self, neighbours: Neighbours) -> Tensor:
        """Distances and counts of distinct tokens, each of a size near one for any model."""
        counts = neighbours.distinct() / self.knn.k
        return torch.cat([neighbours.distances / self.knn.scale, counts], 1)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))
