"""Teacher forcing: the decoder's state before each token of a known translation."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from knnmt_exp.corpus.tokens import Tokens
from knnmt_exp.nmt.checkpoint import KeyLayer
from knnmt_exp.nmt.families import Parts

Ids = Sequence[Sequence[int]]


class Batch(NamedTuple):
    source: Tensor  # [sentences, source length]
    source_mask: Tensor
    decoder_input: Tensor  # [sentences, target length]
    places: Tensor  # [tokens]: where in the flattened decoder input each label is predicted
    labels: Tensor  # [tokens]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))


def padded(sentences: Ids, pad: int) -> tuple[Tensor, Tensor]:
    """The ids as one tensor, and the mask of the real ones."""
    ids = pad_sequence([torch.tensor(ids) for ids in sentences], True, pad)
    lengths = torch.tensor([len(sentence) for sentence in sentences])
    return ids, torch.arange(ids.shape[1]) < lengths[:, None]


def make_batch(sources: Ids, targets: Ids, prompt: Sequence[int], pad: int) -> Batch:
    source, source_mask = padded(sources, pad)
    decoder_input, predicts = padded([[*prompt, *target[:-1]] for target in targets], pad)
    predicts[:, : len(prompt) - 1] = False
    labels = torch.tensor([token for target in targets for token in target])
    return Batch(
        source, source_mask.long(), decoder_input, predicts.flatten().nonzero()[:, 0], labels
    )


def batch_of(tokens: Tokens, sentences: Sequence[int], prompt: Sequence[int], pad: int) -> Batch:
    sources, targets = ([side[i] for i in sentences] for side in (tokens.sources, tokens.targets))
    return make_batch(sources, targets, prompt, pad)


class _Reached(Exception):
    """Carries a module's input out of the forward pass, which then skips all that follows."""


@contextmanager
def tap(network: Any, layer: KeyLayer) -> Iterator[Callable[[Batch], Tensor]]:
    """Yield a function from a batch to its [tokens, width] states. Threads may share it."""
    parts = Parts(network)
    inside, thread = layer == "ffn_input", threading.local()

    def stop(_module: object, inputs: tuple[Tensor, ...]) -> None:
        if getattr(thread, "asked", False):  # any other forward pass goes through untouched
            raise _Reached(inputs[0])

    def states(batch: Batch) -> Tensor:
        thread.asked = True
        try:
            # FSMT masks later tokens only when given input_ids and use_cache=False.
            network(
                input_ids=batch.source,
                attention_mask=batch.source_mask,
                decoder_input_ids=batch.decoder_input,
                use_cache=False,
            )
        except _Reached as reached:
            found: Tensor = reached.args[0]
        finally:
            thread.asked = False
        if inside and parts.family.time_first:
            found = found.transpose(0, 1)
        return found.flatten(0, 1).index_select(0, batch.places)

    with (parts.last_ffn if inside else parts.head).register_forward_pre_hook(stop):
        yield states


def logits(network: Any, outputs: Tensor) -> Tensor:
    """Next-token logits from `decoder_output` states."""
    parts = Parts(network)
    return functional.linear(outputs, parts.head.weight, parts.logits_bias)
