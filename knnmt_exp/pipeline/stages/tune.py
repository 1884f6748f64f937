"""Choose k, lambda and the temperature by dev BLEU."""

from pathlib import Path
from typing import Any, cast

from tabulate import tabulate

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.building import Building, Built
from knnmt_exp.pipeline.steps.tuning import TUNING


class Tuned(Built):
    best: dict[str, float]
    trials: list[dict[str, float]]


class Tune(Building):
    def steps(self) -> list[Step[Any]]:
        return [self.recipes.tuned(self.recipes.chosen)]

    def run(self, cache: Cache) -> Tuned:
        built = super().run(cache)
        tuning = read_json(Path(built["folder"]) / TUNING)
        return {**built, "best": tuning["best"], "trials": tuning["trials"]}

    def show(self, result: Built) -> str:
        tuned = cast(Tuned, result)
        best = tuned["best"]
        return (
            f"{tabulate(tuned['trials'], 'keys', floatfmt='.4g')}\n\n"
            f"Best on dev: knn.k={best['k']} knn.lambda={best['lambda']} "
            f"knn.temperature={best['temperature']:.4g}\n"
            "Add tune.use=true to evaluate or compare with it."
        )
