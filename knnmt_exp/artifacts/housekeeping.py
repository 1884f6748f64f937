"""Listing the cache, pruning it, and copying artefacts out of it."""

import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeFloat

from knnmt_exp.artifacts.entry import MANIFEST, Entry
from knnmt_exp.artifacts.files import file_sizes, new_folder
from knnmt_exp.artifacts.locks import lock
from knnmt_exp.errors import UserError
from knnmt_exp.schema import settings

SECONDS_A_DAY = 86_400


@settings
class PruneSettings:
    days: NonNegativeFloat = 30


@dataclass(frozen=True)
class Listing:
    entry: Entry
    kind: str
    name: str
    size: int
    idle_days: float


def contents(root: Path) -> list[Listing]:
    """Every artefact and every unfinished build, largest first."""
    leases = (path for path in root.glob("*/*.lease") if re.fullmatch("[0-9a-f]{24}", path.stem))
    found = []
    for entry in (Entry(lease.with_suffix("")) for lease in leases):
        with suppress(FileNotFoundError):  # a running job renamed its draft
            folders = [entry.folder, entry.checkpoints, *entry.drafts()]
            if any(folder.exists() for folder in folders):
                size = sum(sum(file_sizes(folder).values()) for folder in folders)
                name = (entry.manifest() or {"name": "unfinished"})["name"]
                found.append(Listing(entry, entry.folder.parent.name, name, size, _idle(entry)))
    return sorted(found, key=lambda listing: -listing.size)


def _idle(entry: Entry) -> float:
    return max(0, time.time() - entry.lease.stat().st_mtime) / SECONDS_A_DAY


def prune(root: Path, rule: PruneSettings, *, dry_run: bool = False) -> list[Listing]:
    """Remove what has been idle for long enough and no job is using. Return what went."""
    removed = []
    for listing in contents(root):
        entry = listing.entry
        with suppress(BlockingIOError), lock(entry.lease, wait=False):
            if _idle(entry) >= rule.days:
                removed.append(listing)
                if not dry_run:
                    entry.clear()
                    shutil.rmtree(entry.checkpoints, ignore_errors=True)
    return removed


def check_export(target: Path, root: Path) -> None:
    if target.resolve().is_relative_to(root.resolve()):
        raise UserError(f"export={target} is inside the cache. Choose a folder outside {root}.")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise UserError(f"export={target} already exists. Choose a new or empty folder.")


def export(folder: Path, target: Path) -> None:
    """Copy an artefact to a folder that the user owns."""
    with new_folder(target) as draft:
        shutil.copytree(folder, draft, ignore=shutil.ignore_patterns(MANIFEST), dirs_exist_ok=True)
