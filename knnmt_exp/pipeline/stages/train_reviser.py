"""Train the network that moves the keys."""

from typing import Any

from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.revising import Revising


class TrainReviser(Revising):
    def steps(self) -> list[Step[Any]]:
        return [self.recipes.reviser, *super().steps()]
