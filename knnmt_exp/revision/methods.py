"""The revisers that `reviser.method` can name, and what each one's automatic settings mean."""

from typing import Literal, NamedTuple

Method = Literal["same_token", "paper", "released"]


class Defaults(NamedTuple):
    k: int
    r: float
    alpha: float
    dropout: float = 0.0
    weight_decay: float = 0.0


DEFAULTS: dict[Method, Defaults] = {
    # Ours: the upstream model's own neighbours, where the key has the query's token.
    "same_token": Defaults(k=16, r=100.0, alpha=0.4),
    # Cao et al. (2023), as their text states it.
    "paper": Defaults(k=8, r=30.0, alpha=2.0),
    # The objective that their released code trains.
    "released": Defaults(k=32, r=30.0, alpha=2.0, dropout=0.2, weight_decay=0.01),
}
