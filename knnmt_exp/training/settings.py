"""Training settings, apart from the modules so that cached runs need not import Lightning."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from knnmt_exp.revision.methods import DEFAULTS, Method
from knnmt_exp.schema import Auto, settings

Fraction = Annotated[float, Field(ge=0, lt=1)]


@settings
class FinetuneSettings:
    epochs: PositiveInt = 2
    lr: PositiveFloat | Auto = "auto"
    warmup: Fraction = 0.1
    label_smoothing: Fraction = 0.1
    dropout: bool = False
    batch_tokens: PositiveInt = 2048
    devices: PositiveInt = 1


@settings
class ReviserSettings:
    method: Method = "same_token"
    alpha: NonNegativeFloat | Auto = "auto"
    hidden: PositiveInt = 1024
    epochs: PositiveInt = 3
    lr: PositiveFloat = 1e-3
    batch_size: PositiveInt = 512
    devices: PositiveInt = 1

    @property
    def resolved_alpha(self) -> float:
        return DEFAULTS[self.method].alpha if self.alpha == "auto" else self.alpha
