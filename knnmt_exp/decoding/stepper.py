"""The step that beam search drives: the model, then retrieval if there is any."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from knnmt_exp.combiners.base import Combiner, mix
from knnmt_exp.memory.datastore import Owner
from knnmt_exp.memory.neighbours import Searchable
from knnmt_exp.nmt.step.cache import AttentionCache
from knnmt_exp.nmt.step.decoder import Decoder, States


@dataclass(frozen=True)
class Retrieval:
    """One memory for all sentences."""

    memory: Searchable
    owner: Owner
    combiner: Combiner
    k: int

    def adjust(self, states: States, log_probs: Tensor) -> None:
        neighbours = self.memory.search(getattr(states, self.owner.layer).flatten(0, 1), self.k)
        mix(log_probs, neighbours, self.combiner(neighbours, log_probs))

    def only(self, sentences: Sequence[int]) -> "Retrieval":
        return self


@dataclass(frozen=True)
class PerSentence:
    """A memory of its own, or none, for each sentence."""

    retrievals: tuple[Retrieval | None, ...]

    def adjust(self, states: States, log_probs: Tensor) -> None:
        for i, rows in enumerate(log_probs.chunk(len(self.retrievals))):
            if retrieval := self.retrievals[i]:
                retrieval.adjust(States(*(layer[i : i + 1] for layer in states)), rows)

    def only(self, sentences: Sequence[int]) -> "PerSentence":
        return PerSentence(tuple(self.retrievals[i] for i in sentences))


@dataclass
class ModelStepper:
    decoder: Decoder
    cache: AttentionCache
    retrieval: Retrieval | PerSentence | None = None

    def log_probs(self, tokens: Tensor) -> Tensor:
        states = self.decoder.step(tokens, self.cache)
        log_probs = self.decoder.log_probs(states)
        if self.retrieval:
            self.retrieval.adjust(states, log_probs)
        return log_probs

    def reorder(self, parents: Tensor) -> None:
        self.cache.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        self.cache.keep(sentences)
        self.retrieval = self.retrieval and self.retrieval.only(sentences.tolist())
