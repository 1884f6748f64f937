"""What a stage is. Each is one file in `stages/`, whose name and first line `--help` shows."""

import importlib
import inspect
import logging
import pkgutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json
from knnmt_exp.artifacts.step import Step, lineage
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.own_store import is_outdated
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.resolved import resolved
from knnmt_exp.pipeline.settings import BASE_DOMAIN, Settings
from knnmt_exp.pipeline.steps.amount import AmountStep, verdict
from knnmt_exp.pipeline.steps.audit import AuditStep, report_doubtful
from knnmt_exp.pipeline.steps.models import HISTORY, TokensStep
from knnmt_exp.results import Result, write_result

R = TypeVar("R", bound=Mapping[str, Any])
PACKAGES = ("knnmt_exp.pipeline.stages",)
# A stage refuses these unless it accepts them. The others describe the models, stores and text,
# so that one set of settings can serve each stage of an experiment in turn.
OPTIONAL = (
    *("input", "output", "overwrite", "export", "store", "systems", "glossary", "redraft"),
    *("accept_matches", "corrections"),
    *("data.general", "baseline", "online", "serve", "report", "prune"),
)
log = logging.getLogger(__name__)


class Stage(ABC, Generic[R]):
    accepts: ClassVar[tuple[str, ...]] = ()
    prints_text: ClassVar[bool] = False  # to standard output, which then holds nothing else

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        for name in OPTIONAL:
            if name not in self.accepts and settings.changes(name):
                stages = map(find_stage, stage_names())
                takers = ", ".join(stage.name() for stage in stages if name in stage.accepts)
                raise UserError(
                    f"stage={self.name()} would ignore {name}. Drop it, or use stage={takers}."
                )

    @classmethod
    def name(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @abstractmethod
    def run(self, cache: Cache) -> R:
        """Do the work."""

    @abstractmethod
    def show(self, result: R) -> str:
        """What the terminal prints."""

    def dry_run(self) -> str:
        raise UserError(f"stage={self.name()} builds no artefacts, so it has no dry run.")

    def perform(self, **notes: Any) -> Result:
        with Cache(self.settings.cache_dir) as cache:
            return dict(self.run(cache))

    def outcome(self, result: Any) -> str:
        return self.show(result)


class Job(Stage[R]):
    """A stage that works with models and stores, and leaves a record of itself."""

    @cached_property
    def recipes(self) -> Recipes:
        return Recipes(self.settings)

    def steps(self) -> list[Step[Any]]:
        """What it asks the cache for."""
        return []

    def identity(self) -> object:
        """Equal for two jobs that must give the same result. None if it cannot be told."""
        return None

    @property
    def is_skipped(self) -> bool:
        return self.settings.upstream == self.settings.downstream != BASE_DOMAIN

    def plan(self) -> list[tuple[str, bool]]:
        if is_outdated(self.settings):  # nothing more is known until then
            return [(f"the conversion of {self.settings.store} to today's format", False)]
        steps = [] if self.is_skipped else self.steps()
        with Cache(self.settings.cache_dir) as cache:
            missing = cache.missing(*steps)
        return [(str(step), step not in missing) for step in lineage(*steps)]

    def dry_run(self) -> str:
        lines = [f"{'cached' if cached else 'build ':6}  {step}" for step, cached in self.plan()]
        return "\n".join(lines) or "nothing to build"

    def perform(self, **notes: Any) -> Result:
        """Write the record, with the `notes`, to `settings.output_dir` if that is set."""
        settings = self.settings
        result: Result = {"stage": self.name(), "upstream": settings.upstream, **notes}
        if settings.output_dir:
            settings.output_dir.mkdir(parents=True, exist_ok=True)
        if self.is_skipped:
            result |= {"downstream": settings.downstream, "status": "skipped"}
        else:
            with Cache(settings.cache_dir) as cache:
                done, settings = self.run(cache), self.recipes.settings
                result |= {"status": "done", "downstream": self.recipes.domain.name}
                steps = self.steps()
                known = resolved(self.recipes, cache, steps) | done.get("resolved", {})
                result |= {**_provenance(cache, steps), **done, "resolved": known}
        result["settings"] = settings.to_dict()
        if settings.output_dir:
            write_result(settings.output_dir, result)
        return result

    def outcome(self, result: Any) -> str:
        if result["status"] == "skipped":
            return f"{cell_of(result)}: skipped, since the two domains are the same"
        return self.show(result)


def cell_of(result: Mapping[str, Any]) -> str:
    return f"{result['upstream']} -> {result['downstream']}"


def stage_names(packages: tuple[str, ...] = PACKAGES) -> dict[str, str]:
    """Each stage's name and module."""
    return {
        module.name: f"{package}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    }


def find_stage(name: str, packages: tuple[str, ...] = PACKAGES) -> type[Stage[Any]]:
    modules = stage_names(packages)
    if name not in modules:
        raise UserError(f"stage={name}: should be one of {', '.join(map(repr, modules))}.")
    classes = inspect.getmembers(importlib.import_module(modules[name]), inspect.isclass)
    (stage,) = (each for _, each in classes if issubclass(each, Stage) and each.name() == name)
    return stage


def _provenance(cache: Cache, steps: list[Step[Any]]) -> Result:
    """The text and the training behind a result, whether they were cached or not."""
    corpora, training, doubtful = {}, {}, []
    for step in lineage(*steps):
        if isinstance(step, TokensStep):
            summary = cache.load(step).summary
            dropped = Counter(summary["dropped"]) + Counter(step.corpus.dropped)
            corpora[step.name] = summary | {"dropped": dict(dropped)}
            if reasons := ", ".join(f"{n} {why}" for why, n in dropped.items()):
                log.warning("%s: left out %s.", step.name, reasons.replace("_", " "))
        elif isinstance(step, AuditStep):
            doubtful += report_doubtful(step.name, step.corpus.pairs(), cache.load(step))
        elif isinstance(step, AmountStep):
            log.info("%s", verdict(cache.load(step)))
        elif (history := cache.folder(step) / HISTORY).exists():
            training[str(step)] = read_json(history)
    return {"corpora": corpora, "training": training, "doubtful": doubtful}
