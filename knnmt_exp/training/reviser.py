"""Training the key reviser on mined pairs."""

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.revision.mining import Pairs
from knnmt_exp.revision.reviser import Counterparts, Reviser, revision_loss
from knnmt_exp.training.loop import Learner
from knnmt_exp.training.settings import ReviserSettings


class ReviserLearner(Learner):
    """Each batch is read from the memory maps when it is needed."""

    def __init__(
        self, data: Counterparts, pairs: Pairs, settings: ReviserSettings, seed: int
    ) -> None:
        super().__init__(seed)
        self.data, self.pairs, self.settings = data, pairs, settings
        torch.manual_seed(seed)
        self.reviser = Reviser(data.upstream.width, settings.hidden)
        self.reviser.standardise_for(data)

    def train_plan(self, random: np.random.Generator) -> list[np.ndarray]:
        order, size = random.permutation(len(self.pairs)), self.settings.batch_size
        return np.split(order, range(size, len(order), size))

    def load(self, planned: np.ndarray) -> tuple[Tensor, Tensor]:
        features = self.data.features(self.pairs.rows[planned])
        return features, torch.from_numpy(self.pairs.mean_queries[planned]).float()

    def loss(self, batch: tuple[Tensor, Tensor], training: bool) -> tuple[Tensor, int]:
        features, mean_queries = batch
        keys = features[:, : mean_queries.shape[1]]
        shifts = self.reviser(features)
        return revision_loss(keys, shifts, mean_queries, self.settings.alpha), len(keys)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.settings.lr, fused=True)
