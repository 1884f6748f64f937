"""Write the datastore with revised keys."""

from knnmt_exp.pipeline.building import BuildingStore
from knnmt_exp.pipeline.systems import System


class Revise(BuildingStore):
    @property
    def system(self) -> System:
        return "revised"
