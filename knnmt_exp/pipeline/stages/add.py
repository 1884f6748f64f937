"""Add pairs to a store that export= made."""

from collections import Counter

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.pipeline.engines import plain_engine
from knnmt_exp.pipeline.files import Changed, Changing, input_pairs
from knnmt_exp.pipeline.steps.stores import ExportedStore


class Add(Changing):
    def run(self, cache: Cache) -> Changed:
        corpus, memory = input_pairs(self.recipes), self.memory
        store, pairs = ExportedStore(memory.version, self.settings.index, memory), corpus.pairs()
        added = plain_engine(self.recipes, cache, store).add(pairs)
        left_out = Counter(blank=len(corpus) - len(pairs), repeated=len(pairs) - added)
        return self.changed(added=added, **(Counter(corpus.dropped) + left_out))
