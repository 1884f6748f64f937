"""`run` does a stage by name and returns its record; the others return what they made."""

from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.engine.engine import Engine
from knnmt_exp.errors import UserError
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.pipeline.engines import editing_engine, system_engine
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stage import Job, find_stage
from knnmt_exp.pipeline.steps.tuning import read_choice
from knnmt_exp.results import Result
from knnmt_exp.transforms.revision.mining import MinedPairs
from knnmt_exp.transforms.revision.network import Reviser


def run(stage: str, settings: Settings, **notes: Any) -> Result:
    """Do a stage, and write its record with the `notes` to `settings.output_dir`, if set."""
    return find_stage(stage)(settings).perform(**notes)


def plan(stage: str, settings: Settings) -> list[tuple[str, bool]]:
    """Each artefact that the stage needs, and whether it is cached. Builds nothing."""
    found = find_stage(stage)(settings)
    return found.plan() if isinstance(found, Job) else []


def datastore(settings: Settings) -> Datastore:
    """The store that `settings.system` searches, with its index built."""
    return Datastore(_folder("datastore", settings))


def finetune(settings: Settings) -> Path:
    """A Hugging Face folder: the upstream model, fine-tuned on the downstream domain."""
    folder = _folder("finetune", settings)
    return settings.export or folder


def mine(settings: Settings) -> MinedPairs:
    """The filtered key-query pairs."""
    return MinedPairs(_folder("mine", settings))


def train_reviser(settings: Settings) -> Reviser:
    return Reviser.load(_folder("train_reviser", settings))


def revise(settings: Settings) -> Datastore:
    """The upstream model's store with revised keys."""
    return Datastore(_folder("revise", settings))


def tune(settings: Settings) -> KnnSettings:
    """The k, lambda and temperature that score best on dev."""
    return read_choice(_folder("tune", settings))


def train_combiner(settings: Settings) -> Path:
    """The folder with the weights of a learned combiner."""
    return _folder("train_combiner", settings)


def online(settings: Settings) -> Result:
    """Translate documents while learning from each reference, and score them."""
    return run("online", settings)


def evaluate(settings: Settings) -> Result:
    """Translate and score with `settings.system`."""
    return run("evaluate", settings)


def compare(settings: Settings) -> Result:
    """Translate and score with each of `settings.systems`, and test each against kNN-MT."""
    return run("compare", settings)


def translator(settings: Settings) -> Translator:
    """`settings.system`, ready for your own sentences."""
    recipes = Recipes(settings)
    with Cache(settings.cache_dir) as cache:
        return recipes.system(recipes.chosen).prepared(cache)


def engine(settings: Settings) -> Engine:
    """What stage=translate uses. With `store=`, what it accepts is added to that store."""
    with Cache(settings.cache_dir) as cache:
        return system_engine(Recipes(settings), cache)


def post_editor(settings: Settings) -> Engine:
    """An engine that keeps its corrections until `save`. It starts empty, or from `store=`."""
    with Cache(settings.cache_dir) as cache:
        return editing_engine(Recipes(settings), cache)


def _folder(stage: str, settings: Settings) -> Path:
    result = run(stage, settings)
    if result["status"] == "skipped":
        raise UserError(f"upstream and downstream are both {settings.upstream}. Change one.")
    return Path(result["folder"])
