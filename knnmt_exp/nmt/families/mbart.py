"""mBART and mBART-50."""

from typing import Any

from knnmt_exp.nmt.families.bart_like import BartLike


class MBart(BartLike):
    model_type, title = "mbart", "mBART"
    pre_norm = scales_embeddings_itself = learns_positions = True

    def language_prompt(self, tokenizer: Any, start: int, language: int) -> list[int]:
        first_mbart = type(tokenizer).__name__ == "MBartTokenizer"
        return [language] if first_mbart else [start, language]
