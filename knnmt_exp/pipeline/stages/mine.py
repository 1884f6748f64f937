"""Collect key-query pairs, and keep the best by Count/Freq."""

from typing import Any

from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.building import Building


class Mine(Building):
    def steps(self) -> list[Step[Any]]:
        return [self.recipes.pairs]
