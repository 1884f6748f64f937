"""Refusing work that cannot fit, before it starts."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from tqdm import tqdm

from knnmt_exp.errors import UserError

# For versions 2 and 1: the files with the limit and the use, and how statistics are named.
_CONTROL_GROUPS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


@dataclass(frozen=True)
class Cost:
    """Estimated bytes. `disk` stays used; `scratch` disk and `ram` are given back."""

    disk: float = 0
    scratch: float = 0
    ram: float = 0


def in_bytes(size: float) -> str:
    return tqdm.format_sizeof(size, "B")


def available_ram(root: Path = Path("/")) -> int:
    """Within the limits that Docker and Slurm set on this process's control groups."""
    return min([psutil.virtual_memory().available, *_room_in_control_groups(root)])


def _room_in_control_groups(root: Path) -> Iterator[int]:
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _CONTROL_GROUPS:
            continue
        limit_file, usage_file, prefix = _CONTROL_GROUPS[controller]
        group = Path(path.lstrip("/"))
        for folder in (
            root / "sys/fs/cgroup" / controller / each for each in (group, *group.parents)
        ):
            with suppress(OSError, ValueError):  # it is not shown to us, or its limit is "max"
                limit, used = (
                    int((folder / name).read_text()) for name in (limit_file, usage_file)
                )
                uses = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                files = (
                    int(uses.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive")
                )
                yield max(0, limit - used + sum(files))  # cached files give way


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
    available = available_ram()
    if total.ram > available:
        raise UserError(
            f"Building {hungriest} needs about {in_bytes(total.ram)} of memory, and "
            f"{in_bytes(available)} is available. Run fewer jobs at once, or use a smaller model "
            "or fewer pairs with data.max_train=."
        )
    return total
