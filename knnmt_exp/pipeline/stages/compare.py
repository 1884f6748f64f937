"""Score several systems side by side (the default)."""

from knnmt_exp.pipeline.scoring import ScoringSystems
from knnmt_exp.pipeline.systems import System


class Compare(ScoringSystems):
    accepts = ("store", "data.general", "systems")

    @property
    def systems(self) -> tuple[System, ...]:
        return self.settings.systems
