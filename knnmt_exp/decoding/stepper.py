"""The step that beam search drives: the model, then retrieval if there is any."""

from dataclasses import dataclass

from torch import Tensor

from knnmt_exp.combiners.base import Combiner, mix
from knnmt_exp.memory.retriever import Retriever
from knnmt_exp.nmt.step.cache import AttentionCache
from knnmt_exp.nmt.step.decoder import Decoder, States


@dataclass(frozen=True)
class Retrieval:
    retriever: Retriever
    combiner: Combiner
    k: int

    def adjust(self, states: States, log_probs: Tensor) -> Tensor:
        queries = getattr(states, self.retriever.store.owner.layer).flatten(0, 1)
        neighbours = self.retriever.search(queries, self.k)
        return mix(log_probs, neighbours, self.combiner(neighbours, log_probs))


@dataclass(frozen=True)
class ModelStepper:
    decoder: Decoder
    cache: AttentionCache
    retrieval: Retrieval | None = None

    def log_probs(self, tokens: Tensor) -> Tensor:
        states = self.decoder.step(tokens, self.cache)
        log_probs = self.decoder.log_probs(states)
        return self.retrieval.adjust(states, log_probs) if self.retrieval else log_probs

    def reorder(self, parents: Tensor) -> None:
        self.cache.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        self.cache.keep(sentences)
