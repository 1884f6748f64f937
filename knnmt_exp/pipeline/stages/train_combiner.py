"""Train a learned combiner for the store."""

from typing import Any

from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.learned import Learned
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.building import Building


class TrainCombiner(Building):
    def steps(self) -> list[Step[Any]]:
        combiner = self.settings.combiner
        if not isinstance(combiner, Learned):
            raise UserError(
                f"combiner={combiner.name} needs no training. Use faithful, adaptive or robust."
            )
        return [self.recipes.trained_combiner(self.recipes.chosen, combiner.to_train())]
