"""What a family says about its networks and its tokenizers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.session import Decoder


class Family(ABC):
    model_type: ClassVar[str]  # as config.json has it
    title: ClassVar[str]
    learning_rate: ClassVar[float] = 5e-5
    starts_with_pad: ClassVar[bool] = False  # otherwise with the end token
    learns_positions: ClassVar[bool] = False
    time_first: ClassVar[bool] = False  # the decoder's layers see [time, batch, width]

    @abstractmethod
    def decoder(self, network: Any, tokenizer: Any) -> Decoder: ...

    @abstractmethod
    def last_feed_forward(self, network: Any) -> Any:
        """The module whose input is the `ffn_input` key."""

    def stacks(self, network: Any) -> Any:
        """The module that holds the encoder and the decoder."""
        return network.model

    def head(self, network: Any) -> Any:
        return network.lm_head

    def logits_bias(self, network: Any) -> Tensor | None:
        bias = getattr(network, "final_logits_bias", None)
        return None if bias is None else bias.flatten()

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        """What goes before each source, unless the user says otherwise."""
        return ""

    def target_tokenizer(self, tokenizer: Any) -> Any:
        return tokenizer

    def language_prompt(self, tokenizer: Any, start: int, language: int) -> list[int]:
        """What a multilingual model's decoder reads before a target."""
        return [start, language]
