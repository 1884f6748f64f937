"""Gathering result files into the sweeps that made them."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.results import BASELINE, DOMAIN_TEXT, RESULT, Result, flatten, read_result

DOMAINS = ("upstream", "downstream")
Cell = tuple[str, str]  # upstream, downstream
Variant = tuple[str, ...]  # a value for each of a sweep's other axes
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path
    result: Result


class Sweep:
    """Scores by cell, variant and system. The axes are those asked for, finished or not."""

    def __init__(self, name: str, axes: dict[str, list[str]], runs: list[Run]) -> None:
        self.name, self.runs = name, runs
        self.axes = {key: axes[key] for key in axes if key not in (*DOMAINS, "system")}
        self.variants: list[Variant] = list(product(*self.axes.values()))
        self.upstreams, self.downstreams = (axes.get(key, [runs[0].result[key]]) for key in DOMAINS)
        self.cells: list[Cell] = list(product(self.upstreams, self.downstreams))
        self.records: dict[tuple[Cell, Variant, str], dict[str, Any]] = {}
        for result in (run.result for run in runs):  # oldest first, so a rerun wins
            # A domain is named after data.train, so a sweep over that still has one cell.
            cell = (
                result["upstream"],
                result["downstream"] if "downstream" in axes else self.downstreams[0],
            )
            variant = tuple(result["sweep"]["point"][key] for key in self.axes)
            for system, record in result["systems"].items():
                self.records[cell, variant, system] = flatten(record)
        found = (system for _, _, system in self.records)
        self.systems = list(dict.fromkeys([*axes.get("system", ()), *found]))

    def systems_of(self, variant: Variant) -> list[str]:
        """An online job holds only its own combiner and the baselines."""
        held = {system for _, where, system in self.records if where == variant}
        online = held and self.runs[0].result.get("stage") == "online"
        return [system for system in self.systems if not online or system in held]

    @property
    def is_grid(self) -> bool:
        return not self.axes and len(self.upstreams) > 1

    def value(self, cell: Cell, variant: Variant, system: str, measure: str) -> float | None:
        return self.records.get((cell, variant, system), {}).get(measure)

    def has(self, measure: str) -> bool:
        return any(record.get(measure) is not None for record in self.records.values())

    def gains(self) -> dict[Cell, float]:
        """The BLEU of revised keys over kNN-MT, where a grid has both."""
        pairs = {
            cell: (self.value(cell, (), "revised", "bleu"), self.value(cell, (), BASELINE, "bleu"))
            for cell in self.cells
        }
        return {cell: a - b for cell, (a, b) in pairs.items() if a is not None and b is not None}

    def shared(self, *names: str) -> dict[str, Any]:
        """Those of the named result fields that are set, and the same in every run."""
        results = [flatten(run.result) for run in self.runs]
        first = {name: results[0].get(name) for name in names}
        return {
            name: value
            for name, value in first.items()
            if value is not None and all(result.get(name) == value for result in results)
        }

    def domain_texts(self) -> dict[str, Path]:
        files = {run.result["downstream"]: run.folder / DOMAIN_TEXT for run in self.runs}
        return {domain: file for domain, file in files.items() if file.exists()}


def read_sweeps(root: Path) -> list[Sweep]:
    """Launches with the same name and overrides are one sweep. A lone run is a sweep of one."""
    groups: dict[str, list[Run]] = defaultdict(list)
    for path in sorted(root.rglob(RESULT), key=lambda path: path.stat().st_mtime_ns):
        try:
            result = read_result(path)
        except (ValueError, KeyError, TypeError):
            log.warning("%s is not a result of knnmt_exp, so it is left out.", path)
            continue
        if "systems" in result:
            sweep = result.get("sweep") or {
                "name": path.parent.name,
                "axes": {},
                "fixed": str(path),
            }
            identity = json.dumps([sweep["name"], sweep["axes"], sweep["fixed"]])
            groups[identity].append(Run(path.parent, result))
    if not groups:
        raise UserError(
            f"{root} holds no finished evaluate or compare run. Run a sweep first, or name the "
            "folder that holds the runs with report.runs=DIR."
        )
    sweeps = []
    for identity, runs in sorted(groups.items()):
        name, axes, _ = json.loads(identity)
        sweeps.append(Sweep(name, axes, runs))
    return sweeps
