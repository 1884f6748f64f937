"""Fine-tune the upstream model on the downstream domain."""

from typing import Any

from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.building import Building


class Finetune(Building):
    def steps(self) -> list[Step[Any]]:
        return [self.recipes.finetune]
