"""mBART and mBART-50."""

from typing import Any

from torch import Tensor

from knnmt_exp.nmt.families.bart_like import BartLike
from knnmt_exp.nmt.families.base import Blocks


class MBart(BartLike):
    model_type, title = "mbart", "mBART"
    pre_norm = learns_positions = True

    def positions(self, blocks: Blocks, stack: str) -> Tensor:
        return blocks.weight(f"{stack}.embed_positions")[2:]  # the first two are never used

    def language_prompt(self, tokenizer: Any, start: int, language: int) -> list[int]:
        first_mbart = type(tokenizer).__name__ == "MBartTokenizer"
        return [language] if first_mbart else [start, language]
