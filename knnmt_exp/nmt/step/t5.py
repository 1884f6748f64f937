"""One step of a T5 decoder, original or gated (flan)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from knnmt_exp.nmt.step.cache import AttentionCache
from knnmt_exp.nmt.step.decoder import LeanDecoder, States, fused


def _norm(norm: Any, x: Tensor) -> Tensor:
    return functional.rms_norm(x, norm.weight.shape, norm.weight, norm.variance_epsilon)


class _Block:
    def __init__(self, block: Any) -> None:
        attention, cross, ffn = block.layer
        self.norms = [attention.layer_norm, cross.layer_norm, ffn.layer_norm]
        attention, cross, ffn = attention.SelfAttention, cross.EncDecAttention, ffn.DenseReluDense
        self.qkv, self.self_out = fused(attention.q, attention.k, attention.v), fused(attention.o)
        self.cross_q, self.cross_out = fused(cross.q), fused(cross.o)
        self.source_kv = [cross.k, cross.v]
        self.gated = hasattr(ffn, "wi_0")
        self.up = fused(ffn.wi_0, ffn.wi_1) if self.gated else fused(ffn.wi)
        self.activation, self.down = ffn.act, fused(ffn.wo)

    def feed_forward(self, x: Tensor) -> Tensor:
        if not self.gated:
            return self.down(self.activation(self.up(x)))
        gate, value = self.up(x).chunk(2, -1)
        return self.down(self.activation(gate) * value)


class T5Decoder(LeanDecoder):
    def __init__(self, family: Any, network: Any, tokenizer: Any) -> None:
        config, blocks = network.config, network.decoder.block
        self.blocks = [_Block(block) for block in blocks]
        source_kv = [layer for block in self.blocks for layer in block.source_kv]
        super().__init__(family, network, tokenizer, config.num_heads, source_kv)
        self.output_scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
        attention = blocks[0].layer[0].SelfAttention
        buckets = attention._relative_position_bucket(
            -torch.arange(tokenizer.max_tokens + len(tokenizer.prompt), device=self.device),
            bidirectional=False,
            num_buckets=config.relative_attention_num_buckets,
            max_distance=config.relative_attention_max_distance,
        )
        self.bias_by_distance = attention.relative_attention_bias(buckets).T  # [heads, distance]

    def step(self, tokens: Tensor, cache: AttentionCache) -> States:
        mask = cache.advance()
        mask = mask + self.bias_by_distance[:, None, cache.position - cache.slot_positions]
        x = self.stacks.decoder.embed_tokens(tokens)
        for i, block in enumerate(self.blocks):
            self_norm, cross_norm, ffn_norm = block.norms
            x += block.self_out(
                cache.attend_to_target(i, block.qkv(_norm(self_norm, x)), mask, 1.0)
            )
            x += block.cross_out(
                cache.attend_to_source(i, block.cross_q(_norm(cross_norm, x)), 1.0)
            )
            ffn_input = _norm(ffn_norm, x)
            x += block.feed_forward(ffn_input)
        return States(ffn_input, _norm(self.stacks.decoder.final_layer_norm, x) * self.output_scale)
