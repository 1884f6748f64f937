"""What combiners, retrievers and store transforms share: Hydra's `_target_` finds each one."""

import hashlib
import importlib
import inspect
import pkgutil
import re
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from knnmt_exp.schema import STRICT

TARGET = "_target_"


class Method(BaseModel):
    """Its fields are its settings. Bump `version` when the same ones would do something else."""

    model_config = STRICT | {"frozen": True}

    package: ClassVar[str]  # holds ours, each in the module of its name
    name: ClassVar[str]  # by default the class's, in snake case
    version: ClassVar[int] = 1
    _code: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not _is_ours(cls.__module__):  # read now: a later edit is not the code that runs
            cls._code = (*cls._code, _source_digest(sys.modules.get(cls.__module__)))

    def spelled(self) -> dict[str, Any]:
        """As a preset has it."""
        target = f"{type(self).__module__}.{type(self).__qualname__}"
        return {TARGET: target, "name": self.name, **self.model_dump(mode="json", by_alias=True)}

    def recipe(self) -> dict[str, Any]:
        """All that the cache must tell apart."""
        return {**self.spelled(), "version": self.version, "code": self._code}

    @classmethod
    def chosen(cls, values: Any, default: type[Self]) -> Self:
        """From a preset, or from the `name` of one of ours with its settings."""
        if isinstance(values, cls):
            return values
        values = dict(values) if isinstance(values, Mapping) else {"name": values}
        target, name = values.pop(TARGET, None), values.pop("name", None)
        found = cls._at(target) if target else cls._named(name) if name else default
        return found.model_validate(values)

    @classmethod
    def _at(cls, target: str) -> type[Self]:
        try:
            with _without_bytecode():
                found = pkgutil.resolve_name(target)
        except (ImportError, AttributeError, SyntaxError, ValueError) as error:
            raise ValueError(
                f"cannot import {target} ({error}). Run from the folder that holds its file, "
                "or put that folder in PYTHONPATH"
            ) from None
        if not (inspect.isclass(found) and issubclass(found, cls)):
            raise ValueError(f"{target} should be a subclass of {cls.__module__}.{cls.__name__}")
        if missing := ", ".join(found.__abstractmethods__):
            raise ValueError(f"{target} should define {missing}")
        return found

    @classmethod
    def _named(cls, name: str) -> type[Self]:
        modules = pkgutil.iter_modules(importlib.import_module(cls.package).__path__)
        ours = {
            found.name: found
            for module in modules
            for found in vars(importlib.import_module(f"{cls.package}.{module.name}")).values()
            if inspect.isclass(found) and issubclass(found, cls) and not inspect.isabstract(found)
        }
        if name not in ours:
            raise ValueError(f"should name one of {', '.join(sorted(ours))}, or have a {TARGET}")
        return ours[name]


class Chosen:
    """Annotates a setting that holds a method."""

    def __init__(self, default: type[Method]) -> None:
        self.default = default

    def __get_pydantic_core_schema__(self, kind: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda values: kind.chosen(values, self.default),
            serialization=core_schema.plain_serializer_function_ser_schema(Method.spelled),
        )


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == __package__


def _source_digest(module: ModuleType | None) -> str:
    """Of the module's file, and of the files beside it that it imports."""
    file = Path(getattr(module, "__file__", None) or "")
    if module is None or not file.is_file():  # as in a notebook, so nothing older can be trusted
        return uuid.uuid4().hex
    sources, waiting = {}, [module]
    while waiting:
        current = waiting.pop()
        path = Path(getattr(current, "__file__", None) or "")
        beside = file.parent / current.__name__.partition(".")[0]
        is_near = path.parent == file.parent or path.is_relative_to(beside)
        if is_near and path not in sources and not _is_ours(current.__name__):
            sources[path] = path.read_bytes()
            named = (sys.modules.get(name) for name in _imported(sources[path]))
            waiting += filter(None, [*map(inspect.getmodule, vars(current).values()), *named])
    return hashlib.sha256(b"\0".join(sources[path] for path in sorted(sources))).hexdigest()


def _imported(source: bytes) -> list[str]:
    """A constant does not know its module, so the `from` lines must tell."""
    return [name.decode() for name in re.findall(rb"(?m)^\s*from\s+([\w.]+)\s+import", source)]


@contextmanager
def _without_bytecode() -> Iterator[None]:
    """Python would run stale bytecode for a file that is edited twice within a second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
