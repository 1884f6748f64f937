"""Online tuning: one gradient step on each post-edit."""

import torch

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.decoding.translator import SearchSettings, Translation, Translator
from knnmt_exp.nmt.checkpoint import Checkpoint
from knnmt_exp.nmt.forced import forced_states, learned_parameters, logits
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.weights import load_network


class OnlineTuner:
    """Has a model of its own, so a new tuner is a reset."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        direction: Direction,
        runtime: Runtime,
        search: SearchSettings,
        rate: float,
    ) -> None:
        self._translator = Translator(Model(checkpoint, direction, runtime), search)
        self._network = load_network(checkpoint, runtime).to(runtime.device)  # stays in fp32
        self._optimizer = torch.optim.Adam(learned_parameters(self._network), rate, fused=True)

    def translate(self, source: str) -> Translation:
        return self._translator.translate([source])[0]

    def accept(self, source: str, correction: str) -> None:
        model = self._translator.model
        batch = model.pair_batch(source, correction)
        if batch is None:
            return
        with model.runtime.for_training.autocast():
            states = forced_states(self._network, batch)["decoder_output"]
            loss = torch.nn.functional.cross_entropy(logits(self._network, states), batch.labels)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        model.take_weights(self._network)
