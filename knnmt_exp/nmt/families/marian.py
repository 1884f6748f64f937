"""Marian, the architecture of the opus-mt models."""

from typing import Any

import torch
from torch import Tensor

from knnmt_exp.nmt.families.bart_like import BartLike, sinusoids
from knnmt_exp.nmt.families.base import Blocks
from knnmt_exp.nmt.languages import Direction, required_code


class Marian(BartLike):
    model_type, title = "marian", "Marian"
    starts_with_pad = True

    def positions(self, blocks: Blocks, stack: str) -> Tensor:
        half = blocks.config["d_model"] // 2
        frequencies = 10_000 ** (-torch.arange(half, dtype=torch.float64) / half)
        return sinusoids(torch.arange(blocks.config["max_position_embeddings"]), frequencies)

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        """A model with many targets is told which by a tag."""
        if tags := getattr(tokenizer, "supported_language_codes", None):
            return f">>{required_code(direction.tgt, [tag.strip('<>') for tag in tags])}<< "
        return ""
