"""Retrieval as decoding sees it: a store, a retriever and a combiner, following the beams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from knnmt_exp.combiners.base import Combiner, Evidence, Knn, KnnChoice, mix
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.memory.encoding import encode
from knnmt_exp.memory.entries import Columns, Content
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.forced import padded
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import BeamRows, Ids, Prediction
from knnmt_exp.retrievers.base import Retriever


@dataclass(frozen=True, eq=False)
class Retrieval:
    store: Store
    retriever: Retriever
    combiner: Combiner
    choice: KnnChoice

    @cached_property
    def knn(self) -> Knn:
        return self.choice.at(self.store.scale)

    @cached_property
    def ready(self) -> Combiner:
        return self.combiner.for_store(self.store, self.knn)

    @cached_property
    def can_search(self) -> bool:
        return self.retriever.can_search(self.store)

    def over(self, store: Store) -> "Retrieval":
        return self if store is self.store else replace(self, store=store)

    def encode(self, model: Model, corrections: Corpus, edition: int = 0) -> Content:
        """Entries for this store, with whatever the combiner learns from them."""

        @torch.inference_mode()
        def remembered(rows: Columns) -> Columns:
            if len(rows.get("keys", ())) == 0:
                return rows
            return {**rows, **self.combiner.remember(rows, self.store, self.knn)}

        content = encode(model, self.store.header, corrections, edition)
        return replace(content, blocks=((at, remembered(rows)) for at, rows in content.blocks))

    def only(self, sentences: Sequence[int]) -> "Retrieval":
        return self

    def start(self, model: Model, sources: Ids) -> "Hypotheses | None":
        return Hypotheses(self, model, sources) if self.can_search else None


class Hypotheses(BeamRows):
    """What retrieval knows of a batch's hypotheses. Each tensor has a row for each."""

    def __init__(self, retrieval: Retrieval, model: Model, sources: Ids) -> None:
        device = model.runtime.device
        self._retrieval, self._started = retrieval, False
        self._search = retrieval.retriever.start(retrieval.store, model, sources)
        self._sources = padded(sources, -1)[0].to(device)
        self._sentences = torch.arange(len(sources), device=device)
        self._prefix = self._sources[:, :0]
        self._model = model
        self._state: dict[str, Tensor] = {}

    def evidence(self, tokens: Tensor, prediction: Prediction) -> Evidence:
        """After the model has read these [sentences, beams] tokens."""
        if self._started:  # the first is the prompt's
            self._prefix = torch.cat([self._prefix, tokens.reshape(-1, 1)], 1)
        self._started, retrieval = True, self._retrieval
        key_space = retrieval.store.header.key_space
        query = key_space.project(prediction.state(key_space.layer))
        neighbours = self._search(query, self._sentences, retrieval.knn.k)
        source = self._sources[self._sentences]
        return Evidence(
            retrieval.knn,
            neighbours,
            prediction,
            query,
            source,
            self._prefix,
            self._state,
            self._model,
        )

    def candidates(self, tokens: Tensor, prediction: Prediction, n: int) -> tuple[Tensor, Tensor]:
        evidence, combiner = self.evidence(tokens, prediction), self._retrieval.ready
        shares, expected = combiner.shares(evidence), evidence.neighbours.ids.shape
        if shares.shape != expected:
            raise UserError(
                f"combiner={combiner.name} gave shares of shape {[*shares.shape]}, not "
                f"{[*expected]}. It must give one to each neighbour of each hypothesis."
            )
        return mix(prediction, evidence.neighbours, shares * evidence.neighbours.valid, n)

    def _follow(self, rows: Tensor) -> None:
        self._sentences, self._prefix = self._sentences[rows], self._prefix[rows]
        self._state = {name: values[rows] for name, values in self._state.items()}


@dataclass(frozen=True)
class PerSentence:
    """A retrieval of its own for each sentence."""

    retrievals: tuple[Retrieval, ...]

    def only(self, sentences: Sequence[int]) -> "PerSentence":
        return PerSentence(tuple(self.retrievals[i] for i in sentences))

    def start(self, model: Model, sources: Ids) -> "SeparateHypotheses":
        pairs = zip(self.retrievals, sources, strict=True)
        return SeparateHypotheses([each.start(model, [source]) for each, source in pairs])


@dataclass
class SeparateHypotheses:
    by_sentence: list[Hypotheses | None]

    def candidates(self, tokens: Tensor, prediction: Prediction, n: int) -> tuple[Tensor, Tensor]:
        found, beams = [], tokens.shape[1]
        prediction.best(n)  # once for all sentences
        for i, each in enumerate(self.by_sentence):
            rows = prediction.rows(slice(i * beams, (i + 1) * beams))
            found.append(each.candidates(tokens[i : i + 1], rows, n) if each else rows.best(n))
        log_probs, best = map(torch.cat, zip(*found, strict=True))
        return log_probs, best

    def reorder(self, parents: Tensor) -> None:
        for each, row in zip(self.by_sentence, parents, strict=True):
            if each:
                each.reorder(row[None])

    def keep(self, sentences: Tensor) -> None:
        self.by_sentence = [self.by_sentence[i] for i in sentences.tolist()]
