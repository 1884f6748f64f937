"""A step on transformers' own network and cache, for a family that has no lean one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.forced import forced_states, logits, make_batch, padded, states_at
from knnmt_exp.nmt.session import BeamRows, DensePrediction, Ids, KeyLayer, Prediction
from knnmt_exp.nmt.tokenizer import Tokenizer

TOLERANCE = {torch.float32: 0.01, torch.bfloat16: 0.25}  # of the log-probabilities' spread


@dataclass(frozen=True)
class PlainDecoder:
    network: Any
    tokenizer: Tokenizer
    banned: Sequence[int]

    def start(self, sources: Ids, beams: int, max_length: int) -> "_Session":
        return _Session(self, sources)

    def force(self, sources: Ids, targets: Ids) -> Prediction:
        batch = make_batch(sources, targets, self.tokenizer.prompt, self.tokenizer.pad)
        return self.predict(forced_states(self.network, batch.to(self.network.device)))

    def predict(self, states: Mapping[KeyLayer, Tensor]) -> Prediction:
        scores, tokenizer = logits(self.network, states["decoder_output"]).float(), self.tokenizer
        if self.banned:
            scores[:, self.banned] = -torch.inf
        log_probs = scores.log_softmax(1)
        if others := tokenizer.other_ends:  # the search knows one end, which stands for them all
            log_probs[:, tokenizer.eos] = log_probs[:, [tokenizer.eos, *others]].amax(1)
            log_probs[:, others] = -torch.inf
        return DensePrediction(log_probs, states)

    @torch.inference_mode()
    def check(self, name: str, width: int) -> None:
        """Refuse a network whose padded, reordered steps do not give its own forward pass."""
        try:
            self._check(width)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # each architecture has its own way to fail
            raise UserError(
                f"{name} cannot be run a step at a time: {error}. Choose another model."
            ) from error

    def _check(self, width: int) -> None:
        network, tokenizer, device = self.network, self.tokenizer, self.network.device
        sources = tokenizer.encode_sources(["a", "a b c d"])
        tokens = [tokenizer.prompt[-1], *tokenizer.encode_targets(["e f g"])[0][:2]]
        session = self.start(sources, 1, len(tokens))
        for token in tokens:  # the sentences swap places after each
            states = session.read(torch.full((2, 1), token, device=device))
            session.keep(torch.tensor([1, 0], device=device))
        if any(each.shape[1] != width for each in states.values()):
            raise ValueError("its last layers differ in width")
        ours = logits(network, states["decoder_output"])[(len(tokens) - 1) % 2]
        alone = make_batch(sources[:1], [[*tokens[1:], 0]], tokenizer.prompt, tokenizer.pad)
        inputs = family_of(network.config.model_type).inputs(*alone.to(device)[:3])
        theirs = network(**inputs, use_cache=False).logits[0, -1]
        ours, theirs = (each.float().log_softmax(0) for each in (ours, theirs))
        if not (ours - theirs).std() <= TOLERANCE[network.dtype] * theirs.std():
            raise ValueError("its steps differ from its forward pass")


class _Session(BeamRows):
    """Every tensor has a row for each hypothesis."""

    def __init__(self, decoder: PlainDecoder, sources: Ids) -> None:
        from transformers import DynamicCache, EncoderDecoderCache

        network, tokenizer = decoder.network, decoder.tokenizer
        self._decoder = decoder
        self._family = family_of(network.config.model_type)
        self._source, self._mask = (e.to(network.device) for e in padded(sources, tokenizer.pad))
        self._mask = self._mask.long()
        self._unread: list[int] | None = tokenizer.prompt[:-1]
        self._cache: Any = DynamicCache(config=network.config)
        is_renamed = "cache" in signature(network.forward).parameters  # by later transformers
        self._cache_name = "cache" if is_renamed else "past_key_values"
        self._encoded: Any = None
        if not self._family.decoder_only:
            self._cache = EncoderDecoderCache(self._cache, DynamicCache())
            encode = network.get_encoder()
            self._encoded = encode(input_ids=self._source, attention_mask=self._mask)

    def read(self, tokens: Tensor) -> Mapping[KeyLayer, Tensor]:
        tokens = tokens.reshape(-1, 1)
        inputs = self._beside_source(tokens) if self._encoded else self._after_source(tokens)
        self._unread = None
        last = torch.arange(len(tokens), device=tokens.device)
        inputs |= {self._cache_name: self._cache, "use_cache": True}
        return states_at(self._decoder.network, inputs, 1, last)

    def _beside_source(self, tokens: Tensor) -> dict[str, Any]:
        if self._unread:
            tokens = torch.cat([tokens.new_tensor(self._unread).expand(len(tokens), -1), tokens], 1)
        return {
            "encoder_outputs": self._encoded,
            "attention_mask": self._mask,
            "decoder_input_ids": tokens,
        }

    def _after_source(self, tokens: Tensor) -> dict[str, Any]:
        if self._unread is not None:
            inputs = self._family.inputs(self._source, self._mask, tokens)
        else:
            inputs = {
                "input_ids": tokens,
                "attention_mask": torch.cat([self._mask, torch.ones_like(tokens)], 1),
                "position_ids": self._mask.sum(1, keepdim=True),
            }
        self._mask = inputs["attention_mask"]
        return inputs

    def step(self, tokens: Tensor) -> Prediction:
        return self._decoder.predict(self.read(tokens))

    def _follow(self, rows: Tensor) -> None:
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]
        if self._encoded:
            states = self._encoded.last_hidden_state[rows]
            self._encoded = type(self._encoded)(last_hidden_state=states)
