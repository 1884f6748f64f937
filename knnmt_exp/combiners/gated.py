"""A lambda that fades out when nothing stored is near (after SK-MT, Dai et al. 2023)."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from knnmt_exp.combiners.base import Knn
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings

FLOOR = -30.0  # a banned token's log-probability is infinite


@settings
class GatedSettings:
    name: Literal["gated"] = "gated"
    reach: PositiveFloat = 1.5
    drift: PositiveFloat = 1.7
    plausibility: NonNegativeFloat = 0.15

    def make(self, knn: Knn) -> "Gated":
        reach, drift = self.reach * knn.scale, self.drift * knn.scale
        return Gated(knn.lambda_, knn.temperature, reach, drift, self.plausibility)


@dataclass(frozen=True)
class Gated:
    """Lambda falls along a bell curve, to 1/e of itself when the nearest key is `reach` away.

    The reach shrinks for a translation that has on average been farther away than `drift`.
    Among the neighbours, one whose token the model finds absurd counts less.
    """

    lambda_: float
    temperature: float
    reach: float
    drift: float
    plausibility: float

    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        assert neighbours.trail is not None
        latest, mean = neighbours.trail
        reach = self.reach / (mean / self.drift).clamp_min(1).square()
        gate = (-(latest / reach).square()).exp()
        of_tokens = log_probs.gather(1, neighbours.tokens).clamp_min(FLOOR)
        costs = neighbours.distances / self.temperature - self.plausibility * of_tokens
        return self.lambda_ * gate * replace(neighbours, distances=costs).softmax(1.0)
