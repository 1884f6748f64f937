"""Score several systems side by side (the default)."""

from knnmt_exp.pipeline.comparing import ScoringSystems
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.systems import System


class Compare(ScoringSystems):
    accepts = ("store", "data.general", "baseline", "systems")

    def systems(self, recipes: Recipes) -> tuple[System, ...]:
        return self.settings.systems
