"""Remove from the cache what has lain unused."""

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.housekeeping import prune
from knnmt_exp.pipeline.stages.cache import ListCache, Listed


class Prune(ListCache):
    accepts = ("prune",)

    def run(self, cache: Cache) -> Listed:
        return {"artefacts": prune(cache.root, self.settings.prune), "verdict": "removed"}

    def dry_run(self) -> str:
        idle = prune(self.settings.cache_dir, self.settings.prune, dry_run=True)
        return self.show({"artefacts": idle, "verdict": "would be removed"})
