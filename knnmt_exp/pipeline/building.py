"""What the stages that make one artefact have in common."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from knnmt_exp.artifacts import housekeeping
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, fingerprint
from knnmt_exp.memory import exported
from knnmt_exp.pipeline.stage import Job
from knnmt_exp.pipeline.steps.stores import CachedStore
from knnmt_exp.pipeline.systems import System


class Built(TypedDict):
    made: str
    folder: str
    corpora: NotRequired[dict[str, Any]]
    revision: NotRequired[dict[str, Any]]


class Building(Job[Built]):
    """The first of its steps is what it makes."""

    # It builds what the other stages need, so it takes their settings.
    accepts = ("export", "store", "systems", "baseline", "data.general", "online")

    def identity(self) -> object:
        return fingerprint(*self.steps()), self.settings.export

    def run(self, cache: Cache) -> Built:
        target = self.settings.export
        if target:  # before the long work
            housekeeping.check_export(target, self.settings.cache_dir)
        steps = self.steps()
        cache.prepare(*steps)
        if target:
            self.export(cache, target)
        return {"made": str(steps[0]), "folder": str(cache.folder(steps[0]))}

    def export(self, cache: Cache, target: Path) -> None:
        housekeeping.export(cache.folder(self.steps()[0]), target)

    def show(self, result: Built) -> str:
        corpora = (
            f"{name}: {summary['pairs']} pairs, {unknown_tokens(summary)}"
            for name, summary in result["corpora"].items()
        )
        return "\n".join(
            [*corpora, f"{result['made']}: {self.settings.export or result['folder']}"]
        )


class BuildingStore(Building):
    @property
    def system(self) -> System:
        return self.settings.system

    @property
    def _store(self) -> CachedStore:
        return self.recipes.cached_store(self.system)

    def steps(self) -> list[Step[Any]]:
        return [self._store.datastore, self._store.index, *self.recipes.audits()]

    def export(self, cache: Cache, target: Path) -> None:
        entries, model = cache.load(self._store.datastore), self.recipes.model(self.system)
        checkpoint, store = model.checkpoint(cache), self.settings.store
        header = replace(entries.header, key_space=entries.header.key_space.found_at(checkpoint))
        location = Path(checkpoint.location)
        carried = isinstance(model.weights, Step) or (store and location.is_relative_to(store))
        index = cache.folder(self._store.index)
        exported.export(target, header, entries, index, location if carried else None)


def unknown_tokens(summary: Mapping[str, Any]) -> str:
    return "unknown tokens {sources:.2%} (source) and {targets:.2%} (target)".format(
        **summary["unknown_share"]
    )
