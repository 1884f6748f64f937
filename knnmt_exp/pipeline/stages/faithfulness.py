"""Count the changed numbers and negations that a system fails to follow."""

import json
from collections import Counter
from functools import cached_property
from typing import Any, TypedDict

from tabulate import tabulate

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.stage import Job
from knnmt_exp.pipeline.steps.decoding import HypothesesStep
from knnmt_exp.results import write_lines
from knnmt_exp.scoring.faithfulness import MOST, WORDS, Probe, is_fault, make_probes, sample

FAULTS = "faults.jsonl"


class Faults(TypedDict):
    probes: dict[str, int]  # by the kind of fault
    faults: dict[str, dict[str, int]]  # by system, then by kind


class Faithfulness(Job[Faults]):
    """Plain decoding, with no exact matches or checks, of changed copies of stored sources."""

    accepts = ("store", "systems")

    @cached_property
    def _probes(self) -> list[Probe]:
        data, train = self.recipes.settings.data, self.recipes.train
        probes = sample(make_probes(train.pairs(), data.src, data.tgt, self.settings.seed))
        if not probes:
            raise UserError(
                f"{train.name} has no sentence of {WORDS[0]} to {WORDS[-1]} words with a number or "
                "a negation to change. Use a larger store."
            )
        return probes

    @cached_property
    def _decodes(self) -> dict[str, HypothesesStep]:
        recipes, settings = self.recipes, self.settings
        systems = settings.systems if settings.names("systems") else (recipes.chosen,)
        sources = [probe.source for probe in self._probes]
        corpus = Corpus.of(f"probes of {recipes.train.name}", sources, sources)
        return {each: HypothesesStep(recipes.system(each), corpus) for each in ("nmt", *systems)}

    def steps(self) -> list[Step[Any]]:
        return list(self._decodes.values())

    def run(self, cache: Cache) -> Faults:
        cache.prepare(*self.steps())
        probes, language = (
            Counter[str](p.kind for p in self._probes),
            self.recipes.settings.data.tgt,
        )
        faults, lines = {system: dict.fromkeys(probes, 0) for system in self._decodes}, []
        for system, step in self._decodes.items():
            for probe, (text, _) in zip(self._probes, cache.load(step), strict=True):
                if is_fault(probe, text, language):
                    faults[system][probe.kind] += 1
                    seen = {"stored": probe.stored[:2], "source": probe.source, "translation": text}
                    lines.append({"system": system, "fault": probe.kind, **seen})
        if self.settings.output_dir:
            texts = [json.dumps(line, ensure_ascii=False) for line in lines]
            write_lines(self.settings.output_dir / FAULTS, texts)
        return {"probes": dict(probes), "faults": faults}

    def show(self, result: Faults) -> str:
        probes = result["probes"]
        rows = [[system, *map(found.get, MOST)] for system, found in result["faults"].items()]
        header = [f"{kind.replace('_', ' ')}, of {probes.get(kind, 0)}" for kind in MOST]
        table = tabulate(rows, ["system", *header], missingval="-")
        return f"{table}\n\nSaved each fault in {self.settings.output_dir}/{FAULTS}"
