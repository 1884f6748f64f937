"""What a family says about its weights, its tokenizers and transformers' network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from knnmt_exp.nmt.kernels.base import Head, Kernels, Linear, Operation
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.session import Decoder


@dataclass(frozen=True)
class Blocks:
    """Makes the blocks of a transformer from a checkpoint's weights, named as in transformers."""

    config: Mapping[str, Any]
    tensors: Mapping[str, Tensor]
    banned: Sequence[int]  # tokens that the model must never write
    kernels: Kernels

    def get(self, name: str) -> Tensor | None:
        return self.tensors[name].float() if name in self.tensors else None

    def weight(self, module: str) -> Tensor:
        return self.tensors[f"{module}.weight"].float()

    def table(self, tensor: Tensor) -> Tensor:
        return self.kernels.tensor(self.kernels.rows(tensor))

    def linear(self, *modules: str, scale_first: float = 1.0) -> Linear:
        """One product that gives the modules' outputs side by side."""

        def joined(kind: str) -> Tensor:
            first, *others = (self.tensors[f"{module}.{kind}"].float() for module in modules)
            first = first if scale_first == 1 else first * scale_first
            return torch.cat([first, *others]) if others else first

        bias = joined("bias") if f"{modules[0]}.bias" in self.tensors else None
        return self.kernels.linear(joined("weight"), bias)

    def norm(self, module: str, epsilon: float, scale: float = 1.0) -> Operation:
        return self.kernels.norm(self.weight(module) * scale, self.get(f"{module}.bias"), epsilon)

    def head(self, module: str) -> Head:
        weight, bias = self.weight(module), self.get("final_logits_bias")
        if self.banned:
            bias = weight.new_zeros(len(weight)) if bias is None else bias.clone()
            bias[..., list(self.banned)] = -torch.inf
        return self.kernels.head(weight, None if bias is None else bias.flatten())


class Family(ABC):
    model_type: ClassVar[str]  # as config.json has it
    title: ClassVar[str]
    lean: ClassVar[bool] = True  # it has a `decoder` of ours
    decoder_only: ClassVar[bool] = False
    loader: ClassVar[str] = "AutoModelForSeq2SeqLM"
    learning_rate: ClassVar[float] = 5e-5
    starts_with_pad: ClassVar[bool] = False  # otherwise with the end token
    learns_positions: ClassVar[bool] = False
    # Modules of transformers' network
    embedding: ClassVar[str]  # the decoder's
    head: ClassVar[str] = "lm_head"
    time_first: ClassVar[bool] = False  # the decoder's layers see [time, batch, width]

    def decoder(self, blocks: Blocks, prompt: Sequence[int]) -> Decoder:
        raise NotImplementedError("Only a lean family has a decoder of its own.")

    @abstractmethod
    def last_feed_forward(self, network: Any) -> Any:
        """The module whose input is the `ffn_input` key."""

    def output_layer(self, network: Any) -> Any:
        """The module whose input is the `decoder_output` key."""
        return network.get_submodule(self.head)

    def logits(self, network: Any, outputs: Tensor) -> Tensor:
        head = self.output_layer(network)
        bias = getattr(network, "final_logits_bias", getattr(head, "bias", None))
        return functional.linear(outputs, head.weight, None if bias is None else bias.flatten())

    def inputs(self, source: Tensor, mask: Tensor, target: Tensor) -> dict[str, Any]:
        """The network's arguments, for teacher forcing on sentences padded on the right."""
        return {"input_ids": source, "attention_mask": mask, "decoder_input_ids": target}

    def is_computed(self, weight: str) -> bool:
        """Whether this weight holds sinusoids, which each machine works out afresh."""
        return "embed_positions" in weight and not self.learns_positions

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        """What goes before each source, unless the user says otherwise."""
        return ""

    def target_tokenizer(self, tokenizer: Any) -> Any:
        return tokenizer

    def language_prompt(self, tokenizer: Any, start: int, language: int) -> list[int]:
        """What a multilingual model's decoder reads before a target."""
        return [start, language]
