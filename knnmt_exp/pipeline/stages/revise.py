"""Write the datastore with revised keys."""

from typing import Any

from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.building import BuildingStore
from knnmt_exp.pipeline.revising import Revising
from knnmt_exp.pipeline.systems import System


class Revise(Revising, BuildingStore):
    @property
    def system(self) -> System:
        return "revised"

    def steps(self) -> list[Step[Any]]:
        return [*super().steps(), self._store.index]
