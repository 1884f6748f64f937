"""What `baseline=` names: a system, or the run's own settings with some of them changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.method import TARGET
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.systems import SYSTEMS
from knnmt_exp.results import as_typed, flatten

# Both sides are scored alike, by one job.
SHARED = ("split", "systems", "baseline", "bleu", "comet", "wandb", "cache_dir", "output_dir")


def baseline_settings(ours: Settings) -> Settings:
    """Its `system` is the baseline."""
    changes = _changes(ours)
    for name in changes.keys() & SHARED:
        raise UserError(f"The baseline shares the run's {name}. Take {name} out of baseline=.")
    values, given = ours.to_dict() | {"baseline": None}, ours.given
    if changes.get("tune", {}).get("use"):  # which takes the place of our own choice
        del values["knn"]
        given = frozenset(name for name in given if not name.startswith("knn."))
    for name, change in changes.items():
        old = values.get(name)
        values[name] = change
        if isinstance(old, dict) and isinstance(change, Mapping):
            is_other_method = TARGET in old and (TARGET in change or "name" in change)
            values[name] = change if is_other_method else {**old, **change}
    return replace(Settings.from_dict(values), given=given | flatten(changes).keys())


def _changes(ours: Settings) -> dict[str, Any]:
    if isinstance(ours.baseline, dict):
        return ours.baseline
    if ours.baseline not in SYSTEMS:
        raise UserError(
            f"baseline={ours.baseline} should be one of {', '.join(SYSTEMS)}, or settings: "
            'baseline="combiner=fixed knn.k=4", which from Python are a dict.'
        )
    return {"system": ours.baseline}


def differences(ours: Settings, theirs: Settings) -> tuple[dict[str, str], dict[str, str]]:
    """Each side's values of what the baseline changed, as they would be typed."""
    sides, named = [ours.to_dict(), theirs.to_dict()], dict(_changes(ours))
    named.pop("system", None)
    for group in [name for name in named if isinstance(sides[0][name], dict)]:
        if sides[0][group].get(TARGET) != sides[1][group].get(TARGET):
            named[group] = None
            for side in sides:
                side[group] = side[group]["name"]
    first, second = map(flatten, sides)
    names = [name for name in flatten(named) if first.get(name) != second.get(name)]
    return {n: as_typed(first.get(n)) for n in names}, {n: as_typed(second.get(n)) for n in names}
