"""Plain kNN-MT (Khandelwal et al. 2021)."""

from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence


class Fixed(Combiner):
    """One lambda for every token."""

    def shares(self, evidence: Evidence) -> Tensor:
        return evidence.knn.lambda_ * evidence.neighbours.softmax(evidence.knn.temperature)
