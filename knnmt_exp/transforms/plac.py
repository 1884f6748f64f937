"""PLAC (Zhu et al. 2023): the store need not hold what the model already knows."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.scanning import nearest_others
from knnmt_exp.transforms.base import Change, Transform


class Plac(Transform):
    """A row is known if its token is the model's best. It may go if its neighbours are too."""

    needs = ("store",)

    share: Annotated[float, Field(ge=0, lt=1)] = 0.4
    neighbours: Annotated[int, Field(ge=1, le=256)] = 4
    seed: NonNegativeInt = 0

    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        known = entries.columns["best"] == entries.values
        rows = np.flatnonzero(known)
        near = nearest_others(needs["store"], entries, rows, self.neighbours)
        spare = rows[(known[near] & (near >= 0)).all(1)]
        kept, most = np.ones(len(entries), bool), int(self.share * len(entries))
        kept[np.random.default_rng(self.seed).permutation(spare)[:most]] = False
        return Change(kept)
