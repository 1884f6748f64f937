"""Serve stores to Weblate, OmegaT and scripts, and learn from their corrections."""

import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypedDict

from pydantic import SecretStr

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.engine.engine import Engine
from knnmt_exp.errors import UserError
from knnmt_exp.memory.memory import FrozenMemory
from knnmt_exp.pipeline.engines import system_engine
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.stage import Job


class Session(TypedDict):
    texts: dict[str, int]
    threads_left: bool  # whether threads still work on requests that were dropped


class Serve(Job[Session]):
    accepts = ("store", "glossary", "serve")
    prints_text = True

    def steps(self) -> list[Step[Any]]:
        systems = (recipes.system(recipes.chosen) for recipes in self._served.values())
        return [step for system in systems for step in parents(system)]

    def run(self, cache: Cache) -> Session:
        if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
            raise UserError('stage=serve needs its extra: pip install "knnmt_exp[serve]".')
        from knnmt_exp.server.app import Server, bound_socket

        key = self.settings.serve.api_key or SecretStr(os.environ.get("KNNMT_API_KEY", ""))
        settings = replace(self.settings.serve, api_key=key)
        with bound_socket(settings) as listener:  # refuses before the long work
            engines = {name: _engine(recipes, cache) for name, recipes in self._served.items()}
            server = Server(engines, settings, listener)
            server.run()
        return {"texts": dict(server.service.counts), "threads_left": server.is_busy}

    def show(self, result: Session) -> str:
        return f"Stopped. Texts: {', '.join(f'{n} {fate}' for fate, n in result['texts'].items())}."

    @cached_property
    def _served(self) -> dict[str, Recipes]:
        """Each store's recipes, by the name in its address."""
        settings = self.settings
        served = [self.recipes] if settings.store or not settings.serve.stores else []
        served += [Recipes(replace(settings, store=path)) for path in settings.serve.stores]
        names = [
            recipes.settings.store.resolve().name if recipes.settings.store else recipes.domain.name
            for recipes in served
        ]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f"Two stores would be served as /{repeated[0]}. Rename one's folder.")
        return dict(zip(names, served, strict=True))


def _engine(recipes: Recipes, cache: Cache) -> Engine:
    engine = system_engine(recipes, cache)
    if isinstance(engine.memory, FrozenMemory):
        raise UserError(engine.memory.reason)
    return engine
