"""What a reviser's stages report, so that harm shows at once."""

from typing import Any

from tabulate import tabulate

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, lineage
from knnmt_exp.pipeline.building import Building, Built
from knnmt_exp.pipeline.steps.amount import AmountStep
from knnmt_exp.pipeline.steps.decoding import AccuracyStep
from knnmt_exp.pipeline.steps.revision import PairsStep
from knnmt_exp.pipeline.steps.stores import TransformedStep
from knnmt_exp.pipeline.systems import System
from knnmt_exp.results import Result
from knnmt_exp.transforms.revision.shifts import shifts_by_frequency

SIDES: dict[str, System] = {"before": "knn", "after": "revised"}


class Revising(Building):
    """A subclass puts what it makes before these steps."""

    def _accuracies(self) -> dict[str, AccuracyStep]:
        recipes, settings = self.recipes, self.settings
        if not (recipes.domain.has("dev") and settings.retriever.needs_keys):
            return {}
        knn, dev = settings.combiner.choose(settings.knn), recipes.keys("knn", "dev")
        return {
            side: AccuracyStep(recipes.cached_store(system), dev, knn.without_lambda())
            for side, system in SIDES.items()
        }

    def steps(self) -> list[Step[Any]]:
        return [self.recipes.cached_store("revised").datastore, *self._accuracies().values()]

    def run(self, cache: Cache) -> Built:
        built, report, trained = super().run(cache), Result(), None
        for step in lineage(*self.steps()):
            match step:
                case PairsStep():
                    trained = cache.load(step).rows
                case AmountStep():
                    report["amount"] = cache.load(step)
                case TransformedStep(role="reviser"):
                    before, after = cache.load(step.parent), cache.load(step)
                    if before.keys.shape == after.keys.shape:  # a plug-in's may differ
                        report["shifts"] = shifts_by_frequency(before, after, trained)
        if accuracies := self._accuracies():
            report["accuracy"] = {side: cache.load(step) for side, step in accuracies.items()}
        return built | {"revision": report}

    def show(self, result: Built) -> str:
        report, parts = result["revision"], []
        if trials := report.get("amount", {}).get("trials"):
            table = tabulate(trials, "keys", floatfmt=("g", ".4g", ".1f", ".2f", ".2f"))
            parts.append(f"On {report['amount']['held_out']} held-out sentences:\n{table}")
        if "shifts" in report:
            headers = ["token's frequency", "% of keys", "% trained on", "squared shift / scale"]
            rows = [band.values() for band in report["shifts"]]
            parts.append(tabulate(rows, headers, floatfmt=("", ".0f", ".0f", ".2f")))
        if "accuracy" in report:
            before, after = (round(report["accuracy"][side]["all"], 1) for side in SIDES)
            harm = " The revised keys retrieve worse." if after < before else ""
            parts.append(
                f"Retrieval accuracy on dev: {before:.1f} before, {after:.1f} after.{harm}"
            )
        return "\n\n".join([*parts, super().show(result)])
