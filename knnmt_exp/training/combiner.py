"""Training a learned combiner on features that were worked out once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from knnmt_exp.combiners.learned import Features, Learned
from knnmt_exp.training.loop import Learner

HELD_OUT_ONE_IN = 5


class CombinerLearner(Learner):
    """Minimises the mixture's loss on the references. Every fifth sentence picks the epoch."""

    has_dev = True

    def __init__(
        self, combiner: Learned, network: nn.Module, features: Features, seed: int
    ) -> None:
        super().__init__(seed)
        self.combiner, self.network, self.features = combiner, network, features
        numbers = features["sentences"].unique(return_inverse=True)[1].numpy()
        held_out = numbers % HELD_OUT_ONE_IN == 0
        self._train_rows, self._dev_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def train_plan(self, random: np.random.Generator) -> list[np.ndarray]:
        order, size = random.permutation(self._train_rows), self.combiner.batch_size
        return np.split(order, range(size, len(order), size))

    def dev_plan(self) -> list[np.ndarray]:
        return [self._dev_rows]

    def load(self, planned: np.ndarray) -> Features:
        return {name: values[planned] for name, values in self.features.items()}

    def loss(self, batch: Features, training: bool) -> tuple[Tensor, int]:
        if training:
            progress = self.global_step / self.trainer.estimated_stepping_batches
            batch = self.combiner.perturbed(self.network, batch, progress)
        shares, labels, log_probs = self.network(batch), batch["labels"], batch["label_log_probs"]
        retrieved = (shares * (batch["tokens"] == labels[:, None])).sum(1)
        probs = retrieved + (1 - shares.sum(1)).clamp_min(0) * log_probs.exp()
        return -(probs + 1e-12).log().mean(), len(labels)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)

    def configure_optimizers(self) -> Any:
        rate, steps = self.combiner.lr, int(self.trainer.estimated_stepping_batches)
        optimizer = torch.optim.Adam(self.parameters(), rate, betas=(0.9, 0.98))
        if not self.combiner.anneals:
            return optimizer
        # A step to spare, since Lightning also steps the schedule after the last batch.
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps + 1)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
