"""What the stages that score translations have in common."""

from abc import abstractmethod
from typing import Any

from tabulate import tabulate

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.building import unknown_tokens
from knnmt_exp.pipeline.evaluation import Lines, Scores, evaluate_systems, evaluation_steps
from knnmt_exp.pipeline.stage import Job, cell_of
from knnmt_exp.pipeline.systems import System
from knnmt_exp.results import DOMAIN_TEXT, RESULT, flatten, write_hypotheses, write_lines
from knnmt_exp.scoring.comet import require_comet

COLUMNS = {
    "bleu": ("BLEU", ".2f"),
    "against_knn.bleu.difference": ("vs knn", "+.2f"),
    "against_knn.bleu.p_value": ("p", ".3f"),
    "chrf": ("chrF", ".2f"),
    "comet": ("COMET", ".4f"),
    "against_knn.comet.p_value": ("p", ".3f"),
    "general.bleu": ("general BLEU", ".2f"),
    "general.against_nmt.difference": ("vs nmt", "+.2f"),
    "retrieval_accuracy.all": ("retrieval %", ".1f"),
    "retrieval_accuracy.content": ("no stop words", ".1f"),
}


class Scoring(Job[Scores]):
    @abstractmethod
    def score(self, cache: Cache) -> tuple[Scores, Lines]: ...

    def run(self, cache: Cache) -> Scores:
        if self.settings.comet.enabled:  # before the long work
            require_comet(self.settings.comet)
        cache.prepare(*self.steps())
        scores, lines = self.score(cache)
        if self.settings.output_dir:
            texts = {system: [line.text for line in lines[system]] for system in lines}
            write_hypotheses(self.settings.output_dir, texts, scores["system"])
        return scores

    def show(self, result: Scores) -> str:
        records = {system: flatten(record) for system, record in result["systems"].items()}
        columns = COLUMNS | {f"buckets.{n}": (n, ".2f") for n in result.get("documents", ())}
        shown = [key for key in columns if any(r.get(key) is not None for r in records.values())]
        table = tabulate(
            [[system, *map(record.get, shown)] for system, record in records.items()],
            ["system", *(columns[key][0] for key in shown)],
            floatfmt=["", *(columns[key][1] for key in shown)],
        )
        data = result["evaluated"]
        heading = (
            f"{cell_of(result)}, {result['split']}: {data['sentences']} sentences, "
            f"{data['overlap']} also in train, {unknown_tokens(data)}"
        )
        signatures = "\n".join(f"{name}: {text}" for name, text in result["signatures"].items())
        return f"\n{heading}\n\n{table}\n\n{signatures}\nSaved {self.settings.output_dir}/{RESULT}"


class ScoringSystems(Scoring):
    @property
    @abstractmethod
    def systems(self) -> tuple[System, ...]: ...

    def steps(self) -> list[Step[Any]]:
        return evaluation_steps(self.recipes, self.systems)

    def score(self, cache: Cache) -> tuple[Scores, Lines]:
        domain, folder = self.recipes.domain, self.settings.output_dir
        if folder and domain.has("dev"):
            write_lines(folder / DOMAIN_TEXT, domain["dev"].sources)
        return evaluate_systems(self.recipes, cache, self.systems)
