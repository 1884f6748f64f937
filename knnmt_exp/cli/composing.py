"""From Hydra's config to a stage, with its settings."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationKeyError

from knnmt_exp.cli.arguments import quote_text
from knnmt_exp.cli.messages import explained
from knnmt_exp.errors import UserError
from knnmt_exp.method import TARGET
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stage import PACKAGES, Job, Stage, find_stage
from knnmt_exp.schema import parse, settings

Values = dict[str, Any]


@settings
class Command:
    """The settings that only the command line has."""

    stage: str
    dry_run: bool
    sweep_name: str | None


def composed(overrides: Iterable[str]) -> DictConfig:
    """Another job's config, from the same presets as this one's."""
    loader = GlobalHydra.instance().config_loader()
    return loader.load_configuration("config", list(overrides), RunMode.MULTIRUN)


def stage_of(config: DictConfig, overrides: list[str], **known: Any) -> tuple[Stage[Any], Command]:
    values = _values(config) | known
    command = parse(Command, {name: values.pop(name) for name in Command.__annotations__})
    kind = find_stage(command.stage, (*PACKAGES, f"{__package__}.stages"))
    typed = frozenset(map(_key, overrides))
    if "systems" not in (*typed, *kind.accepts):  # a named sweep sets it for its default stage
        del values["systems"]
    if issubclass(kind, Job) and "=" in str(values["baseline"]):
        values["baseline"] = _baseline(str(values["baseline"]), _values(config), overrides)
    return kind(replace(Settings.from_dict(values), given=typed)), command


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _values(config: DictConfig) -> Values:
    names = [str(name) for name in config if name not in ("hydra", "paper")]  # a lookup table
    try:
        ours = OmegaConf.masked_copy(config, [*names, "paper"])
        values = cast(Values, OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
    except InterpolationKeyError as error:
        if "'paper." not in str(error):
            raise
        raise UserError(
            f"experiment=paper has no values for downstream={config.downstream}. Give your own, "
            "as in knn.k=8 knn.lambda=0.7 knn.temperature=10 mining.k=8."
        ) from None
    return {name: values[name] for name in names}


def _baseline(text: str, ours: Values, overrides: list[str]) -> Values:
    """What these overrides change when they follow the job's. Hydra must look up any presets."""
    try:
        words = quote_text(
            [word if "=" in word else f"system={word}" for word in shlex.split(text)]
        )
        # Another combiner does not have this one's settings.
        replaced = tuple(f"{_key(word)}." for word in words)
        kept = [each for each in overrides if not f"{_key(each)}.".startswith(replaced)]
        theirs = _values(composed([*kept, *words]))
    except (ValueError, HydraException) as error:
        raise UserError(f'baseline="{text}": {explained(error)}') from None
    changes = {
        name: _changed(ours[name], theirs[name])
        for name in Settings.__annotations__
        if ours.get(name) != theirs.get(name) and name != "baseline"
    }
    return changes or {"system": theirs["system"]}


def _changed(ours: Any, theirs: Any) -> Any:
    if (
        isinstance(ours, dict)
        and isinstance(theirs, dict)
        and ours.get(TARGET) == theirs.get(TARGET)
    ):
        return {name: value for name, value in theirs.items() if ours.get(name) != value}
    return theirs
