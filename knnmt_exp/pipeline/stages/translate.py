"""Translate a file, or standard input."""

import logging
from collections import Counter
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.formats import STANDARD, write_output
from knnmt_exp.pipeline.engines import system_engine
from knnmt_exp.pipeline.files import Writing, Written, input_document

log = logging.getLogger(__name__)


class Translate(Writing):
    def steps(self) -> list[Step[Any]]:
        return parents(self.recipes.system(self.recipes.chosen))

    def run(self, cache: Cache) -> Written:
        output, document = self.output(STANDARD), input_document(self.recipes)
        outcomes = system_engine(self.recipes, cache).translate(document.segments)
        content, outcomes = document.filled(outcomes)
        write_output(output, content)
        problems = [
            f"{place} is left untranslated: {outcome.problem}."
            for place, outcome in zip(document.places, outcomes, strict=True)
            if outcome.problem
        ]
        for problem in problems:
            log.warning("%s", problem)
        segments = Counter[str](outcome.origin for outcome in outcomes)
        return {"segments": dict(segments), "untranslated": problems, "output": str(output)}
