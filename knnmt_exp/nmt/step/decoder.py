"""What the T5 and BART-like decoders share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from knnmt_exp.compute.kernels import Linear, frozen_linear
from knnmt_exp.nmt.session import DensePrediction, Ids, KeyLayer
from knnmt_exp.nmt.step.cache import AttentionCache


class States(NamedTuple):
    """The two layers that can serve as keys, each [sentences, beams, width]."""

    ffn_input: Tensor
    decoder_output: Tensor


def padded(sentences: Ids, pad: int) -> tuple[Tensor, Tensor]:
    """The ids as one tensor, and the mask of the real ones."""
    ids = pad_sequence([torch.tensor(ids) for ids in sentences], True, pad)
    lengths = torch.tensor([len(sentence) for sentence in sentences])
    return ids, torch.arange(ids.shape[1]) < lengths[:, None]


def fused(*layers: nn.Linear) -> Linear:
    """One product that gives the layers' outputs side by side."""
    weight = torch.cat([layer.weight for layer in layers])
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return frozen_linear(weight, bias)


class LeanDecoder(ABC):
    """Holds weights only, so threads can share it; each batch has its own cache."""

    def __init__(
        self,
        family: Any,
        network: Any,
        tokenizer: Any,
        heads: int,
        source_kv: Sequence[nn.Linear],
    ) -> None:
        """`source_kv` lists each layer's cross-attention key and value projections in turn."""
        self.stacks, self.tokenizer, self.device = family.stacks(network), tokenizer, network.device
        self._source_kv = fused(*source_kv)
        self._source_shape = (len(source_kv) // 2, 2, heads, -1)
        self._head = frozen_linear(family.head(network).weight, family.logits_bias(network))
        bad_words = network.generation_config.bad_words_ids or []  # Marian bans its pad token
        self._banned = [word[0] for word in bad_words if len(word) == 1]

    @abstractmethod
    def step(self, tokens: Tensor, cache: AttentionCache) -> States:
        """Read one more token of each beam; `tokens` is [sentences, beams]."""

    def start(self, sources: Ids, beams: int, max_length: int) -> "LeanSession":
        """Encode the sources and read all of the prompt but its last token."""
        ids, mask = (tensor.to(self.device) for tensor in padded(sources, self.tokenizer.pad))
        encoded = self.stacks.encoder(input_ids=ids, attention_mask=mask.long())[0]
        source = self._source_kv(encoded.contiguous()).unflatten(2, self._source_shape)
        slots = len(self.tokenizer.prompt) + beams * max_length
        cache = AttentionCache(source.permute(2, 3, 0, 4, 1, 5), mask, slots)
        for token in self.tokenizer.prompt[:-1]:
            self.step(ids.new_full((len(ids), 1), token), cache)
        return LeanSession(self, cache)

    def predict(self, states: Mapping[KeyLayer, Tensor]) -> DensePrediction:
        scores = self._head(states["decoder_output"]).float()
        for token in self._banned:
            scores[:, token].fill_(-torch.inf)
        return DensePrediction(torch.log_softmax(scores, 1, out=scores), states)


@dataclass(frozen=True)
class LeanSession:
    decoder: LeanDecoder
    cache: AttentionCache

    def step(self, tokens: Tensor) -> DensePrediction:
        inside, output = (layer.flatten(0, 1) for layer in self.decoder.step(tokens, self.cache))
        return self.decoder.predict({"ffn_input": inside, "decoder_output": output})

    def reorder(self, parents: Tensor) -> None:
        self.cache.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        self.cache.keep(sentences)
