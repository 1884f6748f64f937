"""Score one system: nmt, finetuned, knn, knn_finetuned or revised."""

from knnmt_exp.pipeline.scoring import ScoringSystems
from knnmt_exp.pipeline.systems import System


class Evaluate(ScoringSystems):
    accepts = ("store", "data.general")

    @property
    def systems(self) -> tuple[System, ...]:
        return (self.recipes.chosen,)
