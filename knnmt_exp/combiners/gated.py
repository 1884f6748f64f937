"""A lambda that fades out when nothing stored is near (after SK-MT, Dai et al. 2023)."""

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence
from knnmt_exp.combiners.veto import contrast, veto

FLOOR = -30.0  # a banned token's log-probability is infinite
# All translations start from one token, so their first states lie close whatever the source.
EARLY = 3


class Gated(Combiner):
    """Lambda falls along a bell curve, to 1/e of itself when the nearest key is `reach` away.

    The reach shrinks for a translation that has on average been farther away than `drift`.
    Both are multiples of the store's scale. A token that the model finds absurd counts less.
    """

    version = 2
    default_lambda = 0.9
    lambda_from_empty = 0.9

    reach: PositiveFloat = 1.5
    drift: PositiveFloat = 1.7
    plausibility: NonNegativeFloat = 0.15
    tolerance: PositiveFloat = 2.0

    def shares(self, evidence: Evidence) -> Tensor:
        knn, neighbours = evidence.knn, evidence.neighbours
        latest, mean = trail(evidence)
        reach = self.reach / (mean / self.drift).clamp_min(1).square()
        gate = (-(latest / reach).square()).exp()
        seen = contrast(evidence)
        of_tokens = seen.here.clamp_min(FLOOR)
        scores = self.plausibility * of_tokens - neighbours.distances / knn.temperature
        shares = knn.lambda_ * gate * neighbours.normalised(scores)
        return shares * veto(neighbours.tokens, seen, self.tolerance)


def trail(evidence: Evidence) -> tuple[Tensor, Tensor]:
    """The [rows, 1] distance to the nearest key, in scales: now, and on average so far."""
    step = evidence.prefix.shape[1] + 1
    latest = evidence.neighbours.distances[:, :1] * ((1 + EARLY / step**2) / evidence.knn.scale)
    mean = evidence.state["trail"] = evidence.state.get("trail", latest).lerp(latest, 1 / step)
    return latest, mean
