"""Any other model that transformers can generate with. It runs on transformers' own network."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families.base import Family
from knnmt_exp.nmt.families.t5 import T5
from knnmt_exp.nmt.languages import Direction, language_name, language_tokens

FEED_FORWARD = {"mlp", "fc1", "DenseReluDense", "feed_forward", "ffn", "block_sparse_moe"}


class Plain(Family):
    lean = False
    learns_positions = True

    def last_feed_forward(self, network: Any) -> Any:
        named = network.get_decoder().named_modules()
        found = [(name, each) for name, each in named if name.split(".")[-1] in FEED_FORWARD]
        if not found:
            raise ValueError("none of its modules is named like a feed-forward network")
        return min(reversed(found), key=lambda each: each[0].count("."))[1]  # not an expert's

    def output_layer(self, network: Any) -> Any:
        return network.get_output_embeddings()

    def logits(self, network: Any, outputs: Tensor) -> Tensor:
        """Cohere and Granite scale them, and Gemma 2 caps them."""
        config, scores = (
            network.config.get_text_config(decoder=True),
            super().logits(network, outputs),
        )
        times, over, cap = (
            getattr(config, name, None)
            for name in ("logit_scale", "logits_scaling", "final_logit_softcapping")
        )
        scores = scores * ((times or 1) / (over or 1)) if times or over else scores
        return cap * (scores / cap).tanh() if cap else scores


class EncoderDecoder(Plain):
    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        if language_tokens(tokenizer):
            return ""
        with suppress(UserError):
            return T5().source_prefix(config, tokenizer, direction)
        raise UserError(
            f"Nothing in this {config.model_type} model says that it translates {direction.src} to "
            f"{direction.tgt}. If it was trained to, give its prompt as model.prefix=..., or "
            "model.prefix=\"''\" if it needs none."
        )


class DecoderOnly(Plain):
    loader = "AutoModelForCausalLM"
    decoder_only = True
    learning_rate = 2e-5

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        src, tgt = map(language_name, (direction.src, direction.tgt))
        if tokenizer.chat_template:
            return f"Translate from {src} to {tgt}. Reply with the translation only.\n\n"
        return f"{src}: {{source}}\n{tgt}:"

    def inputs(self, source: Tensor, mask: Tensor, target: Tensor) -> dict[str, Any]:
        """One sequence. The source's padding moves to the left, so that the target follows it."""
        order = mask.argsort(dim=1, stable=True)
        mask = torch.cat([mask.gather(1, order), torch.ones_like(target)], 1)
        return {
            "input_ids": torch.cat([source.gather(1, order), target], 1),
            "attention_mask": mask,
            "position_ids": (mask.cumsum(1) - 1).clamp_min(0),
        }
