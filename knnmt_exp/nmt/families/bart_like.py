"""What the families that descend from BART share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from knnmt_exp.nmt.families.base import Blocks, Family
from knnmt_exp.nmt.kernels.base import Heads, Operation
from knnmt_exp.nmt.transformer import Layer, Stack, Sublayer, Transformer

EPSILON = 1e-5


def sinusoids(positions: Tensor, frequencies: Tensor) -> Tensor:
    """All the sines, and then all the cosines."""
    angles = positions[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], 1).float()


class BartLike(Family):
    embedding = "model.decoder.embed_tokens"
    pre_norm: ClassVar[bool] = False

    def last_feed_forward(self, network: Any) -> Any:
        return network.model.decoder.layers[-1].fc1

    def positions(self, blocks: Blocks, stack: str) -> Tensor:
        """[positions, width]. These are fairseq's, which count on from the pad token's id."""
        config, half = blocks.config, blocks.config["d_model"] // 2
        positions = torch.arange(config["max_position_embeddings"]) + config["pad_token_id"] + 1
        return sinusoids(positions, 10_000 ** (-torch.arange(half) / (half - 1)))

    def decoder(self, blocks: Blocks, prompt: Sequence[int]) -> Transformer:
        encoder, decoder = self._stack(blocks, "encoder"), self._stack(blocks, "decoder")
        crosses = (f"model.decoder.layers.{i}.encoder_attn" for i in range(len(decoder.layers)))
        projections = [blocks.linear(f"{cross}.k_proj", f"{cross}.v_proj") for cross in crosses]
        head = blocks.head(self.head)
        return Transformer(blocks.kernels, encoder, decoder, projections, head, prompt)

    def _stack(self, blocks: Blocks, side: str) -> Stack:
        config, stack = blocks.config, f"model.{side}"
        width, heads = config["d_model"], config[f"{side}_attention_heads"]

        def attention(module: str, projections: str) -> Sublayer:
            into = (f"{module}.{projection}_proj" for projection in projections)
            return Sublayer(
                blocks.norm(f"{module}_layer_norm", EPSILON),
                blocks.linear(*into, scale_first=(width // heads) ** -0.5),
                blocks.linear(f"{module}.out_proj"),
            )

        def layer(module: str) -> Layer:
            return Layer(
                attention(f"{module}.self_attn", "qkv"),
                attention(f"{module}.encoder_attn", "q") if side == "decoder" else None,
                Sublayer(
                    blocks.norm(f"{module}.final_layer_norm", EPSILON),
                    blocks.linear(f"{module}.fc1"),
                    blocks.linear(f"{module}.fc2"),
                ),
            )

        def norm_if_any(module: str) -> Operation | None:
            return blocks.norm(module, EPSILON) if f"{module}.weight" in blocks.tensors else None

        return Stack(
            embedding=blocks.table(blocks.weight(f"{stack}.embed_tokens")),
            embedding_scale=width**0.5 if config["scale_embedding"] else 1.0,
            positions=blocks.table(self.positions(blocks, stack)),
            heads=Heads(heads, width // heads, blocks.table(torch.zeros(1, 1))),
            first_norm=norm_if_any(f"{stack}.layernorm_embedding"),
            layers=[layer(f"{stack}.layers.{i}") for i in range(config[f"{side}_layers"])],
            activation=blocks.kernels.activation(config["activation_function"], gated=False),
            pre_norm=self.pre_norm,
            last_norm=norm_if_any(f"{stack}.layer_norm"),
        )
