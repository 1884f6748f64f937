"""Revised keys (Cao et al. 2023): a trained network moves each key."""

from typing import Any, Literal, NamedTuple

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knnmt_exp.memory.entries import Entries
from knnmt_exp.schema import Auto
from knnmt_exp.transforms.base import Change, Transform

Variant = Literal["contrastive", "same_token", "paper", "released"]


class Defaults(NamedTuple):
    k: int
    r: float
    alpha: float
    lr: float = 1e-3
    dropout: float = 0.0
    weight_decay: float = 0.0
    published: bool = False  # it mines in a fine-tuned model's store, and its rate is constant


DEFAULTS: dict[Variant, Defaults] = {
    # Ours: `same_token`, and a loss for every query that retrieves the key.
    "contrastive": Defaults(k=24, r=100.0, alpha=1.0),
    # The upstream model's own neighbours, where the key has the query's token.
    "same_token": Defaults(k=16, r=100.0, alpha=0.4),
    # Cao et al. (2023), as their text states it.
    "paper": Defaults(k=8, r=30.0, alpha=2.0, lr=5e-5, published=True),
    # The objective that their released code trains.
    "released": Defaults(
        k=32, r=30.0, alpha=2.0, lr=5e-5, dropout=0.2, weight_decay=0.01, published=True
    ),
}


class Revision(Transform):
    needs = ("trained_reviser",)

    method: Variant = "contrastive"
    amount: NonNegativeFloat | Auto = "auto"
    alpha: NonNegativeFloat | Auto = "auto"
    hidden: PositiveInt = 1024
    epochs: PositiveInt = 3
    lr: PositiveFloat | Auto = "auto"
    batch_size: PositiveInt = 512
    devices: PositiveInt = 1

    @property
    def resolved_alpha(self) -> float:
        return DEFAULTS[self.method].alpha if self.alpha == "auto" else self.alpha

    @property
    def resolved_lr(self) -> float:
        return DEFAULTS[self.method].lr if self.lr == "auto" else self.lr

    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        change: Change = needs["trained_reviser"].change()
        return change
