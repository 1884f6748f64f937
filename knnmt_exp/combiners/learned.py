"""The interface of a combiner that is trained."""

from abc import abstractmethod
from typing import ClassVar, Self

import torch
from pydantic import PositiveFloat, PositiveInt, PrivateAttr
from torch import Tensor, nn

from knnmt_exp.combiners.base import Combiner, Evidence, Knn
from knnmt_exp.memory.neighbours import distinct_tokens

HIDDEN = 32
Features = dict[str, Tensor]  # each has a row for each query


class Learned(Combiner):
    """Its features are collected once, under teacher forcing, and its network learns from them."""

    default_lambda: ClassVar[float | None] = None
    needs_dev: ClassVar[bool] = True  # or else it learns from the store's own pairs
    anneals: ClassVar[bool] = False  # the rate rises to `lr` and falls, in one cycle

    epochs: PositiveInt = 60
    lr: PositiveFloat = 3e-3
    batch_size: PositiveInt = 512

    _trained: nn.Module = PrivateAttr()

    @property
    def needs_training(self) -> bool:
        return True

    def to_train(self) -> Self:
        """With the settings under which it needs training."""
        return self

    @abstractmethod
    def network(self, knn: Knn, width: int) -> nn.Module:
        """An untrained module, from the features to the neighbours' shares."""

    def features(self, evidence: Evidence) -> Features:
        """Add what else the network reads. Training needs `tokens`."""
        found = evidence.neighbours
        return {"distances": found.distances, "tokens": found.tokens, "valid": found.valid}

    def perturbed(self, network: nn.Module, batch: Features, progress: float) -> Features:
        """A batch as training should see it. It also has `labels` and `label_log_probs`."""
        return batch

    def with_network(self, trained: nn.Module) -> Self:
        ready = self.model_copy()
        ready._trained = trained
        return ready

    def shares(self, evidence: Evidence) -> Tensor:
        return self._trained(self.features(evidence))


def distances_and_counts(features: Features, knn: Knn) -> Tensor:
    """Distances and counts of distinct tokens, each of a size near one for any model."""
    counts = distinct_tokens(features["tokens"], features["valid"]) / knn.k
    return torch.cat([features["distances"] / knn.scale, counts], 1)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))
