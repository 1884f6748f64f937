"""List the cache, with sizes."""

from typing import TypedDict

from tabulate import tabulate

from knnmt_exp.artifacts.budget import in_bytes
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.housekeeping import Listing, contents
from knnmt_exp.pipeline.stage import Stage


class Listed(TypedDict):
    artefacts: list[Listing]
    verdict: str


class ListCache(Stage[Listed]):
    def run(self, cache: Cache) -> Listed:
        return {"artefacts": contents(cache.root), "verdict": f"in {cache.root}"}

    def dry_run(self) -> str:
        return self.outcome(self.perform())

    def show(self, result: Listed) -> str:
        found = result["artefacts"]
        rows = [[in_bytes(e.size), f"{e.idle_days:.0f}", e.kind, e.name] for e in found]
        table = tabulate(rows, ["size", "idle days", "kind", "name"]) + "\n\n" if rows else ""
        total = in_bytes(sum(each.size for each in found))
        return f"{table}{len(rows)} artefact(s), {total}, {result['verdict']}"
