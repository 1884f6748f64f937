"""A loaded translation model."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.corpus.tokens import MAX_CHARACTERS_A_TOKEN, Tokens, length_batches
from knnmt_exp.nmt.checkpoint import Checkpoint, KeyLayer
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.forced import Batch, batch_of, forced_states, logits, make_batch, tap
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.session import Decoder
from knnmt_exp.nmt.tokenizer import Tokenizer, pretrained
from knnmt_exp.progress import progress

Keep = Callable[[Tensor, np.ndarray], Tensor]  # from a batch's [tokens, n] values and their rows


def load_network(checkpoint: Checkpoint, runtime: Runtime) -> Any:
    """The Hugging Face module, in fp32 and still on the CPU."""
    fused_is_slower = not runtime.on_gpu and runtime.dtype == torch.bfloat16
    return pretrained(
        transformers.AutoModelForSeq2SeqLM,
        checkpoint,
        dtype=torch.float32,
        attn_implementation="eager" if fused_is_slower else None,
    )


class Size(NamedTuple):
    parameters: int
    width: int


@cache
def size_of(checkpoint: Checkpoint) -> Size:
    """Read from the configuration alone."""
    config = pretrained(transformers.AutoConfig, checkpoint)
    with torch.device("meta"):
        network = transformers.AutoModelForSeq2SeqLM.from_config(config)
    return Size(network.num_parameters(), config.d_model)


def fingerprint(network: Any) -> str:
    """A digest of the learned weights, the same wherever and however they were saved."""
    hasher = hashlib.sha256()
    for name, weight in network.named_parameters():
        if "embed_positions" not in name:  # sinusoids are recomputed on each machine
            hasher.update(weight.detach().contiguous().numpy().data)
    return hasher.hexdigest()[:24]


class Sentences(Protocol):
    """Token ids, such as a list of lists."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Sequence[int]: ...


class Forced(NamedTuple):
    """The model's view before each token of a known target. All are on the CPU."""

    keys: Tensor  # [tokens, width], fp16
    confidence: Tensor  # the token's log-probability
    best: Tensor  # the model's likeliest token, int32
    best_confidence: Tensor  # and that one's log-probability


class Model:
    """A frozen network and its tokenizer, ready for inference."""

    def __init__(self, checkpoint: Checkpoint, direction: Direction, runtime: Runtime) -> None:
        self.name, self.direction, self.runtime = checkpoint.name, direction, runtime
        self.checkpoint, self.tokenizer = checkpoint, Tokenizer(checkpoint, direction)
        network = load_network(checkpoint, runtime).requires_grad_(False)
        self.family = family_of(network.config.model_type)
        self.fingerprint = fingerprint(network)
        self.width: int = network.config.d_model
        self.network = network.to(runtime.device, runtime.dtype)

    @cached_property
    def decoder(self) -> Decoder:
        return self.family.decoder(self.network, self.tokenizer)

    def embedding(self) -> Tensor:
        """The decoder's table of token embeddings, in fp32 on the CPU."""
        return self.family.stacks(self.network).decoder.embed_tokens.weight.detach().float().cpu()

    def force(
        self, sources: Sentences, targets: Sentences, layer: KeyLayer
    ) -> Iterator[tuple[int, Forced]]:
        """Each pair's index with what the model makes of its target, in no set order.

        A pair with an empty target is skipped.
        """
        runtime, tokenizer, decoder = self.runtime, self.tokenizer, self.decoder
        pairs = [i for i in range(len(targets)) if len(targets[i])]
        lengths = (max(len(sources[i]), len(targets[i])) for i in pairs)
        grouped = length_batches(lengths, 16_384 if runtime.on_gpu else 1_024)

        def run(indices: list[int]) -> list[Forced]:
            these = [sources[i] for i in indices], [targets[i] for i in indices]
            batch = make_batch(*these, tokenizer.prompt, tokenizer.pad).to(runtime.device)
            prediction = decoder.predict(forced_states(self.network, batch))
            best_confidence, best = prediction.best(1)
            columns = Forced(
                keys=prediction.state(layer).half(),
                confidence=prediction.log_probs(batch.labels[:, None])[:, 0],
                best=best[:, 0].int(),
                best_confidence=best_confidence[:, 0],
            )
            return list(map(Forced, *(c.cpu().split([*map(len, these[1])]) for c in columns)))

        batches = [[pairs[i] for i in batch] for batch in grouped]
        with progress("encoding", len(pairs), "pairs") as bar:
            for indices, found in map_batches(run, batches, runtime):
                yield from zip(indices, found, strict=True)
                bar.update(len(indices))

    def take_weights(self, network: Any) -> None:
        """Become a copy of a network that is being trained."""
        self.network.load_state_dict(network.state_dict())
        vars(self).pop("decoder", None)

    def pair_batch(self, source: str, target: str) -> Batch | None:
        """One pair for teacher forcing; None if a side is blank or too long."""
        tokenizer, texts = self.tokenizer, (source.strip(), target.strip())
        if not all(
            0 < len(text) <= tokenizer.max_tokens * MAX_CHARACTERS_A_TOKEN for text in texts
        ):
            return None
        sources, targets = tokenizer.encode_sources(texts[:1]), tokenizer.encode_targets(texts[1:])
        if max(len(sources[0]), len(targets[0])) > tokenizer.max_tokens:
            return None
        return make_batch(sources, targets, tokenizer.prompt, tokenizer.pad).to(self.runtime.device)

    def keys(self, tokens: Tokens, layer: KeyLayer) -> Iterator[tuple[int, Tensor]]:
        """Each sentence's index with its [target tokens, width] fp16 keys, in no set order."""
        return self._forced(tokens, layer, lambda states, _: states.half())

    def predictions(self, tokens: Tokens, keep: Keep) -> Iterator[tuple[int, Tensor]]:
        """Likewise, what `keep` takes from the log-probabilities before each target token."""

        def kept(states: Tensor, rows: np.ndarray) -> Tensor:
            return keep(logits(self.network, states).float().log_softmax(1), rows)

        return self._forced(tokens, "decoder_output", kept)

    def _forced(self, tokens: Tokens, layer: KeyLayer, keep: Keep) -> Iterator[tuple[int, Tensor]]:
        device, tokenizer, offsets = self.runtime.device, self.tokenizer, tokens.targets.offsets
        batches = tokens.batches(16_384 if self.runtime.on_gpu else 1_024)
        with tap(self.network, layer) as states, progress("encoding", len(tokens), "pairs") as bar:

            def run(sentences: list[int]) -> tuple[Tensor, ...]:
                batch = batch_of(tokens, sentences, tokenizer.prompt, tokenizer.pad).to(device)
                rows = [np.arange(offsets[i], offsets[i + 1]) for i in sentences]
                return keep(states(batch), np.concatenate(rows)).cpu().split([*map(len, rows)])

            for sentences, kept in map_batches(run, batches, self.runtime):
                yield from zip(sentences, kept, strict=True)
                bar.update(len(sentences))
