"""The step that beam search drives: the model, then retrieval if there is any."""

from dataclasses import dataclass

from torch import Tensor

from knnmt_exp.decoding.retrieval import Hypotheses, SeparateHypotheses
from knnmt_exp.nmt.session import Session


@dataclass(frozen=True)
class ModelStepper:
    session: Session
    hypotheses: Hypotheses | SeparateHypotheses | None = None

    def candidates(self, tokens: Tensor, n: int) -> tuple[Tensor, Tensor]:
        prediction = self.session.step(tokens)
        if self.hypotheses is None:
            return prediction.best(n)
        return self.hypotheses.candidates(tokens, prediction, n)

    def reorder(self, parents: Tensor) -> None:
        self.session.reorder(parents)
        if self.hypotheses:
            self.hypotheses.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        self.session.keep(sentences)
        if self.hypotheses:
            self.hypotheses.keep(sentences)
