"""How far a translation has been from the memory, token by token."""

from typing import NamedTuple

import torch
from torch import Tensor

# All translations start from one token, so their first states lie close whatever the source.
EARLY = 3


class Trail(NamedTuple):
    """The distance to the nearest key, now and on average so far. Each is [queries, 1]."""

    latest: Tensor
    mean: Tensor

    @classmethod
    def extending(cls, mean: Tensor, nearest: Tensor, step: int) -> "Trail":
        """Of many translations at one step, counted from 1. `mean` is updated in place."""
        latest = _comparable(nearest, step)
        return cls(latest, mean.lerp_(latest, 1 / step))

    @classmethod
    def along(cls, nearest: Tensor) -> "Trail":
        """Of one translation at each of its steps."""
        steps = torch.ones_like(nearest).cumsum(0)
        latest = _comparable(nearest, steps)
        return cls(latest, latest.cumsum(0) / steps)


def _comparable(nearest: Tensor, step: int | Tensor) -> Tensor:
    return nearest * (1 + EARLY / step**2)
