"""Settings classes: frozen, checked, and read from plain values."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar, dataclass_transform

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from knnmt_exp.errors import UserError

T = TypeVar("T")
Auto = Literal["auto"]

STRICT = ConfigDict(
    extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, validate_by_name=True
)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its fields, so `1` and `1.0` are one setting."""
    return dataclass(cls, frozen=True, kw_only=True, config=STRICT)  # type: ignore[return-value]


def parse(cls: type[T], values: Mapping[str, Any]) -> T:
    """Build settings, or say of each bad value what it should be."""
    try:
        return TypeAdapter(cls).validate_python(values)
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for problem in error.errors():
            message = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
            if problem["type"] == "string_type" and isinstance(problem["input"], bool):
                message += '; in YAML, write the word in quotes, as in "no"'
            setting = f"{_setting(values, problem['loc'])}={problem['input']}"
            problems.setdefault(setting, []).append(message)
        lines = (f"{setting}: {', or '.join(found)}." for setting, found in problems.items())
        raise UserError("\n".join(lines)) from None


def _setting(values: Any, location: tuple[int | str, ...]) -> str:
    """The dotted name, without the names that pydantic gives to the members of a union."""
    names = []
    for part in location:
        if isinstance(values, Mapping) and part in values:
            names.append(str(part))
            values = values[part]
    return ".".join(names)
