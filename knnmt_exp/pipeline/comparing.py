"""Scoring a split with some systems, and with the baseline that the user names."""

import logging
from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.baseline import baseline_settings, differences
from knnmt_exp.pipeline.evaluation import Evaluation, Scores
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.scoring import Scoring
from knnmt_exp.pipeline.steps.combiner import CombinerStep
from knnmt_exp.pipeline.steps.coverage import CoverageStep
from knnmt_exp.pipeline.steps.decoding import HypothesesStep
from knnmt_exp.pipeline.systems import System
from knnmt_exp.results import DOMAIN_TEXT, write_lines
from knnmt_exp.scoring.surface import paired_bootstrap

log = logging.getLogger(__name__)


class Row(NamedTuple):
    recipes: Recipes
    system: System

    def hypotheses(self) -> HypothesesStep:
        return self.recipes.hypotheses(self.system)


class ScoringSystems(Scoring):
    @abstractmethod
    def systems(self, recipes: Recipes) -> tuple[System, ...]: ...

    @cached_property
    def recipes(self) -> Recipes:
        recipes = Recipes(self.settings)
        if self.systems(recipes) == ("nmt",) and not self.settings.baseline:
            recipes.domain = recipes.domain.without_demo(self.settings.split)
        return recipes

    @property
    def corpus(self) -> Corpus:
        return self.recipes.domain[self.settings.split]

    @cached_property
    def _table(self) -> tuple[dict[str, Row], str | None]:
        """The rows, and which is the baseline. It gets its own unless it is among the systems."""
        ours = self.recipes
        rows: dict[str, Row] = {system: Row(ours, system) for system in self.systems(ours)}
        if self.settings.baseline is None:
            return rows, None
        theirs = Recipes(baseline_settings(self.settings))
        baseline = Row(theirs, theirs.chosen)
        if baseline.hypotheses().corpus != self.corpus:
            raise UserError("The baseline would translate other text. Leave the test set as it is.")
        for name, row in rows.items():
            if row.hypotheses() == baseline.hypotheses():
                return rows, name
        is_ours = not differences(ours.settings, theirs.settings)[0]
        name = baseline.system if is_ours and baseline.system not in rows else "baseline"
        return rows | {name: baseline}, name

    @cached_property
    def _coverage(self) -> CoverageStep | None:
        data, stored = self.recipes.settings.data, self.recipes.stored
        return CoverageStep(self.corpus, stored, data.src, data.tgt) if stored else None

    @cached_property
    def _general(self) -> dict[str, HypothesesStep]:
        if not self.recipes.domain.has("general"):
            return {}
        rows = {"nmt": Row(self.recipes, "nmt")} | self._table[0]
        general = self.recipes.domain["general"]
        return {
            name: HypothesesStep(row.hypotheses().system, general) for name, row in rows.items()
        }

    def steps(self) -> list[Step[Any]]:
        steps: list[Step[Any] | None] = [self.recipes.upstream.tokens(self.corpus)]
        for row in self._table[0].values():
            steps += [row.hypotheses(), row.recipes.accuracy(row.system)]
        return [step for step in (*steps, *self._general.values(), self._coverage) if step]

    def run(self, cache: Cache) -> Scores:
        for step in (step for row in self._table[0].values() for step in parents(row.hypotheses())):
            if isinstance(step, CombinerStep) and step.dev and step.dev.corpus == self.corpus:
                raise UserError(
                    f"combiner={step.combiner.name} is trained on dev, and would be scored on the "
                    "same text. Use split=test, with data.test=FILE for other held-out text."
                )
        return super().run(cache)

    def score(self, cache: Cache) -> tuple[Scores, Evaluation]:
        recipes, (rows, baseline) = self.recipes, self._table
        if self.settings.output_dir and recipes.domain.has("dev"):
            write_lines(self.settings.output_dir / DOMAIN_TEXT, recipes.domain["dev"].sources)
        steps = {name: row.hypotheses() for name, row in rows.items()}
        evaluation, systems = Evaluation(recipes, cache, self.corpus, steps), self.systems(recipes)
        headline = recipes.chosen if recipes.chosen in systems else systems[-1]
        result = evaluation.result(headline, recipes.stored, baseline)
        records = result["systems"]
        if self._coverage:
            evaluation.analyse(result, cache.load(self._coverage))
        for name, row in rows.items():
            if accuracy := row.recipes.accuracy(row.system):
                records[name]["retrieval_accuracy"] = cache.load(accuracy)
        if self._general:  # what each system loses outside the domain
            found = Evaluation(recipes, cache, recipes.domain["general"], self._general).bleu
            for name, record in records.items():
                against = paired_bootstrap(found[name], found["nmt"])
                record["general"] = {"bleu": found[name].score, "against_nmt": against}
        if other := rows.get("baseline"):
            ours, theirs = differences(recipes.settings, other.recipes.settings)
            records["baseline"] |= {"system": other.system, "differs": theirs}
            for system in systems:
                if _would_change(rows[system], other.recipes):
                    records[system]["differs"] = ours
        elif baseline and len(rows) == 1:
            log.warning("The baseline is this very system, so nothing is tested against it.")
        return result, evaluation


def _would_change(row: Row, recipes: Recipes) -> bool:
    try:
        return recipes.hypotheses(row.system) != row.hypotheses()
    except UserError:  # it could not even run with them
        return True
