"""Training the key reviser on mined pairs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.training.loop import Learner
from knnmt_exp.transforms.reviser import DEFAULTS, Revision
from knnmt_exp.transforms.revision.contrastive import MinedLinks, retrieval_loss
from knnmt_exp.transforms.revision.mining import MinedPairs
from knnmt_exp.transforms.revision.network import Counterparts, Reviser, revision_loss

RETRIEVAL_WEIGHT = 3  # against squared distances in units of the store's scale


class ReviserLearner(Learner):
    """Each batch is read from the memory maps when it is needed."""

    def __init__(
        self, data: Counterparts, pairs: MinedPairs, settings: Revision, seed: int
    ) -> None:
        super().__init__(seed)
        self.data, self.pairs, self.settings = data, pairs, settings
        torch.manual_seed(seed)
        width, self.method = data.upstream.width, DEFAULTS[settings.method]
        inputs = 2 * len(data.stores) * width
        self.reviser = Reviser(inputs, settings.hidden, width, self.method.dropout)
        self.reviser.standardise_for(data)
        self.links = MinedLinks(pairs.path) if settings.method == "contrastive" else None

    def train_plan(self, random: np.random.Generator) -> list[np.ndarray]:
        order, size = random.permutation(len(self.pairs)), self.settings.batch_size
        return np.split(order, range(size, len(order), size))

    def load(self, planned: np.ndarray) -> tuple[Any, ...]:
        pairs = self.pairs
        targets = (torch.from_numpy(each[planned]) for each in (pairs.mean_queries, pairs.margins))
        links = self.links.of(planned, self.data.upstream) if self.links else None
        return self.data.features(pairs.rows[planned]), *targets, links

    def loss(self, batch: tuple[Any, ...], training: bool) -> tuple[Tensor, int]:
        features, mean_queries, margins, links = batch
        keys, shifts = features[:, : mean_queries.shape[1]], self.reviser(features)
        loss = revision_loss(keys, shifts, mean_queries, self.settings.resolved_alpha, margins)
        if links:
            scale = self.data.upstream.header.scale or 1
            loss = loss + RETRIEVAL_WEIGHT * scale * retrieval_loss(keys, shifts, links, scale)
        return loss, len(keys)

    def configure_optimizers(self) -> Any:
        rate, decay = self.settings.resolved_lr, self.method.weight_decay
        optimizer = torch.optim.AdamW(self.parameters(), rate, weight_decay=decay, fused=True)
        last = 1.0 if self.method.published else 0.0
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, last, steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
