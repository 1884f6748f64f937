"""Refusing a sweep over a setting that changes nothing, before any of its jobs starts."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf.errors import OmegaConfBaseException

from knnmt_exp.cli.composing import composed, stage_of
from knnmt_exp.cli.launching import asked_for
from knnmt_exp.errors import UserError
from knnmt_exp.memory.index import EXACT, IndexSettings
from knnmt_exp.pipeline.own_store import is_outdated
from knnmt_exp.pipeline.stage import Job

_CAUSE = "the stage, systems and methods here do not use it, or another setting overrules it"


def require_effects(hydra: Any) -> None:
    """An axis has an effect if any two jobs that differ only in it would do different work."""
    choices = {
        key: [f"{each.get_key_element()}={value}" for value in _values(each)]
        for key, each in asked_for(hydra).items()
        if not each.is_delete()
    }
    identity = cache(_identity)

    def differ(jobs: Iterable[tuple[str, ...]]) -> bool:
        identities = map(identity, jobs)
        first = next(identities)
        return first is None or any(each != first for each in identities)

    for axis, values in choices.items():
        if len(values) < 2:
            continue
        others = product(*(each for key, each in choices.items() if key != axis))
        if not any(differ(tuple(sorted((*rest, each))) for each in values) for rest in others):
            cause = "nothing in these jobs is trained" if axis == "seed" else _CAUSE
            raise UserError(
                f"Sweeping {axis} would give the same result for every value: {cause}. "
                "Drop it, or change that."
            )


def _values(override: Override) -> Iterable[str]:
    if override.is_sweep_override():
        return override.sweep_string_iterator()
    return [override.get_value_element_as_str()]


def _identity(overrides: tuple[str, ...]) -> object:
    """None if it cannot be told. A job that is at fault will say so itself, and be marked."""
    with suppress(UserError, OSError, OmegaConfBaseException), _quiet():
        job, _ = stage_of(composed(overrides), list(overrides))
        wanted = job.settings
        if isinstance(job, Job) and not is_outdated(wanted):
            exact = wanted.index.factory == EXACT  # which has no lists to probe
            index = IndexSettings(factory=EXACT) if exact else wanted.index
            # A login node has no GPU, and the device is no part of a recipe.
            runtime = replace(wanted.runtime, device="cpu")
            job = type(job)(replace(wanted, index=index, runtime=runtime))
            return "skipped" if job.is_skipped else job.identity()
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """The jobs will say all that there is to say about the files."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
