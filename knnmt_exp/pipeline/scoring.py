"""What the stages that score translations have in common."""

from abc import abstractmethod
from typing import Any, cast

from tabulate import tabulate

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.step import fingerprint
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.pipeline.building import unknown_tokens
from knnmt_exp.pipeline.evaluation import Evaluation, Scores
from knnmt_exp.pipeline.stage import Job, cell_of
from knnmt_exp.results import RESULT, flatten, named_text, write_hypotheses, write_sentences
from knnmt_exp.scoring.comet import require_comet
from knnmt_exp.scoring.surface import bleu_metric

COLUMNS = {
    "bleu": ("BLEU", ".2f"),
    "against.bleu.difference": ("vs {}", "+.2f"),
    "against.bleu.p_value": ("p", ".3f"),
    "chrf": ("chrF", ".2f"),
    "comet": ("COMET", ".4f"),
    "against.comet.p_value": ("p", ".3f"),
    "general.bleu": ("general BLEU", ".2f"),
    "general.against_nmt.difference": ("vs nmt", "+.2f"),
    "retrieval_accuracy.all": ("retrieval %", ".1f"),
    "retrieval_accuracy.content": ("no stop words", ".1f"),
    "efficiency.tokens_per_second": ("tokens/s", ".0f"),
}


class Scoring(Job[Scores]):
    @property
    @abstractmethod
    def corpus(self) -> Corpus:
        """What is scored."""

    @abstractmethod
    def score(self, cache: Cache) -> tuple[Scores, Evaluation]: ...

    def identity(self) -> object:
        comet = self.settings.comet
        measures = self.recipes.bleu_tokenizer, comet.enabled and comet.model
        return fingerprint(*self.steps()), digest(self.corpus.alternatives), measures

    def run(self, cache: Cache) -> Scores:
        bleu_metric(self.recipes.bleu_tokenizer)  # both before the long work
        if self.settings.comet.enabled:
            require_comet(self.settings.comet)
        cache.prepare(*self.steps())
        scores, evaluation = self.score(cache)
        if folder := self.settings.output_dir:
            write_hypotheses(folder, evaluation.texts, scores["system"])
            write_sentences(folder, evaluation.sentences())
        return scores

    def show(self, result: Scores) -> str:
        baseline = result.get("baseline")
        field = "against_baseline" if baseline else "against_knn"
        records = {
            _label(name, record): flatten(record | {"against": record.get(field)})
            for name, record in result["systems"].items()
        }
        columns = COLUMNS | {f"buckets.{n}": (n, ".2f") for n in result.get("documents", ())}
        shown = [key for key in columns if any(r.get(key) is not None for r in records.values())]
        table = tabulate(
            [[system, *map(record.get, shown)] for system, record in records.items()],
            ["system", *(columns[key][0].format(baseline or "knn") for key in shown)],
            floatfmt=["", *(columns[key][1] for key in shown)],
        )
        data, named = result["evaluated"], named_text(cast(dict[str, Any], result))
        heading = (
            f"{cell_of(result)}, {result['split']}{f' ({named})' if named else ''}: "
            f"{data['sentences']} sentences, {data['overlap']} also in train, "
            f"{unknown_tokens(data)}"
        )
        signatures = "\n".join(f"{name}: {text}" for name, text in result["signatures"].items())
        return f"\n{heading}\n\n{table}\n\n{signatures}\nSaved {self.settings.output_dir}/{RESULT}"


def _label(name: str, record: dict[str, Any]) -> str:
    words = [f"{setting}={value}" for setting, value in record.get("differs", {}).items()]
    system = record.get("system", name)
    return " ".join([name if system == name else f"{name}: {system}", *words])
