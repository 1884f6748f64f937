"""Translate documents, learning from each reference as a post-edit."""

from functools import cached_property
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.documents import read_documents
from knnmt_exp.corpus.references import joined
from knnmt_exp.pipeline.evaluation import Evaluation, Scores
from knnmt_exp.pipeline.resolved import learning_rate
from knnmt_exp.pipeline.scoring import Scoring
from knnmt_exp.pipeline.steps.decoding import HypothesesStep, LinesStep
from knnmt_exp.pipeline.steps.online import MemoryOnlineStep, TuningOnlineStep
from knnmt_exp.pipeline.systems import SYSTEMS
from knnmt_exp.results import BASELINE
from knnmt_exp.scoring.documents import Layout, by_group


class Online(Scoring):
    """One method beside its baselines, scored by document length and position."""

    accepts = ("store", "online")

    @cached_property
    def _documents(self) -> tuple[Corpus, ...]:
        settings = self.settings
        return tuple(read_documents(self.recipes.domain, settings.split, settings.online.cuts))

    @cached_property
    def corpus(self) -> Corpus:
        return joined(f"{len(self._documents)} document(s)", self._documents)

    @cached_property
    def _methods(self) -> dict[str, LinesStep]:
        """The pre-trained model, fixed kNN-MT if the method has a memory, and last the method."""
        recipes, documents, system = self.recipes, self._documents, self.recipes.chosen
        steps: dict[str, LinesStep] = {"nmt": HypothesesStep(recipes.system("nmt"), self.corpus)}
        if SYSTEMS[system].retrieves:
            for combiner in (Fixed(), self.settings.combiner):
                name = BASELINE if type(combiner) is Fixed else combiner.name
                growing = recipes.growing(combiner)
                steps[name] = MemoryOnlineStep(recipes.plain(system), growing, documents)
        elif SYSTEMS[system].finetuned:
            rate = self.settings.online.lr
            if rate == "auto":  # one sentence gives a far noisier gradient than a batch
                rate = learning_rate(recipes.upstream) / 5
            steps[system] = TuningOnlineStep(recipes.plain("nmt"), rate, documents)
        return steps

    def steps(self) -> list[Step[Any]]:
        return list(self._methods.values())

    def score(self, cache: Cache) -> tuple[Scores, Evaluation]:
        recipes, layout = self.recipes, Layout(self._documents)
        evaluation = Evaluation(recipes, cache, self.corpus, self._methods)
        stored = recipes.stored if recipes.starts_from_store else None
        result, scores = evaluation.result(list(self._methods)[-1], stored), evaluation.bleu
        pretrained = by_group(scores["nmt"], layout.by_position)
        for name, record in result["systems"].items():
            record["buckets"] = by_group(scores[name], layout.by_length)
            if name != "nmt":
                found = by_group(scores[name], layout.by_position)
                record["gain_by_position"] = {
                    group: found[group] - pretrained[group] for group in found
                }
        named = getattr(self.settings.data, self.settings.split)
        if named and not self.settings.downstream:
            result["downstream"] = named.stem
        result["documents"] = layout.statistics()
        return result, evaluation
