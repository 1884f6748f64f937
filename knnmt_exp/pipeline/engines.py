"""The engine, for each of the ways to ask for one."""

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import parents
from knnmt_exp.corpus.glossary import read_glossary
from knnmt_exp.engine.engine import Engine
from knnmt_exp.errors import UserError
from knnmt_exp.memory.memory import FrozenMemory, Memory
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.steps.decoding import RetrievalRecipe
from knnmt_exp.pipeline.steps.stores import StoreRecipe
from knnmt_exp.pipeline.systems import SYSTEMS


def system_engine(recipes: Recipes, cache: Cache) -> Engine:
    """Return the chosen system's engine. With `store=`, corrections go there or are refused."""
    system = recipes.chosen
    if recipes.exported and SYSTEMS[system].finetuned:
        raise UserError(f"A store names its own model. Drop system={system}.")
    if SYSTEMS[system].retrieves:
        return _engine(recipes, cache, recipes.retrieval(system))
    return plain_engine(recipes, cache, recipes.empty_store(system))


def plain_engine(recipes: Recipes, cache: Cache, store: StoreRecipe) -> Engine:
    """With the default combiner, which needs no training."""
    return _engine(recipes, cache, recipes.untuned("knn", store, Settings().combiner))


def editing_engine(recipes: Recipes, cache: Cache) -> Engine:
    """Corrections stay in RAM until they are saved, whatever store it starts from."""
    return _engine(recipes, cache, recipes.growing(recipes.settings.combiner), in_ram=True)


def _engine(
    recipes: Recipes, cache: Cache, recipe: RetrievalRecipe, in_ram: bool = False
) -> Engine:
    model, runtime = recipes.model(recipes.chosen), recipes.runtime
    glossary, reading = recipes.settings.glossary, recipes.settings.data.reading
    terms = read_glossary(glossary, reading) if glossary else []
    cache.prepare(*parents(model), *parents(recipe))
    retrieval = recipe.load(cache)
    memory = None if in_ram else recipe.store.memory()
    if recipes.exported and not (memory or in_ram):  # it searches a copy from the cache, or nothing
        reason = (
            f"With these settings, changes to {recipes.settings.store} would not count. "
            "Drop system= and compression=, or export the store that they make."
        )
        memory = FrozenMemory(retrieval.store, runtime.device, reason)
    return Engine(
        model.load(cache),
        recipes.search,
        retrieval,
        memory or Memory(retrieval.store, runtime.device),
        terms,
    )
