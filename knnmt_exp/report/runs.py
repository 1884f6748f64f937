"""Finding result files, and gathering them by the launch that made them."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.results import RESULT, SENTENCES, Result, read_result
from knnmt_exp.scoring.surface import Scored

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Run:
    folder: Path
    result: Result
    _scored: dict[tuple[str, str], Scored] = field(default_factory=dict)

    @property
    def is_scored(self) -> bool:
        return "systems" in self.result and "signatures" in self.result

    @property
    def point(self) -> dict[str, str]:
        return dict((self.result.get("sweep") or {}).get("point", {}))

    @property
    def text(self) -> object:
        """Equal for runs whose scores can be compared."""
        return self.result["evaluated"].get("digest"), self.result["signatures"].get("bleu")

    @cached_property
    def sentences(self) -> Result | None:
        """Runs of an older release saved none."""
        try:
            return read_result(self.folder / SENTENCES) if "resolved" in self.result else None
        except (OSError, ValueError, KeyError, TypeError):
            log.warning("%s cannot be read, so it is left out.", self.folder / SENTENCES)
            return None

    def scored(self, system: str, measure: str) -> Scored | None:
        statistics = (self.sentences or {}).get("systems", {}).get(system, {}).get(measure)
        if statistics is None:
            return None
        if (system, measure) not in self._scored:  # each keeps its bootstrap samples
            self._scored[system, measure] = Scored.restored(measure, statistics)
        return self._scored[system, measure]


def read_runs(root: Path) -> list[tuple[str, dict[str, list[str]], list[Run]]]:
    """Each sweep's name, axes and runs, oldest first. A lone run is a sweep of one.

    Launches with the same name and overrides are one sweep.
    """
    groups: dict[str, list[Run]] = defaultdict(list)
    for path in sorted(root.rglob(RESULT), key=lambda path: path.stat().st_mtime_ns):
        try:
            result = read_result(path)
        except (ValueError, KeyError, TypeError):
            log.warning("%s is not a result of knnmt_exp, so it is left out.", path)
            continue
        sweep = result.get("sweep") or {"name": path.parent.name, "axes": {}, "fixed": str(path)}
        identity = json.dumps([sweep["name"], sweep["axes"], sweep["fixed"]])
        groups[identity].append(Run(path.parent, result))
    found = []
    for identity, runs in sorted(groups.items()):
        name, axes, _ = json.loads(identity)
        if any(run.is_scored for run in runs):
            found.append((name, axes, runs))
        elif all(run.result.get("status") == "failed" for run in runs):
            log.warning("Every job of %s failed, so it is left out.", runs[-1].folder.parent)
    if not found:
        raise UserError(
            f"{root} holds no finished evaluate or compare run. Run a sweep first, or name the "
            "folder that holds the runs with report.runs=DIR."
        )
    return found
