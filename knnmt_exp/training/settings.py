"""Training settings, apart from the modules so that cached runs need not import Lightning."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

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
