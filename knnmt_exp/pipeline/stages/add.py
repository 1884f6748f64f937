"""Add pairs to a store that export= made."""

from collections import Counter

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.engine.audit import doubtful_pairs
from knnmt_exp.memory.exported import input_key
from knnmt_exp.pipeline.engines import plain_engine
from knnmt_exp.pipeline.files import Changed, Changing, input_pairs
from knnmt_exp.pipeline.steps.audit import report_doubtful
from knnmt_exp.pipeline.steps.stores import ExportedStore


class Add(Changing):
    """Imports a corpus or, with `corrections=true`, takes its pairs as corrections made now."""

    accepts = (*Changing.accepts, "corrections")

    def run(self, cache: Cache) -> Changed:
        corpus, memory = input_pairs(self.recipes), self.memory
        store, pairs = ExportedStore(memory.version, self.settings.index, memory), corpus.pairs()
        engine = plain_engine(self.recipes, cache, store)
        memory.record_import(input_key(pair[:2] for pair in pairs))
        added = engine.add(pairs, as_corrections=self.settings.corrections)
        doubtful = report_doubtful("the input", pairs, doubtful_pairs(pairs, engine.languages))
        counts = Counter(
            blank=len(corpus) - len(pairs), repeated=len(pairs) - added, doubtful=len(doubtful)
        )
        result = self.changed(added=added, **(Counter(corpus.dropped) + counts))
        return {**result, "doubtful": doubtful}
