"""The stages. `run` does one by name and keeps its record; the others return what they made."""

import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json
from knnmt_exp.artifacts.housekeeping import check_export, export
from knnmt_exp.artifacts.step import Step, lineage, parents
from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD
from knnmt_exp.localisation.engine import Engine
from knnmt_exp.localisation.store import OwnedStore
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.online.editor import PostEditor
from knnmt_exp.pipeline import localising
from knnmt_exp.pipeline.evaluation import evaluate_systems, evaluation_steps
from knnmt_exp.pipeline.post_editing import editor_recipe, online_steps, score_online
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.settings import BASE_DOMAIN, Settings, System
from knnmt_exp.pipeline.steps.memory import StoreStep
from knnmt_exp.pipeline.steps.models import HISTORY, TokensStep
from knnmt_exp.pipeline.steps.tuning import TUNING, read_choice
from knnmt_exp.results import DOMAIN_TEXT, Result, write_hypotheses, write_lines, write_result
from knnmt_exp.revision.mining import Pairs
from knnmt_exp.revision.reviser import Reviser
from knnmt_exp.scoring.comet import require_comet

log = logging.getLogger(__name__)

# What each stage asks the cache for. The first step is what it makes.
STAGES: dict[str, Callable[[Recipes], list[Step[Any]]]] = {
    "datastore": lambda recipes: _store_and_index(recipes, recipes.settings.system),
    "finetune": lambda recipes: [recipes.finetune],
    "mine": lambda recipes: [recipes.pairs],
    "train_reviser": lambda recipes: [recipes.reviser],
    "revise": lambda recipes: _store_and_index(recipes, "revised"),
    "tune": lambda recipes: [recipes.tuned(recipes.settings.system)],
    "train_combiner": lambda recipes: [_learned_combiner(recipes)],
    "online": lambda recipes: list(online_steps(recipes).values()),
    "evaluate": lambda recipes: evaluation_steps(recipes, [recipes.settings.system]),
    "compare": lambda recipes: evaluation_steps(recipes, recipes.settings.systems),
    "translate": lambda recipes: parents(recipes.system(recipes.settings.system)),
    "explain": localising.explain_steps,
    "add": lambda recipes: [],
    "remove": lambda recipes: [],
}
# These read the user's input before anything is built.
FILE_STAGES = {
    "translate": localising.translate_file,
    "explain": localising.explain_file,
    "add": localising.add_pairs,
    "remove": localising.remove_pairs,
}
SCORING_STAGES = ("evaluate", "compare", "online")


def datastore(settings: Settings) -> Datastore:
    """The store that `settings.system` searches, with its index built."""
    return Datastore(_folder("datastore", settings))


def finetune(settings: Settings) -> Path:
    """A Hugging Face folder: the upstream model, fine-tuned on the downstream domain."""
    folder = _folder("finetune", settings)
    return settings.export or folder


def mine(settings: Settings) -> Pairs:
    """The filtered key-query pairs."""
    return Pairs(_folder("mine", settings))


def train_reviser(settings: Settings) -> Reviser:
    return Reviser.load(_folder("train_reviser", settings))


def revise(settings: Settings) -> Datastore:
    """The upstream model's store with revised keys."""
    return Datastore(_folder("revise", settings))


def tune(settings: Settings) -> KnnSettings:
    """The k, lambda and temperature that score best on dev."""
    return read_choice(_folder("tune", settings))


def train_combiner(settings: Settings) -> Path:
    """The folder with the weights of the Adaptive or Robust combiner."""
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
    system = Recipes(settings).system(settings.system)
    with Cache(settings.cache_dir) as cache:
        return system.prepared(cache)


def engine(settings: Settings) -> Engine:
    """What stage=translate uses: the translator, with exact matches and care for placeholders."""
    with Cache(settings.cache_dir) as cache:
        return localising.load_engine(Recipes(settings), cache)


def post_editor(settings: Settings) -> PostEditor:
    """A translator that learns from the corrections it is given."""
    editor = editor_recipe(Recipes(settings), settings.combiner)
    with Cache(settings.cache_dir) as cache:
        cache.prepare(*parents(editor))
        return editor.maker(cache)()


def plan(stage: str, settings: Settings) -> list[tuple[str, bool]]:
    """Each artefact that the stage needs, and whether it is cached. Builds nothing."""
    if is_diagonal(settings):
        return []
    steps = STAGES[stage](Recipes(settings))
    with Cache(settings.cache_dir) as cache:
        missing = cache.missing(*steps)
    return [(str(step), step not in missing) for step in lineage(*steps)]


def is_diagonal(settings: Settings) -> bool:
    return settings.upstream == settings.downstream != BASE_DOMAIN


def run(stage: str, settings: Settings, **notes: Any) -> Result:
    """Do a stage, and write its record with the `notes` to `settings.output_dir`, if set."""
    result: Result = {"stage": stage, "upstream": settings.upstream, **notes}
    if is_diagonal(settings):
        result |= {"downstream": settings.downstream, "status": "skipped"}
    else:
        result |= {"status": "done", **_perform(stage, settings)}
    result["settings"] = settings.to_dict()
    if settings.output_dir:
        write_result(settings.output_dir, result)
    return result


def _perform(stage: str, settings: Settings) -> Result:
    _check_first(stage, settings)
    recipes = Recipes(settings)
    steps = STAGES[stage](recipes)
    with Cache(settings.cache_dir) as cache:
        done = FILE_STAGES[stage](recipes, cache) if stage in FILE_STAGES else {}
        cache.prepare(*steps)
        result = {"downstream": recipes.domain.name, **_provenance(cache, steps), **done}
        if done:
            return result
        if stage in SCORING_STAGES:
            return result | _score(stage, recipes, cache)
        folder = cache.folder(steps[0])
        if settings.export and isinstance(steps[0], StoreStep):
            index, corpus = cache.folder(steps[1]), recipes.domain["train"]
            OwnedStore.export(settings.export, Datastore(folder), index, corpus)
        elif settings.export:
            export(folder, settings.export)
        if stage == "tune":
            result |= read_json(folder / TUNING)
        return result | {"made": str(steps[0]), "folder": str(folder)}


def _score(stage: str, recipes: Recipes, cache: Cache) -> Result:
    settings = recipes.settings
    if stage == "online":
        scores, lines = score_online(recipes, cache)
    else:
        systems = settings.systems if stage == "compare" else (settings.system,)
        scores, lines = evaluate_systems(recipes, cache, systems)
    if settings.output_dir:
        texts = {system: [line.text for line in lines[system]] for system in lines}
        write_hypotheses(settings.output_dir, texts, scores["system"])
        if stage != "online" and recipes.domain.has("dev"):
            write_lines(settings.output_dir / DOMAIN_TEXT, recipes.domain["dev"].sources)
    return scores


def _check_first(stage: str, settings: Settings) -> None:
    """Fail now on what would otherwise fail after the long work."""
    if settings.comet.enabled and stage in SCORING_STAGES:
        require_comet(settings.comet)
    if settings.export:
        if stage in (*SCORING_STAGES, *FILE_STAGES):
            raise UserError("export= goes with stage=datastore, finetune or revise.")
        check_export(settings.export, settings.cache_dir)
    if (settings.output or settings.input != STANDARD) and stage not in FILE_STAGES:
        raise UserError(f"input= and output= go with stage={', '.join(FILE_STAGES)}.")
    if settings.store and stage not in (*FILE_STAGES, "evaluate"):
        raise UserError(f"store= goes with stage={', '.join(FILE_STAGES)} or evaluate.")
    if settings.output_dir:
        settings.output_dir.mkdir(parents=True, exist_ok=True)


def _provenance(cache: Cache, steps: list[Step[Any]]) -> Result:
    """The text and the training behind a result, whether they were cached or not."""
    corpora, training = {}, {}
    for step in lineage(*steps):
        if isinstance(step, TokensStep):
            summary = cache.load(step).summary
            dropped = Counter(summary["dropped"]) + Counter(step.corpus.dropped)
            corpora[step.name] = summary | {"dropped": dict(dropped)}
            if reasons := ", ".join(f"{n} {why}" for why, n in dropped.items()):
                log.warning("%s: left out %s.", step.name, reasons.replace("_", " "))
        elif (history := cache.folder(step) / HISTORY).exists():
            training[str(step)] = read_json(history)
    return {"corpora": corpora, "training": training}


def _learned_combiner(recipes: Recipes) -> Step[Any]:
    combiner = recipes.combiner(recipes.settings.system)
    if not isinstance(combiner, Step):
        raise UserError(f"combiner={combiner.name} needs no training. Use adaptive or robust.")
    return combiner


def _store_and_index(recipes: Recipes, system: System) -> list[Step[Any]]:
    retriever = recipes.retriever(system)
    return [retriever.store, retriever.index]


def _folder(stage: str, settings: Settings) -> Path:
    if is_diagonal(settings):
        raise UserError(f"upstream and downstream are both {settings.upstream}. Change one.")
    return Path(run(stage, settings)["folder"])
