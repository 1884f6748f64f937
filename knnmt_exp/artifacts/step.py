"""A step: the recipe for one artefact."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.method import Method

if TYPE_CHECKING:
    from knnmt_exp.artifacts.cache import Cache

T = TypeVar("T", covariant=True)


class Step(ABC, Generic[T]):
    """Subclasses are frozen dataclasses whose fields are the recipe.

    A field that holds a step is a parent. A field counts unless it has `compare=False`.
    Bump `version` when the same fields would now build something else.
    """

    kind: ClassVar[str]
    version: ClassVar[int] = 1

    @property
    @abstractmethod
    def name(self) -> str:
        """What people call this artefact."""

    @abstractmethod
    def build(self, folder: Path, cache: Cache) -> None:
        """Fill the empty `folder`."""

    @abstractmethod
    def read(self, folder: Path) -> T:
        """Open what `build` wrote."""

    def cost(self, cache: Cache) -> Cost:
        return Cost()

    def __str__(self) -> str:
        return f"{self.kind} ({self.name})"


def recipe(record: Any, parent_id: Callable[[Step[Any]], object]) -> dict[str, Any]:
    """A dataclass's fields that count, as plain data, with each step replaced by its id."""

    def plain(value: Any) -> Any:
        if isinstance(value, Step):
            return parent_id(value)
        if isinstance(value, Method):
            return value.recipe()
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        return recipe(value, parent_id) if is_dataclass(value) else value

    counted = (field.name for field in fields(record) if field.compare)
    return {name: plain(getattr(record, name)) for name in counted}


def parents(record: Any) -> list[Step[Any]]:
    """The steps that a dataclass holds, at any depth of plain dataclasses."""
    found: list[Step[Any]] = []
    recipe(record, found.append)
    return found


def lineage(*steps: Step[Any]) -> list[Step[Any]]:
    """The steps and all their ancestors, each once, parents first."""
    order: dict[Step[Any], None] = {}

    def visit(step: Step[Any]) -> None:
        if step not in order:
            for parent in parents(step):
                visit(parent)
            order[step] = None

    for step in steps:
        visit(step)
    return list(order)


def fingerprint(*steps: Step[Any]) -> str:
    """A digest of the recipes alone, so the same in any cache and before anything is built."""
    known: dict[Step[Any], str] = {}
    for step in lineage(*steps):
        known[step] = digest([step.kind, step.version, recipe(step, known.__getitem__)])
    return digest([known[step] for step in steps])
