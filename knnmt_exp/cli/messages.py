"""Hydra's complaints in the product's own words."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds conf/ inside the package; a checkout holds it alongside.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"


def is_launchers(error: Exception) -> bool:
    """Whether Slurm is absent, refused the jobs, or ended one."""
    is_absent = isinstance(error, RuntimeError) and 'Could not detect "srun"' in str(error)
    return is_absent or type(error).__module__.startswith("submitit.")


def disk_error_in(error: Exception) -> OSError | None:
    """Return the system's error if Hydra could not write a run's folder or open its log."""
    causes = (error, error.__cause__) if type(error) is ValueError else (error,)
    return next((cause for cause in causes if isinstance(cause, OSError)), None)


def explained(error: Exception) -> str:
    """Return the message for an error that Hydra or its launcher raised."""
    if is_launchers(error):
        return (
            f"{str(error).strip()}\nCheck the hydra.launcher settings, such as partition, mem_gb "
            "and timeout_min. Finished work is kept, so run the sweep again."
        )
    if disk_error := disk_error_in(error):
        return (
            f"The run's folder cannot be written: {disk_error}\nFree some room, run from a folder "
            "that you may write to, or name others with output_dir= and cache_dir=."
        )
    unknown = re.match(r"Could not override '([^']+)'\.\sTo append", str(error))
    if not unknown:
        return str(error).partition("\nConfig search path:")[0].strip()
    from knnmt_exp.results import flatten

    name, group = unknown[1], unknown[1].partition(".")[0]
    known = flatten(
        cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(CONF / "config.yaml")))
    )
    if (CONF / group).is_dir() and not any(key.startswith(f"{group}.") for key in known):
        return (
            f"{name} is not a setting of every {group} that you chose. Give it with one that has "
            f'it, and compare that with another through baseline="{group}=NAME".'
        )
    close = "".join(f" Is it {key}?" for key in get_close_matches(name, known, 1))
    return f"There is no setting {name}.{close} --help lists them all."
