"""Translate documents, learning from each reference as a post-edit."""

from functools import cached_property
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.fixed import Fixed
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.documents import joined, read_documents
from knnmt_exp.pipeline.evaluation import Lines, Scores, side_by_side
from knnmt_exp.pipeline.scoring import Scoring
from knnmt_exp.pipeline.steps.decoding import HypothesesStep, LinesStep
from knnmt_exp.pipeline.steps.online import MemoryOnlineStep, TuningOnlineStep
from knnmt_exp.pipeline.systems import SYSTEMS
from knnmt_exp.results import BASELINE
from knnmt_exp.scoring.documents import Layout, by_group
from knnmt_exp.scoring.surface import bleu


class Online(Scoring):
    """One method beside its baselines, scored by document length and position."""

    accepts = ("store", "online")

    @cached_property
    def _documents(self) -> tuple[Corpus, ...]:
        settings = self.settings
        return tuple(read_documents(self.recipes.domain, settings.split, settings.online.cuts))

    @cached_property
    def _methods(self) -> dict[str, LinesStep]:
        """The pre-trained model, fixed kNN-MT if the method has a memory, and last the method."""
        recipes, documents, system = self.recipes, self._documents, self.recipes.chosen
        whole = joined(f"{len(documents)} document(s)", documents)
        steps: dict[str, LinesStep] = {"nmt": HypothesesStep(recipes.system("nmt"), whole)}
        if SYSTEMS[system].retrieves:
            for combiner in (Fixed(), self.settings.combiner):
                name = BASELINE if type(combiner) is Fixed else combiner.name
                growing = recipes.growing(combiner)
                steps[name] = MemoryOnlineStep(recipes.plain(system), growing, documents)
        elif SYSTEMS[system].finetuned:
            rate = self.settings.online.lr
            steps[system] = TuningOnlineStep(recipes.upstream, recipes.search, rate, documents)
        return steps

    def steps(self) -> list[Step[Any]]:
        return list(self._methods.values())

    def score(self, cache: Cache) -> tuple[Scores, Lines]:
        recipes, language = self.recipes, self.recipes.settings.data.tgt
        whole, layout = joined("the documents", self._documents), Layout(self._documents)
        lines = {name: cache.load(step) for name, step in self._methods.items()}
        stored = recipes.stored_sources() if recipes.starts_from_store else ()
        result = side_by_side(recipes, cache, whole, lines, list(lines)[-1], stored)
        scores = {n: bleu([t.text for t in lines[n]], whole.targets, language) for n in lines}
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
        return result, lines
