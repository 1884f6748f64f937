"""T5, original or gated (flan)."""

import math
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families.base import Blocks, Family
from knnmt_exp.nmt.kernels.base import Heads
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.transformer import Layer, Stack, Sublayer, Transformer


class T5(Family):
    model_type, title = "t5", "T5"
    learning_rate = 5e-4
    starts_with_pad = True
    embedding = "decoder.embed_tokens"

    def decoder(self, blocks: Blocks, prompt: Sequence[int]) -> Transformer:
        encoder, decoder = _stack(blocks, "encoder"), _stack(blocks, "decoder")
        crosses = (f"decoder.block.{i}.layer.1.EncDecAttention" for i in range(len(decoder.layers)))
        projections = [blocks.linear(f"{cross}.k", f"{cross}.v") for cross in crosses]
        head = blocks.head(self.head)
        return Transformer(blocks.kernels, encoder, decoder, projections, head, prompt)

    def last_feed_forward(self, network: Any) -> Any:
        return network.decoder.block[-1].layer[-1].DenseReluDense

    def source_prefix(self, config: Any, tokenizer: Any, direction: Direction) -> str:
        tasks = getattr(config, "task_specific_params", None) or {}
        for task, parameters in tasks.items():
            named = re.fullmatch(r"translation_(\w+)_to_(\w+)", task)
            if named and direction.goes(*named.groups()):
                return str(parameters["prefix"])
        raise UserError(
            f"This T5 model lists no task for {direction.src} to {direction.tgt}. Check data.src "
            "and data.tgt, or give its prompt, as in "
            'model.prefix="translate English to German: ".'
        )


def _stack(blocks: Blocks, stack: str) -> Stack:
    config, decodes = blocks.config, stack == "decoder"
    epsilon, gated = config["layer_norm_epsilon"], config["is_gated_act"]

    def sublayer(module: str, part: str, into: Sequence[str], out: str) -> Sublayer:
        return Sublayer(
            blocks.norm(f"{module}.layer_norm", epsilon),
            blocks.linear(*(f"{module}.{part}.{name}" for name in into)),
            blocks.linear(f"{module}.{part}.{out}"),
        )

    def layer(module: str) -> Layer:
        up = ["wi_0", "wi_1"] if gated else ["wi"]
        return Layer(
            sublayer(f"{module}.0", "SelfAttention", "qkv", "o"),
            sublayer(f"{module}.1", "EncDecAttention", "q", "o") if decodes else None,
            sublayer(f"{module}.{2 if decodes else 1}", "DenseReluDense", up, "wo"),
        )

    by_bucket = blocks.weight(f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias")
    buckets = _buckets(len(by_bucket), config["relative_attention_max_distance"], not decodes)
    layers = config["num_decoder_layers" if decodes else "num_layers"]
    scale = config["d_model"] ** -0.5 if decodes and config["scale_decoder_outputs"] else 1.0
    return Stack(
        embedding=blocks.table(blocks.weight(f"{stack}.embed_tokens")),
        heads=Heads(config["num_heads"], config["d_kv"], blocks.table(by_bucket[buckets].T)),
        layers=[layer(f"{stack}.block.{i}.layer") for i in range(layers)],
        activation=blocks.kernels.activation(config["dense_act_fn"], gated),
        pre_norm=True,
        last_norm=blocks.norm(f"{stack}.final_layer_norm", epsilon, scale),
    )


def _buckets(count: int, reach: int, looks_ahead: bool) -> Tensor:
    """The bucket of each distance from -reach to reach.

    Each direction has a bucket for every short distance, and as many for the rest, on a log scale.
    """
    distances = torch.arange(-reach, reach + 1)
    each_way = count // 2 if looks_ahead else count
    short, away = each_way // 2, distances.abs()
    far = (away.clamp_min(short) / short).log() / math.log(reach / short) * (each_way - short)
    buckets = torch.where(away < short, away, (short + far.long()).clamp_max(each_way - 1))
    return buckets + each_way * (distances > 0) if looks_ahead else buckets
