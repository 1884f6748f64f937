"""An encoder-decoder transformer on flat rows. Every family is this, with its own weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.nmt.kernels.base import (
    Attention,
    Head,
    Heads,
    Kernels,
    Linear,
    Operation,
    Rows,
    Source,
)
from knnmt_exp.nmt.session import Ids, KeyLayer, Prediction


class Sublayer(NamedTuple):
    """Attention or a feed-forward network: what lies between `into` and `out` tells them apart."""

    norm: Operation
    into: Linear
    out: Linear


class Layer(NamedTuple):
    self_attention: Sublayer
    cross_attention: Sublayer | None
    feed_forward: Sublayer


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder."""

    embedding: Tensor
    heads: Heads
    layers: list[Layer]
    activation: Operation
    pre_norm: bool
    embedding_scale: float = 1.0
    positions: Tensor | None = None
    first_norm: Operation | None = None
    last_norm: Operation | None = None

    def embed(self, tokens: Tensor, positions: Tensor | int) -> Tensor:
        x = self.embedding.index_select(0, tokens)
        if self.positions is None:
            return x
        return torch.add(self.positions[positions], x, alpha=self.embedding_scale)

    def __call__(
        self, x: Rows, to_itself: Attention, to_source: Attention | None = None
    ) -> tuple[Rows, Rows]:
        """From embeddings to the input of the last feed-forward network, and the output."""
        x = self.first_norm(x) if self.first_norm else x
        attentions = to_itself, to_source, lambda _, hidden: self.activation(hidden)
        for number, layer in enumerate(self.layers):
            for sublayer, between in zip(layer, attentions, strict=True):
                if sublayer and between:
                    inside = sublayer.norm(x) if self.pre_norm else x
                    x = sublayer.out(between(number, sublayer.into(inside)), x)
                    x = x if self.pre_norm else sublayer.norm(x)
        return inside, self.last_norm(x) if self.last_norm else x


@dataclass(frozen=True)
class Transformer:
    kernels: Kernels
    encoder: Stack
    decoder: Stack
    source_projections: list[Linear]  # to each decoder layer's keys and values
    head: Head
    prompt: Sequence[int]

    def start(self, sources: Ids, beams: int, max_length: int) -> "_Session":
        session = _Session(self, sources, beams, len(self.prompt) + max_length)
        for token in self.prompt[:-1]:
            session.read(torch.full((len(sources), 1), token, device=self.kernels.device))
        return session

    def force(self, sources: Ids, targets: Ids) -> Prediction:
        inputs = [[*self.prompt, *target[:-1]] for target in targets]
        lengths, source = [*map(len, inputs)], self.encode(sources)
        x, positions = self._embed(self.decoder, inputs)
        to_itself = self.kernels.within(self.decoder.heads, lengths, causal=True)
        states = self.states(x, to_itself, source.attention(lengths))
        if len(self.prompt) > 1:
            predicting = torch.from_numpy(np.flatnonzero(positions >= len(self.prompt) - 1))
            states = {layer: state[predicting] for layer, state in states.items()}
        return self.head(states)

    def encode(self, sources: Ids) -> Source:
        lengths = [*map(len, sources)]
        encoded = map(self._encode, _runs(sources, self.kernels.tokens_at_once))
        return self.kernels.source(self.decoder.heads, lengths, encoded, self.source_projections)

    def _encode(self, sources: Ids) -> Rows:
        to_itself = self.kernels.within(self.encoder.heads, [*map(len, sources)], causal=False)
        return self.encoder(self._embed(self.encoder, sources)[0], to_itself)[1]

    def states(self, x: Rows, to_itself: Attention, to_source: Attention) -> dict[KeyLayer, Tensor]:
        ffn_input, output = map(self.kernels.tensor, self.decoder(x, to_itself, to_source))
        return {"ffn_input": ffn_input, "decoder_output": output}

    def _embed(self, stack: Stack, sentences: Ids) -> tuple[Rows, np.ndarray]:
        tokens = np.fromiter(chain.from_iterable(sentences), np.int64)
        positions = np.concatenate([np.arange(len(sentence)) for sentence in sentences])
        on_device = (torch.from_numpy(ids).to(self.kernels.device) for ids in (tokens, positions))
        return self.kernels.rows(stack.embed(*on_device)), positions


def _runs(sentences: Ids, tokens: int) -> Iterator[Ids]:
    """Consecutive sentences, with about so many tokens in each run."""
    ends = accumulate(map(len, sentences))
    for _, run in groupby(sentences, lambda _: next(ends) // tokens):
        yield list(run)


class _Session:
    def __init__(self, model: Transformer, sources: Ids, beams: int, positions: int) -> None:
        self._model, self._source, self._position = model, model.encode(sources), 0
        heads, layers = model.decoder.heads, len(model.decoder.layers)
        self._history = model.kernels.history(heads, layers, len(sources), beams, positions)

    def read(self, tokens: Tensor) -> Mapping[KeyLayer, Tensor]:
        model = self._model
        x = model.kernels.rows(model.decoder.embed(tokens.flatten(), self._position))
        self._position += 1
        return model.states(x, self._history.advance(), self._source.attention(tokens.shape[1]))

    def step(self, tokens: Tensor) -> Prediction:
        return self._model.head(self.read(tokens))

    def reorder(self, parents: Tensor) -> None:
        self._history.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        self._source.keep(sentences)
        self._history.keep(sentences)
