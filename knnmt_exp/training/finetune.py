"""Fine-tuning a translation model on one domain."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.runtime import release_freed_memory
from knnmt_exp.corpus.tokens import Tokens
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.forced import Batch, batch_of, forced_states, learned_parameters, logits
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.training.loop import Learner
from knnmt_exp.training.settings import FinetuneSettings
from knnmt_exp.training.smoothed_loss import smoothed_loss

Planned = tuple[Tokens, list[int]]
RELEASE_EVERY = 24  # steps


class Finetuner(Learner):
    """Adam with a linear warm-up and decay. The dev loss is not smoothed."""

    def __init__(
        self,
        network: Any,
        tokenizer: Tokenizer,
        train: Tokens,
        dev: Tokens | None,
        settings: FinetuneSettings,
        seed: int,
    ) -> None:
        super().__init__(seed)
        self.network, self.settings = network.train(settings.dropout), settings
        self.prompt, self.pad = tokenizer.prompt, tokenizer.pad
        self.train_tokens, self.dev_tokens, self.has_dev = train, dev, dev is not None
        self._learned = learned_parameters(network)

    def _plan(self, tokens: Tokens | None) -> list[Planned]:
        if tokens is None:
            return []
        return [(tokens, batch) for batch in tokens.batches(self.settings.batch_tokens)]

    def train_plan(self, random: np.random.Generator) -> list[Planned]:
        batches = self._plan(self.train_tokens)
        return [batches[i] for i in random.permutation(len(batches))]

    def dev_plan(self) -> list[Planned]:
        return self._plan(self.dev_tokens)

    def load(self, planned: Planned) -> Batch:
        return batch_of(*planned, self.prompt, self.pad)

    def loss(self, batch: Batch, training: bool) -> tuple[Tensor, int]:
        # From the states, so that padding never meets the vocabulary.
        scores = logits(self.network, forced_states(self.network, batch)["decoder_output"])
        smoothing = self.settings.label_smoothing if training else 0.0
        return smoothed_loss(scores, batch.labels, smoothing), len(batch.labels)

    def on_train_batch_end(self, *_: object) -> None:
        if self.global_step % RELEASE_EVERY == 0:
            release_freed_memory()

    def configure_optimizers(self) -> Any:
        rate = self.settings.lr
        if rate == "auto":
            rate = family_of(self.network.config.model_type).learning_rate
        optimizer = torch.optim.Adam(self._learned, rate, betas=(0.9, 0.98), fused=True)
        steps = self.trainer.estimated_stepping_batches
        warmup = max(1, math.ceil(self.settings.warmup * steps))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps - warmup + 1))
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
