"""What `store=DIR` changes: the store's own settings apply, and its pairs are the training text."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.corpus.splits import Domain, Split
from knnmt_exp.errors import UserError
from knnmt_exp.memory import exported
from knnmt_exp.memory.datastore import read_header
from knnmt_exp.memory.migration import migrate
from knnmt_exp.pipeline.settings import BASE_DOMAIN, Settings
from knnmt_exp.pipeline.steps.models import ModelRecipe
from knnmt_exp.pipeline.steps.stores import ConvertedStep
from knnmt_exp.retrievers.base import Retriever
from knnmt_exp.retrievers.tokens import AllTokens


def settings_of_store(settings: Settings) -> Settings:
    """What the user named still holds, so that a wrong model is refused and a moved one found."""
    if settings.store is None:
        return settings
    if settings.data.train:
        raise UserError(
            "store= takes the place of data.train. To add pairs to it, use stage=add input=FILE."
        )
    header = read_header(exported.read_contents(settings.store))
    key_space = header.key_space
    if settings.names("model.key_layer") and settings.model.key_layer != key_space.layer:
        raise UserError(f"{settings.store} holds keys of {key_space.layer}. Drop model.key_layer.")
    model: dict[str, Any] = {"key_layer": key_space.layer}
    if key_space.prefix_was_set and settings.model.prefix is None:
        model["prefix"] = key_space.prefix
    if settings.upstream == BASE_DOMAIN and not settings.names("model.name", "model"):
        own = settings.store / exported.MODEL
        model["name"] = str(own) if own.is_dir() else key_space.model
        model["revision"] = settings.model.revision or key_space.revision
    languages = zip(("src", "tgt"), key_space.direction.split(">"), strict=True)
    data: dict[str, Any] = {n: code for n, code in languages if not settings.names(f"data.{n}")}
    if "retriever" in header.transforms and not settings.names("retriever"):
        own_retriever = Retriever.chosen(header.transforms["retriever"], AllTokens)
        settings = replace(settings, retriever=own_retriever)
    return replace(
        settings, model=replace(settings.model, **model), data=replace(settings.data, **data)
    )


def domain_beside_store(settings: Settings) -> Domain | None:
    """Splits that are named with a store are not filled up from the demo."""
    data = settings.data
    if settings.store is None or data.root or not (data.dev or data.test):
        return None
    stems = {split: path for split in get_args(Split) if (path := getattr(data, split))}
    return Domain(data, settings.downstream or settings.store.resolve().name, stems)


def is_outdated(settings: Settings) -> bool:
    store = settings.store
    return store is not None and exported.read_contents(store)["format"] < exported.FORMAT


def open_store(
    settings: Settings, runtime: Runtime, model: Callable[[], ModelRecipe]
) -> exported.ExportedMemory | None:
    """An older format is converted first: where it lies or, if it is read-only, in the cache."""
    path = settings.store
    if path is None:
        return None
    with Cache(settings.cache_dir) as cache:
        if is_outdated(settings) and not exported.is_writable(path):
            copy = cache.load(ConvertedStep(digest(exported.read_contents(path)), model(), path))
            return exported.ExportedMemory(copy, settings.index, runtime.device, original=path)
        if is_outdated(settings):
            migrate(path, model().load(cache), path)
    return exported.ExportedMemory(path, settings.index, runtime.device)
