"""Plain kNN-MT."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from knnmt_exp.combiners.base import Knn
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings


@settings
class FixedSettings:
    name: Literal["fixed"] = "fixed"

    def make(self, knn: Knn) -> "Fixed":
        return Fixed(knn.lambda_, knn.temperature)


@dataclass(frozen=True)
class Fixed:
    """One lambda for every token (Khandelwal et al. 2021)."""

    lambda_: float
    temperature: float

    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        return self.lambda_ * neighbours.softmax(self.temperature)
