"""The attention cache of a batch of beams. Reordering the beams copies none of it."""

import torch
from torch import Tensor
from torch.nn import functional


class AttentionCache:
    """A sentence's beams share one list of slots, and each step adds a slot for every beam.

    A beam attends to the slots of its ancestors through its row of `ancestry`, so following a
    beam back means gathering one row of that mask.
    """

    def __init__(self, source: Tensor, source_mask: Tensor, slots: int) -> None:
        # source, target: [layers, key or value, sentences, heads, slots, head width]
        dtype = torch.float32 if source.is_cpu else source.dtype
        self.source = source.to(dtype, memory_format=torch.contiguous_format).contiguous()
        self.source_mask = source_mask.to(dtype).log()[:, None, None]
        self.target = self.source.new_empty(*source.shape[:4], slots, source.shape[5])
        self.ancestry = self.source.new_empty(len(source_mask), 1, 0)  # [sentences, beams, slots]
        self.slot_positions = source.new_empty(0, dtype=torch.long)
        self.position = -1

    def advance(self) -> Tensor:
        """Open the next position's slots. Return the [sentences, 1, beams, slots] mask."""
        sentences, beams, _ = self.ancestry.shape
        self.position += 1
        itself = torch.eye(beams, dtype=self.ancestry.dtype, device=self.ancestry.device).log()
        self.ancestry = torch.cat([self.ancestry, itself.expand(sentences, -1, -1)], 2)
        self.slot_positions = functional.pad(self.slot_positions, (0, beams), value=self.position)
        return self.ancestry[:, None]

    def attend_to_target(self, layer: int, qkv: Tensor, mask: Tensor, scale: float) -> Tensor:
        """Self-attention for [sentences, beams, 3 x width] fused queries, keys and values."""
        _, beams, used = self.ancestry.shape
        heads = qkv.unflatten(2, (3, self.target.shape[3], -1)).permute(2, 0, 3, 1, 4)
        stored = self.target[layer, ..., :used, :]
        stored[..., -beams:, :] = heads[1:]
        return _attend(heads[0], stored, mask, scale)

    def attend_to_source(self, layer: int, queries: Tensor, scale: float) -> Tensor:
        heads = queries.unflatten(2, (self.source.shape[3], -1)).transpose(1, 2)
        return _attend(heads, self.source[layer], self.source_mask, scale)

    def reorder(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry.take_along_dim(parents[:, :, None], 1)

    def keep(self, sentences: Tensor) -> None:
        """Keep these sentences. Each stays in its place or takes a dropped one's."""
        count, used = len(sentences), self.ancestry.shape[2]
        for place, sentence in enumerate(sentences.tolist()):
            if place != sentence:
                self.source[:, :, place] = self.source[:, :, sentence]
                self.target[:, :, place, :, :used] = self.target[:, :, sentence, :, :used]
        self.source, self.target = self.source[:, :, :count], self.target[:, :, :count]
        self.source_mask, self.ancestry = self.source_mask[sentences], self.ancestry[sentences]


def _attend(queries: Tensor, stored: Tensor, mask: Tensor, scale: float) -> Tensor:
    keys, values = stored.unbind()
    if queries.is_cpu:  # for so few queries, two fp32 products beat the fused kernel threefold
        scores = torch.add(mask, queries.float() @ keys.mT, alpha=scale)
        mixed = (scores.softmax(3) @ values).to(queries.dtype)
    else:
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    return mixed.transpose(1, 2).flatten(2)
