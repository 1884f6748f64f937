"""The interface of a combiner, and the mixture that follows it."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self, TypeVar

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from knnmt_exp.memory.entries import Columns
from knnmt_exp.memory.neighbours import Neighbours, repeats
from knnmt_exp.memory.store import Store
from knnmt_exp.method import Method
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Prediction
from knnmt_exp.schema import Auto, settings

NeighbourCount = Annotated[int, Field(ge=1, le=256)]
Share = Annotated[float, Field(ge=0, le=1)]

# The automatic temperature, as a share of the store's typical nearest distance.
TEMPERATURE_SHARE = 0.3
# The temperature that the published constants of KoK and Robust kNN-MT go with.
PUBLISHED_TEMPERATURE = 10

Distance = TypeVar("Distance", float, Tensor)


@settings
class KnnSettings:
    k: NeighbourCount | Auto = "auto"
    lambda_: Annotated[Share | Auto, Field(alias="lambda")] = "auto"
    temperature: PositiveFloat | Auto = "auto"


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


@dataclass(frozen=True)
class KnnChoice:
    """The settings as they apply to one combiner. The temperature may still follow the store."""

    k: int
    lambda_: float
    temperature: float | Auto

    def at(self, scale: float) -> Knn:
        temperature = TEMPERATURE_SHARE * scale if self.temperature == "auto" else self.temperature
        return Knn(self.k, self.lambda_, temperature, scale)

    def without_lambda(self) -> "KnnChoice":
        """For recipes in which lambda plays no part, so that a sweep over it shares them."""
        return replace(self, lambda_=1.0)


@dataclass(frozen=True)
class Evidence:
    """All that is known before a token is chosen. Each tensor has a row for each hypothesis."""

    knn: Knn
    neighbours: Neighbours
    prediction: Prediction  # the model's: `best(n)`, and `log_probs(tokens)`
    query: Tensor  # [rows, width]
    source: Tensor  # [rows, longest source]: token ids, then -1
    prefix: Tensor  # [rows, tokens so far]
    state: dict[str, Tensor]  # the combiner's own. What it puts here follows each hypothesis
    model: Model


class Combiner(Method):
    package = "knnmt_exp.combiners"

    default_k: ClassVar[int] = 8
    default_lambda: ClassVar[float | None] = 0.5  # None if it sets lambda by itself
    # A memory that starts empty mostly retrieves wrong tokens.
    lambda_from_empty: ClassVar[float] = 0.2
    needs_corrections: ClassVar[bool] = False

    @abstractmethod
    def shares(self, evidence: Evidence) -> Tensor:
        """The [rows, k] probability that each neighbour gives its token.

        A row sums to its lambda, and the model shares out the rest.
        """

    def for_store(self, store: Store, knn: Knn) -> Self:
        """A copy that holds whatever is best worked out once for a store."""
        return self

    def remember(self, rows: Columns, store: Store, knn: Knn) -> Columns:
        """More columns to keep with a correction's rows, which `store` does not have yet."""
        return {}

    def choose(self, wanted: KnnSettings, from_empty: bool = False) -> KnnChoice:
        lambda_ = wanted.lambda_
        if self.default_lambda is None:
            lambda_ = 1.0
        elif lambda_ == "auto":
            lambda_ = self.lambda_from_empty if from_empty else self.default_lambda
        return KnnChoice(
            self.default_k if wanted.k == "auto" else wanted.k, lambda_, wanted.temperature
        )


def mix(
    prediction: Prediction, neighbours: Neighbours, shares: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The best `count` log-probabilities and tokens of equation 2.

    Only a neighbour's token can overtake the model's best, so no others are looked at.
    """
    of_best, best = prediction.best(count)
    tokens = torch.cat([best, neighbours.tokens], 1)
    from_model = torch.cat([of_best, prediction.log_probs(neighbours.tokens)], 1)
    from_model += torch.log1p(-shares.sum(1, keepdim=True).clamp_max(1))
    retrieved = ((tokens[:, :, None] == neighbours.tokens[:, None]) * shares[:, None]).sum(2)
    mixed = torch.logaddexp(from_model, retrieved.log()).masked_fill(repeats(tokens), -torch.inf)
    log_probs, places = mixed.topk(best.shape[1])
    return log_probs, tokens.gather(1, places)
