"""A loaded translation model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.corpus.tokens import MAX_CHARACTERS_A_TOKEN, length_batches
from knnmt_exp.nmt.checkpoint import Checkpoint
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.families.base import Blocks
from knnmt_exp.nmt.forced import Batch, make_batch
from knnmt_exp.nmt.kernels import kernels_for
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.plain import PlainDecoder
from knnmt_exp.nmt.session import Decoder, KeyLayer
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.nmt.weights import load_network, load_weights, size_of, tensors_of
from knnmt_exp.progress import progress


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
        self._weights = load_weights(checkpoint)
        self.family = family_of(self._weights.config["model_type"])
        self.fingerprint = self._weights.fingerprint
        self.width: int = size_of(checkpoint).width

    @cached_property
    def decoder(self) -> Decoder:
        config, banned, _, tensors = self._weights
        if not self.family.lean:
            plain = PlainDecoder(self.network, self.tokenizer, banned)
            plain.check(self.name, self.width)
            return plain
        blocks = Blocks(config, tensors, banned, kernels_for(self.runtime))
        return self.family.decoder(blocks, self.tokenizer.prompt)

    @cached_property
    def network(self) -> Any:
        """transformers' own module, which a lean family does not need for translating."""
        network = load_network(self.checkpoint, self.runtime).requires_grad_(False)
        for name, tensor in chain(network.named_parameters(), network.named_buffers()):
            if tensor.is_floating_point() and "inv_freq" not in name:  # angles need fp32
                tensor.data = tensor.data.to(self.runtime.dtype)
        return network.to(self.runtime.device)

    def embedding(self) -> Tensor:
        """The decoder's table of token embeddings, in fp32 on the CPU."""
        if not self.family.lean:  # the output layer's, which is always as wide as a key
            return self.family.output_layer(self.network).weight.float().cpu()
        return self._weights.tensors[f"{self.family.embedding}.weight"].float().cpu()

    def force(
        self, sources: Sentences, targets: Sentences, layer: KeyLayer
    ) -> Iterator[tuple[int, Forced]]:
        """Each pair's index with what the model makes of its target, in no set order.

        A pair with an empty target is skipped.
        """
        runtime, decoder = self.runtime, self.decoder
        pairs = [i for i in range(len(targets)) if len(targets[i])]
        lengths = (max(len(sources[i]), len(targets[i])) for i in pairs)
        on_gpu = 16_384 if self.family.lean else 4_096  # others have far larger vocabularies
        grouped = length_batches(lengths, on_gpu if runtime.on_gpu else 512)

        def run(indices: list[int]) -> list[Forced]:
            these = [sources[i] for i in indices], [targets[i] for i in indices]
            prediction = decoder.force(*these)
            labels = torch.tensor([*chain.from_iterable(these[1])], device=runtime.device)
            best_confidence, best = prediction.best(1)
            columns = Forced(
                keys=prediction.state(layer).half(),
                confidence=prediction.log_probs(labels[:, None])[:, 0],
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
        if self.family.lean:
            self._weights = self._weights._replace(tensors=tensors_of(network))
            vars(self).pop("decoder", None)
        else:
            self.network.load_state_dict(network.state_dict())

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
