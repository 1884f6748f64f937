"""The stages that work on a user's own files and stores."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.formats import (
    READERS,
    STANDARD,
    Document,
    files_of,
    kind_of,
    read_document,
    write_output,
)
from knnmt_exp.formats.pair import normalised
from knnmt_exp.formats.text import require_segments
from knnmt_exp.localisation import explanation
from knnmt_exp.localisation.engine import Engine
from knnmt_exp.localisation.part import Pair
from knnmt_exp.localisation.store import OwnedStore
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.settings import Settings, System
from knnmt_exp.results import Result

# What explain shows for each system. The first wrote the translation.
VIEWS: dict[System, dict[System, str]] = {
    "knn": {"knn": "Original keys", "revised": "Revised keys"},
    "revised": {"revised": "Revised keys", "knn": "Original keys"},
    "knn_finetuned": {"knn_finetuned": "The fine-tuned model's keys"},
}
log = logging.getLogger(__name__)


def load_engine(recipes: Recipes, cache: Cache) -> Engine:
    settings = recipes.settings
    translator = recipes.system(settings.system).prepared(cache)
    if settings.system == "nmt":
        return Engine(translator)
    if settings.store:
        return Engine(translator, [pair[:2] for pair in recipes.owned.pairs])
    corpus = recipes.domain["train"]
    log.info("The memory is %s, with %d pairs", corpus.name, len(corpus.filled_lines()))
    return Engine(
        translator, [(corpus.sources[i], corpus.targets[i]) for i in corpus.filled_lines()]
    )


def translate_file(recipes: Recipes, cache: Cache) -> Result:
    output = _output(recipes, STANDARD)
    document = _input(recipes)
    outcomes = load_engine(recipes, cache).translate([each.text for each in document.segments])
    content, outcomes = document.filled(outcomes)
    write_output(output, content)
    problems = [
        f"{place} is left untranslated: {outcome.problem}."
        for place, outcome in zip(document.places, outcomes, strict=True)
        if outcome.problem
    ]
    for problem in problems:
        log.warning("%s", problem)
    segments = Counter(outcome.origin for outcome in outcomes)
    return {"segments": dict(segments), "untranslated": problems, "output": str(output)}


def _views(settings: Settings) -> dict[System, str]:
    if settings.system not in VIEWS:
        raise UserError(f"system={settings.system} has no memory. Use {', '.join(VIEWS)}.")
    return (
        {settings.system: f"Store {settings.store}"} if settings.store else VIEWS[settings.system]
    )


def explain_steps(recipes: Recipes) -> list[Step[Any]]:
    return [step for system in _views(recipes.settings) for step in parents(recipes.system(system))]


def explain_file(recipes: Recipes, cache: Cache) -> Result:
    settings = recipes.settings
    output = _output(recipes, (settings.output_dir or Path()) / "explanation.html")
    sources = [each.text.strip() for each in _input(recipes).segments if each.text.strip()]
    if not 0 < len(sources) <= explanation.MAX_SENTENCES:
        raise UserError(
            f"stage=explain takes 1 to {explanation.MAX_SENTENCES} sentences, and got "
            f"{len(sources)}. Put the ones that matter in a file, and name it in input=."
        )
    cache.prepare(*explain_steps(recipes))
    memories = {
        title: _memory(recipes, cache, system) for system, title in _views(settings).items()
    }
    first = next(iter(memories.values())).retrieval
    translator = Translator(recipes.model(settings.system).load(cache), recipes.search, first)
    explained = explanation.explain(translator, memories, sources)
    caption = (
        f"Translated by {recipes.model(settings.system).name} with system={settings.system} "
        f"and combiner={settings.combiner.name}."
    )
    write_output(output, explanation.page(sources, explained, caption).encode())
    return {"segments": {"explained": len(sources)}, "output": str(output)}


def _memory(recipes: Recipes, cache: Cache, system: System) -> explanation.Memory:
    retrieval = recipes.retrieval(system).load(cache)
    if recipes.settings.store:
        return explanation.Memory(retrieval, recipes.owned.origin)
    store = cache.load(recipes.store(system))
    return explanation.Memory(retrieval, partial(_origin, store, recipes.domain["train"]))


def _origin(store: Datastore, corpus: Corpus, row: int) -> tuple[Pair, int]:
    line, position = map(int, store.origin(row))
    return Pair(corpus.sources[line], corpus.targets[line]), position


def add_pairs(recipes: Recipes, cache: Cache) -> Result:
    store, corpus = recipes.owned, _pairs(recipes)
    added = store.add(recipes.model(recipes.settings.system).load(cache), corpus)
    filled = len(corpus.filled_lines())
    dropped = Counter(corpus.dropped) + Counter(blank=len(corpus) - filled, repeated=filled - added)
    return _changed(store, added=added, **dropped)


def remove_pairs(recipes: Recipes, cache: Cache) -> Result:
    """A corpus names whole pairs. A line of plain text names any pair with it on either side."""
    store, path, reading = recipes.owned, recipes.settings.input, recipes.settings.data.reading
    is_corpus = kind_of(path) in READERS or all(map(Path.is_file, files_of(path, reading)))

    def names(pair: Pair) -> set[object]:
        sides = normalised(pair.source), normalised(pair.target)
        return {sides} if is_corpus else set(sides)

    if is_corpus:
        corpus = _pairs(recipes)
        pairs = (Pair(corpus.sources[i], corpus.targets[i]) for i in corpus.filled_lines())
        named = set().union(*map(names, pairs))
    else:
        named = {normalised(line.text) for line in _input(recipes).segments if line.text.strip()}
    absent = named.difference(*map(names, store.pairs))
    removed = store.remove(lambda pair: not named.isdisjoint(names(pair)))
    if not removed:
        raise UserError(f"{store.path} holds nothing that input= names. Check the exact wording.")
    for name in absent:
        log.warning("The store does not hold %r.", name)
    return _changed(store, removed=removed, **({"not_found": len(absent)} if absent else {}))


def _changed(store: OwnedStore, **counts: int) -> Result:
    return {"folder": str(store.path), "pairs": counts | {"stored": len(store.pairs)}}


def _pairs(recipes: Recipes) -> Corpus:
    settings = recipes.settings
    if settings.input == STANDARD:
        raise UserError("Name the pairs with input=, as in input=corrections.tsv.")
    return read_corpus("input", settings.input, settings.data.reading)


def _input(recipes: Recipes) -> Document:
    settings = recipes.settings
    document = read_document(settings.input, settings.data.reading)
    require_segments(f"input={settings.input}", (each.text for each in document.segments))
    return document


def _output(recipes: Recipes, default: Path) -> Path:
    """Refuses, before the long work, a place that cannot be written or that is being read."""
    settings = recipes.settings
    output = settings.output or default
    if output.is_dir():
        raise UserError(f"output={output} is a folder. Name a file.")
    if output != STANDARD:
        output.parent.mkdir(parents=True, exist_ok=True)
    read = filter(Path.is_file, [settings.input, *recipes.domain.files()])
    if output.is_file() and any(map(output.samefile, read)) and not settings.overwrite:
        raise UserError(
            f"output={output} is a file that this job reads. Name another, or add overwrite=true."
        )
    return output
