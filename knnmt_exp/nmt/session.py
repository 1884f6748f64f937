"""How the rest of the package sees a model that translates: a step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

import torch
from torch import Tensor

from knnmt_exp.compute.kernels import top_k

Ids = Sequence[Sequence[int]]
KeyLayer = Literal["ffn_input", "decoder_output"]


class Prediction(Protocol):
    """What the model expects next. There is one row a hypothesis, sentence by sentence."""

    def state(self, layer: KeyLayer) -> Tensor:
        """The [rows, width] fp32 states, which serve as queries."""

    def best(self, n: int) -> tuple[Tensor, Tensor]:
        """The [rows, n] log-probabilities and tokens of the likeliest tokens, best first."""

    def log_probs(self, tokens: Tensor) -> Tensor:
        """The log-probabilities of these [rows, n] tokens."""

    def rows(self, rows: slice) -> "Prediction": ...


class Session(Protocol):
    """One batch of sentences, part way through their translations."""

    def step(self, tokens: Tensor) -> Prediction:
        """Read the [sentences, beams] latest tokens. The first step has one beam."""

    def reorder(self, parents: Tensor) -> None:
        """Beam b of sentence s now continues its beam `parents[s, b]`."""

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences. Each stays in its place or takes a dropped one's."""


class BeamRows(ABC):
    """Whatever has a row for each hypothesis, and must follow the beams."""

    _beams = 1

    def reorder(self, parents: Tensor) -> None:
        if max(self._beams, parents.shape[1]) > 1:
            firsts = torch.arange(len(parents), device=parents.device)[:, None] * self._beams
            self._follow((firsts + parents).flatten())
        self._beams = parents.shape[1]

    def keep(self, sentences: Tensor) -> None:
        beams = torch.arange(self._beams, device=sentences.device)
        self._follow((sentences[:, None] * self._beams + beams).flatten())

    @abstractmethod
    def _follow(self, rows: Tensor) -> None:
        """Go on with these rows, in this order."""


class Decoder(Protocol):
    """Holds weights only, so threads can share it."""

    def start(self, sources: Ids, beams: int, max_length: int) -> Session:
        """Encode the sources and read all of the prompt but its last token."""

    def force(self, sources: Ids, targets: Ids) -> Prediction:
        """What the model expects before each token of these targets, with one row a token."""


class DensePrediction:
    """A prediction from [rows, vocabulary] log-probabilities."""

    def __init__(self, log_probs: Tensor, states: Mapping[KeyLayer, Tensor]) -> None:
        self._log_probs, self._states = log_probs, states
        self._best: tuple[Tensor, Tensor] | None = None

    def state(self, layer: KeyLayer) -> Tensor:
        return self._states[layer].float()

    def best(self, n: int) -> tuple[Tensor, Tensor]:
        if self._best is None or self._best[0].shape[1] < n:
            self._best = top_k(self._log_probs, n)
        return self._best[0][:, :n], self._best[1][:, :n]

    def log_probs(self, tokens: Tensor) -> Tensor:
        return self._log_probs.gather(1, tokens)

    def rows(self, rows: slice) -> "DensePrediction":
        states = {layer: state[rows] for layer, state in self._states.items()}
        return DensePrediction(self._log_probs[rows], states)
