"""Training a learned combiner on features of dev that were worked out once."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.combiners.learned import Evidence, Learned, LearnedSettings
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.training.loop import Learner

HELD_OUT_ONE_IN = 5
Features = Mapping[str, Tensor]  # each has one row for each token of dev


def _no_keys() -> Tensor:
    raise NotImplementedError("The cached features hold no keys.")


class CombinerLearner(Learner):
    """Minimises the mixture's loss on the references. Every fifth sentence picks the epoch."""

    has_dev = True

    def __init__(
        self, combiner: Learned, features: Features, settings: LearnedSettings, seed: int
    ) -> None:
        super().__init__(seed)
        self.combiner, self.features, self.settings = combiner, features, settings
        numbers = features["sentences"].unique(return_inverse=True)[1].numpy()
        held_out = numbers % HELD_OUT_ONE_IN == 0
        self._train_rows, self._dev_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def train_plan(self, random: np.random.Generator) -> list[np.ndarray]:
        order, size = random.permutation(self._train_rows), self.settings.batch_size
        return np.split(order, range(size, len(order), size))

    def dev_plan(self) -> list[np.ndarray]:
        return [self._dev_rows]

    def load(self, planned: np.ndarray) -> Features:
        return {name: values[planned] for name, values in self.features.items()}

    def loss(self, batch: Features, training: bool) -> tuple[Tensor, int]:
        found = Neighbours(
            batch["ids"], batch["distances"], batch["tokens"], batch["valid"], _no_keys
        )
        evidence = Evidence(found, batch["now"], batch["then"], batch["top"])
        labels, log_probs = batch["labels"], batch["label_log_probs"]
        if training:
            evidence = self.combiner.perturbed(evidence, labels, log_probs, self.global_step)
        shares = self.combiner.weigh(evidence)
        retrieved = (shares * (evidence.neighbours.tokens == labels[:, None])).sum(1)
        probs = retrieved + (1 - shares.sum(1)).clamp_min(0) * log_probs.exp()
        return -(probs + 1e-12).log().mean(), len(labels)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.settings.lr, betas=(0.9, 0.98))
