"""The combiners that `combiner=` can name."""

from typing import Annotated

from pydantic import Field

from knnmt_exp.combiners.adaptive import AdaptiveSettings
from knnmt_exp.combiners.fixed import FixedSettings
from knnmt_exp.combiners.gated import GatedSettings
from knnmt_exp.combiners.kmeans import KMeansSettings
from knnmt_exp.combiners.kok import KokSettings
from knnmt_exp.combiners.robust import RobustSettings

Untrained = FixedSettings | GatedSettings | KMeansSettings
Trained = AdaptiveSettings | RobustSettings
CombinerSettings = Annotated[Untrained | Trained | KokSettings, Field(discriminator="name")]


def default_lambda(combiner: CombinerSettings, online: bool) -> float:
    """A memory that starts empty mostly retrieves wrong tokens, which only a gate can tell."""
    if isinstance(combiner, GatedSettings):
        return 0.9
    return 0.2 if online else 0.5
