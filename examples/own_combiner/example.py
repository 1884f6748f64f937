"""A combiner of your own: trust the neighbours as far as they agree with each other."""

from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence


class Example(Combiner):
    default_lambda = 0.8  # what knn.lambda=auto means

    power: float = 2.0  # each field is a setting: combiner.power=...

    def shares(self, evidence: Evidence) -> Tensor:
        knn, neighbours = evidence.knn, evidence.neighbours
        weights = neighbours.softmax(knn.temperature)  # [hypotheses, k]
        agreement = neighbours.by_token(weights).amax(1, keepdim=True)
        return knn.lambda_ * agreement**self.power * weights
