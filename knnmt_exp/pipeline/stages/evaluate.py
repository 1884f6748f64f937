"""Score one system: nmt, finetuned, knn, knn_finetuned or revised."""

from knnmt_exp.pipeline.comparing import ScoringSystems
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.systems import System


class Evaluate(ScoringSystems):
    accepts = ("store", "data.general", "baseline")

    def systems(self, recipes: Recipes) -> tuple[System, ...]:
        return (recipes.chosen,)
