"""A lambda that fades out when nothing stored is near (after SK-MT, Dai et al. 2023)."""

from dataclasses import dataclass
from typing import Literal

from pydantic import PositiveFloat
from torch import Tensor

from knnmt_exp.combiners.base import Knn
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings


@settings
class GatedSettings:
    name: Literal["gated"] = "gated"
    reach: PositiveFloat = 3.0

    def make(self, knn: Knn) -> "Gated":
        return Gated(knn.lambda_, knn.temperature, self.reach * knn.scale)


@dataclass(frozen=True)
class Gated:
    """Lambda falls in a straight line, to zero when the nearest key is `tau` away."""

    lambda_: float
    temperature: float
    tau: float

    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        gate = (1 - neighbours.distances[:, :1] / self.tau).clamp_min(0)
        return self.lambda_ * gate * neighbours.softmax(self.temperature)
