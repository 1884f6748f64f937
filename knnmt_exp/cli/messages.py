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


def explained(error: Exception) -> str:
    if is_launchers(error):
        return (
            f"{str(error).strip()}\nCheck the hydra.launcher settings, such as partition, mem_gb "
            "and timeout_min. Finished work is kept, so run the sweep again."
        )
    found = re.match(r"Could not override '([^']+)'\.\sTo append", str(error))
    if not found:
        return str(error).partition("\nConfig search path:")[0].strip()
    from knnmt_exp.results import flatten

    name, group = found[1], found[1].partition(".")[0]
    known = flatten(
        cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(CONF / "config.yaml")))
    )
    if (CONF / group).is_dir() and not any(each.startswith(f"{group}.") for each in known):
        return (
            f"{name} is not a setting of every {group} that you chose. Give it with one that has "
            f'it, and compare that with another through baseline="{group}=NAME".'
        )
    close = "".join(f" Is it {each}?" for each in get_close_matches(name, known, 1))
    return f"There is no setting {name}.{close} --help lists them all."
