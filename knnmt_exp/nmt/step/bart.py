"""One step of a BART-like decoder: Marian, FSMT, M2M100, NLLB or mBART."""

from typing import Any

import torch
from torch import Tensor, nn

from knnmt_exp.nmt.step.cache import AttentionCache
from knnmt_exp.nmt.step.decoder import LeanDecoder, States, fused

_UNCHANGED = nn.Identity()


class _Layer:
    def __init__(self, layer: Any, pre_norm: bool) -> None:
        attention, cross = layer.self_attn, layer.encoder_attn
        self.qkv, self.self_out = (
            fused(attention.q_proj, attention.k_proj, attention.v_proj),
            fused(attention.out_proj),
        )
        self.cross_q, self.cross_out = fused(cross.q_proj), fused(cross.out_proj)
        self.source_kv = [cross.k_proj, cross.v_proj]
        self.up, self.activation, self.down = (
            fused(layer.fc1),
            layer.activation_fn,
            fused(layer.fc2),
        )
        norms: list[nn.Module] = [
            layer.self_attn_layer_norm,
            layer.encoder_attn_layer_norm,
            layer.final_layer_norm,
        ]
        unchanged: list[nn.Module] = [_UNCHANGED] * 3
        self.before, self.after = (norms, unchanged) if pre_norm else (unchanged, norms)


class BartDecoder(LeanDecoder):
    def __init__(self, family: Any, network: Any, tokenizer: Any) -> None:
        config, decoder = network.config, network.model.decoder
        self.layers = [_Layer(layer, family.pre_norm) for layer in decoder.layers]
        source_kv = [projection for layer in self.layers for projection in layer.source_kv]
        super().__init__(family, network, tokenizer, config.decoder_attention_heads, source_kv)
        self.scale = (config.d_model // config.decoder_attention_heads) ** -0.5
        self.embedding_scale = 1.0 if family.scales_embeddings_itself else decoder.embed_scale
        self.first_norm = getattr(decoder, "layernorm_embedding", _UNCHANGED)
        self.last_norm = getattr(decoder, "layer_norm", _UNCHANGED)
        # Each family offsets its positions differently, so ask it for a whole sentence's.
        length = config.max_position_embeddings
        sentence = torch.full((1, length), tokenizer.eos, device=self.device)
        self.positions = family.positions(network, sentence).reshape(length, -1)

    def step(self, tokens: Tensor, cache: AttentionCache) -> States:
        mask = cache.advance()
        x = (
            self.stacks.decoder.embed_tokens(tokens) * self.embedding_scale
            + self.positions[cache.position]
        )
        x = self.first_norm(x)
        for i, layer in enumerate(self.layers):
            before, after = layer.before, layer.after
            attention = cache.attend_to_target(i, layer.qkv(before[0](x)), mask, self.scale)
            x = after[0](x + layer.self_out(attention))
            cross = cache.attend_to_source(i, layer.cross_q(before[1](x)), self.scale)
            x = after[1](x + layer.cross_out(cross))
            ffn_input = before[2](x)
            x = after[2](x + layer.down(layer.activation(layer.up(ffn_input))))
        return States(ffn_input, self.last_norm(x))
