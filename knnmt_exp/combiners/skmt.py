"""SK-MT's own gate (Dai et al. 2023)."""

from pydantic import PositiveFloat
from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence
from knnmt_exp.schema import Auto


class Skmt(Combiner):
    """Lambda falls in a straight line, to 0 when the nearest key is `tau` away."""

    default_k = 2
    default_lambda = lambda_from_empty = 1.0

    tau: PositiveFloat | Auto = "auto"  # the store's scale

    def shares(self, evidence: Evidence) -> Tensor:
        knn, neighbours = evidence.knn, evidence.neighbours
        distances = neighbours.distances / (knn.scale if self.tau == "auto" else self.tau)
        return knn.lambda_ * (1 - distances[:, :1]).clamp_min(0) * neighbours.normalised(-distances)
