"""Marian, the architecture of the opus-mt models."""

from typing import Any

from torch import Tensor

from knnmt_exp.nmt.families.bart_like import BartLike
from knnmt_exp.nmt.languages import Direction, required_code


class Marian(BartLike):
    model_type, title = "marian", "Marian"
    starts_with_pad = True

    def positions(self, network: Any, sentence: Tensor) -> Tensor:
        return network.model.decoder.embed_positions(sentence.shape)

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        """A model with many targets is told which by a tag."""
        if tags := getattr(tokenizer, "supported_language_codes", None):
            return f">>{required_code(direction.tgt, [tag.strip('<>') for tag in tags])}<< "
        return ""
