"""Refusing work that cannot fit, before it starts."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from tqdm import tqdm

from knnmt_exp.errors import UserError


@dataclass(frozen=True)
class Cost:
    """Estimated bytes. `disk` stays used; `scratch` disk and `ram` are given back."""

    disk: float = 0
    scratch: float = 0
    ram: float = 0


def in_bytes(size: float) -> str:
    return tqdm.format_sizeof(size, "B")


def require_room(costs: Sequence[tuple[str, Cost]], folder: Path) -> Cost:
    """Return the cost of the named steps run one after another, if the machine can bear it."""
    hungriest, peak = max(costs, key=lambda named: named[1].ram)
    total = Cost(
        disk=sum(cost.disk for _, cost in costs),
        scratch=max(cost.scratch for _, cost in costs),
        ram=peak.ram,
    )
    free = shutil.disk_usage(folder).free
    if total.disk + total.scratch > free:
        raise UserError(
            f"This job needs about {in_bytes(total.disk + total.scratch)} of disk, and {folder} "
            f"has {in_bytes(free)} free. Free some with stage=prune, set cache_dir= to a larger "
            "disk, or use fewer pairs with data.max_train=."
        )
    available = psutil.virtual_memory().available
    if total.ram > available:
        raise UserError(
            f"Building {hungriest} needs about {in_bytes(total.ram)} of memory, and "
            f"{in_bytes(available)} is available. Run fewer jobs at once, or use a smaller model "
            "or fewer pairs with data.max_train=."
        )
    return total
