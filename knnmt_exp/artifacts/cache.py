"""Build each step once, safely under parallel jobs and kills."""

import logging
import shutil
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from knnmt_exp.artifacts.budget import in_bytes, require_room
from knnmt_exp.artifacts.checksums import checksums
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.entry import FORMAT, MANIFEST, Entry
from knnmt_exp.artifacts.files import file_sizes, new_folder, write_json
from knnmt_exp.artifacts.locks import lock
from knnmt_exp.artifacts.step import Step, lineage, parents, recipe

T = TypeVar("T")
log = logging.getLogger(__name__)


class Cache:
    """One job's view of the cache. Until it is closed, pruning spares all that it has used."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ids: dict[Step[Any], str] = {}
        self._leases = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._leases.close()

    def load(self, step: Step[T]) -> T:
        """Open the step's artefact, building whatever it lacks."""
        return step.read(self.folder(step))

    def folder(self, step: Step[Any]) -> Path:
        if step not in self._ids:
            for parent in parents(step):
                self.folder(parent)
            if not self._find(step):
                self._build(step)
        return self._entry(step).folder

    def checkpoints(self, step: Step[Any]) -> Path:
        """Where the step being built may keep work that should survive a kill."""
        return self._entry(step).checkpoints

    def missing(self, *steps: Step[Any]) -> list[Step[Any]]:
        """What building these steps would build, in order."""
        return [step for step in lineage(*steps) if not self._find(step)]

    def prepare(self, *steps: Step[Any]) -> None:
        """Build these steps, having first made sure that the whole job fits."""
        if missing := self.missing(*steps):
            self.root.mkdir(parents=True, exist_ok=True)
            costs = [(str(step), step.cost(self)) for step in missing]
            total = require_room(costs, self.root)
            log.info(
                "To build: %d artefact(s), about %s of disk and %s of memory",
                len(missing),
                in_bytes(total.disk + total.scratch),
                in_bytes(total.ram),
            )
        for step in steps:
            self.folder(step)

    def _entry(self, step: Step[Any]) -> Entry:
        # Parents count by build id: a rebuilt parent has the same recipe and other weights.
        key = digest([step.version, recipe(step, self._ids.__getitem__)])
        return Entry(self.root / step.kind / key)

    def _find(self, step: Step[Any]) -> bool:
        """Lease the step's artefact if it exists. Its parents must have been looked for."""
        if step in self._ids:
            return True
        if any(parent not in self._ids for parent in parents(step)):
            return False
        entry = self._entry(step)
        if not entry.folder.exists():
            return False
        self._lease(entry)
        if manifest := entry.manifest():
            self._ids[step] = manifest["id"]
        return step in self._ids

    def _lease(self, entry: Entry) -> None:
        self._leases.enter_context(lock(entry.lease, shared=True))
        entry.lease.touch()

    def _build(self, step: Step[Any]) -> None:
        entry = self._entry(step)
        self._lease(entry)
        with ExitStack() as held:
            try:
                held.enter_context(lock(entry.build_lock, wait=False))
            except BlockingIOError:
                log.info("Waiting for another job to build %s", step)
                held.enter_context(lock(entry.build_lock))
            if self._find(step):
                return
            log.info("Building %s", step)
            entry.clear()
            started = time.monotonic()
            with new_folder(entry.folder) as draft:
                step.build(draft, self)
                manifest = {
                    "format": FORMAT,
                    "id": uuid.uuid4().hex,
                    "name": step.name,
                    "seconds": round(time.monotonic() - started, 1),
                    "recipe": recipe(step, self._ids.__getitem__),
                    "files": file_sizes(draft),
                    "checksums": checksums(draft),
                }
                write_json(draft / MANIFEST, manifest)
            shutil.rmtree(entry.checkpoints, ignore_errors=True)
            self._ids[step] = str(manifest["id"])
