"""Teacher forcing on transformers' own network, which training needs for its gradients."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from knnmt_exp.corpus.tokens import Tokens
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.kernels.torch_form import attention_without_cudnn
from knnmt_exp.nmt.session import Ids, KeyLayer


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
    """Ends a forward pass before the output layer."""


def forced_states(network: Any, batch: Batch) -> dict[KeyLayer, Tensor]:
    """The [tokens, width] states at each key layer."""
    family, target = family_of(network.config.model_type), batch.decoder_input
    # FSMT masks later tokens only when given input_ids and use_cache=False.
    inputs = family.inputs(batch.source, batch.source_mask, target) | {"use_cache": False}
    return states_at(network, inputs, target.shape[1], batch.places)


def states_at(
    network: Any, inputs: dict[str, Any], length: int, places: Tensor
) -> dict[KeyLayer, Tensor]:
    """Run the network. `places` count through the last `length` positions of each sentence."""
    family, caller = family_of(network.config.model_type), threading.get_ident()
    found: dict[KeyLayer, Tensor] = {}

    def record(layer: KeyLayer, time_first: bool, _module: object, given: list[Tensor]) -> None:
        if threading.get_ident() == caller:  # another thread's pass goes through untouched
            states = given[0].transpose(0, 1) if time_first else given[0]
            states = states.reshape(len(inputs["attention_mask"]), -1, states.shape[-1])
            found[layer] = states[:, -length:].flatten(0, 1).index_select(0, places)
            if layer == "decoder_output":
                raise _Reached

    feed_forward, head = family.last_feed_forward(network), family.output_layer(network)
    with (
        feed_forward.register_forward_pre_hook(partial(record, "ffn_input", family.time_first)),
        head.register_forward_pre_hook(partial(record, "decoder_output", False)),
        attention_without_cudnn(),
        suppress(_Reached),
    ):
        network(**inputs)
    return found


def logits(network: Any, outputs: Tensor) -> Tensor:
    """Next-token logits from `decoder_output` states."""
    return family_of(network.config.model_type).logits(network, outputs)


def learned_parameters(network: Any) -> list[Any]:
    """Freeze the sinusoids, which a saved model would get afresh, and return the rest."""
    family = family_of(network.config.model_type)
    for name, parameter in network.named_parameters():
        if family.is_computed(name):
            parameter.requires_grad_(False)
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
