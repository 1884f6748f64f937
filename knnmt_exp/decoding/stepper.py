"""The step that beam search drives: the model, then retrieval if there is any."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from knnmt_exp.combiners.base import Combiner, mix
from knnmt_exp.compute.kernels import top_k
from knnmt_exp.memory.datastore import Owner
from knnmt_exp.memory.neighbours import Searchable
from knnmt_exp.memory.trail import Trail
from knnmt_exp.nmt.session import Prediction, Session


@dataclass(frozen=True)
class Retrieval:
    """One memory for all sentences."""

    memory: Searchable
    owner: Owner
    combiner: Combiner
    k: int

    def adjust(self, states: Prediction, log_probs: Tensor, trail: Tensor, step: int) -> None:
        """Change `log_probs` in place, and each hypothesis's mean distance in `trail`."""
        found = self.memory.search(states.state(self.owner.layer), self.k)
        neighbours = replace(found, trail=Trail.extending(trail, found.distances[:, :1], step))
        mix(log_probs, neighbours, self.combiner(neighbours, log_probs))

    def only(self, sentences: Sequence[int]) -> "Retrieval":
        return self


@dataclass(frozen=True)
class PerSentence:
    """A memory of its own, or none, for each sentence."""

    retrievals: tuple[Retrieval | None, ...]

    def adjust(self, states: Prediction, log_probs: Tensor, trail: Tensor, step: int) -> None:
        rows, trails = (each.chunk(len(self.retrievals)) for each in (log_probs, trail))
        for i, retrieval in enumerate(self.retrievals):
            if retrieval:
                own = states.rows(slice(i * len(rows[i]), (i + 1) * len(rows[i])))
                retrieval.adjust(own, rows[i], trails[i], step)

    def only(self, sentences: Sequence[int]) -> "PerSentence":
        return PerSentence(tuple(self.retrievals[i] for i in sentences))


@dataclass
class ModelStepper:
    session: Session
    retrieval: Retrieval | PerSentence | None = None
    step: int = field(default=0, init=False)
    trail: Tensor = field(init=False)  # [sentences, beams]

    def candidates(self, tokens: Tensor, n: int) -> tuple[Tensor, Tensor]:
        if self.step == 0:
            self.trail = torch.zeros_like(tokens, dtype=torch.float32)
        self.step += 1
        states = self.session.step(tokens)
        log_probs = vars(states)["_log_probs"]
        if self.retrieval:
            self.retrieval.adjust(states, log_probs, self.trail.view(-1, 1), self.step)
        return top_k(log_probs, n)

    def reorder(self, parents: Tensor) -> None:
        self.session.reorder(parents)
        self.trail = self.trail.gather(1, parents)

    def keep(self, sentences: Tensor) -> None:
        self.session.keep(sentences)
        self.trail = self.trail[sentences]
        self.retrieval = self.retrieval and self.retrieval.only(sentences.tolist())
