"""Narrow keys, as in PCK (Wang et al. 2022), but through a linear map that starts from PCA."""

from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.scanning import nearest_others
from knnmt_exp.memory.store import Store
from knnmt_exp.progress import progress
from knnmt_exp.transforms.base import Change, Transform
from knnmt_exp.transforms.linear import Narrower, principal_axes, sample_rows, true_to_scale

NEIGHBOURS = 32
BATCH = 128
TEMPERATURE_SHARE = 0.3
FAR = 1e9  # a score this low has no weight, and unlike infinity leaves the gradient finite


class Projection(Transform):
    """It learns to put a row's softmax on the keys of other pairs that have the row's token."""

    needs = ("store",)

    narrower: Narrower = 8.0
    steps: NonNegativeInt = 300
    lr: PositiveFloat = 2e-3
    seed: NonNegativeInt = 0

    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        random = np.random.default_rng(self.seed)
        matrix = principal_axes(entries, self.narrower, random)
        if self.steps:
            matrix = self._trained(matrix, entries, needs["store"], random)
        return Change(projection=true_to_scale(matrix, entries))

    @torch.enable_grad()
    def _trained(
        self, start: Tensor, entries: Entries, store: Store, random: np.random.Generator
    ) -> Tensor:
        queries = sample_rows(entries, random)
        near = nearest_others(store, entries, queries, NEIGHBOURS)
        matrix, temperature = start.clone().requires_grad_(), TEMPERATURE_SHARE * store.scale
        optimizer = torch.optim.Adam([matrix], self.lr)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, self.steps)
        with progress("learning the projection", self.steps, "steps") as bar:
            for _ in range(self.steps):
                batch = random.choice(len(queries), min(BATCH, len(queries)), replace=False)
                # Each query meets the whole batch's neighbours: narrowing brings strangers near.
                ours, theirs = queries[batch], np.unique(near[batch].clip(0))
                same_token, same_pair = (
                    torch.from_numpy(column[ours, None] == column[theirs])
                    for column in (entries.values, entries.columns["pair"])
                )
                asked, keys = (entries.keys_at(rows) @ matrix for rows in (ours, theirs))
                loss(asked, keys, same_token, same_pair, temperature).backward()
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                bar.update()
        return matrix.detach()


def loss(
    queries: Tensor, keys: Tensor, right: Tensor, barred: Tensor, temperature: float
) -> Tensor:
    """Minus the log of the softmax mass on the `right` keys, for the queries that have any."""
    scores = torch.addmm(-keys.square().sum(1), queries, keys.T, alpha=2) / temperature
    log_weights = scores.masked_fill(barred, -FAR).log_softmax(1)
    right = right & ~barred
    mass = log_weights.where(right, -FAR).logsumexp(1)
    return -mass.where(right.any(1), 0).mean()
