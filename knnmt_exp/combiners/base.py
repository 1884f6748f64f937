"""The interface of a combiner, and the mixture that follows it."""

import math
from dataclasses import dataclass
from typing import Annotated, Protocol, TypeVar

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import Auto, settings

NeighbourCount = Annotated[int, Field(ge=1, le=256)]
Share = Annotated[float, Field(ge=0, le=1)]

# The automatic temperature, as a share of the store's typical nearest distance.
TEMPERATURE_SHARE = 0.3
# The temperature that the published constants of KoK and Robust kNN-MT go with.
PUBLISHED_TEMPERATURE = 10

Distance = TypeVar("Distance", float, Tensor)


@dataclass(frozen=True)
class Knn:
    """The settings as they apply to one store, with that store's scale."""

    k: int
    lambda_: float
    temperature: float
    scale: float

    def as_published(self, distance: Distance) -> Distance:
        """In units in which constants that were set for one model suit any."""
        return distance * (PUBLISHED_TEMPERATURE / self.temperature)


@settings
class KnnSettings:
    k: NeighbourCount = 8
    lambda_: Annotated[Share | Auto, Field(alias="lambda")] = "auto"
    temperature: PositiveFloat | Auto = "auto"

    def temperature_for(self, scale: float) -> float:
        return TEMPERATURE_SHARE * scale if self.temperature == "auto" else self.temperature

    def resolve(self, scale: float) -> Knn:
        """An automatic lambda is left only to the combiners that choose their own."""
        lambda_ = math.nan if self.lambda_ == "auto" else self.lambda_
        return Knn(self.k, lambda_, self.temperature_for(scale), scale)

    def without_lambda(self) -> "KnnSettings":
        """For recipes in which lambda plays no part, so that a sweep over it shares them."""
        return KnnSettings(k=self.k, temperature=self.temperature)


class Combiner(Protocol):
    def __call__(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        """The [queries, k] probability that each neighbour gives its token.

        A row sums to its lambda, and the model's `log_probs` share the rest.
        """


def mix(log_probs: Tensor, neighbours: Neighbours, shares: Tensor) -> Tensor:
    """Equation 2, written over the [queries, vocabulary] `log_probs`."""
    log_probs += torch.log1p(-shares.sum(1, keepdim=True).clamp_max(1))
    from_model = log_probs.gather(1, neighbours.tokens)
    mixed = torch.logaddexp(from_model, neighbours.by_token(shares).log())
    return log_probs.scatter_(1, neighbours.tokens, mixed)
