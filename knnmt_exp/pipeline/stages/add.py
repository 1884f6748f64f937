"""Add pairs to a store that export= made."""

import logging
from collections import Counter

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.memory.exported import input_key
from knnmt_exp.pipeline.engines import plain_engine
from knnmt_exp.pipeline.files import Changed, Changing, input_pairs
from knnmt_exp.pipeline.steps.stores import ExportedStore
from knnmt_exp.placeholders.dialects import same_arguments

log = logging.getLogger(__name__)


class Add(Changing):
    """Imports a corpus or, with `corrections=true`, takes its pairs as corrections made now."""

    accepts = (*Changing.accepts, "corrections")  # type: ignore[assignment]

    def run(self, cache: Cache) -> Changed:
        corpus, memory = input_pairs(self.recipes), self.memory
        store, pairs = ExportedStore(memory.version, self.settings.index, memory), corpus.pairs()
        engine = plain_engine(self.recipes, cache, store)
        memory.record_import(input_key(pair[:2] for pair in pairs))
        added = engine.add(pairs, as_corrections=self.settings.corrections)
        mismatched = [
            str(number)
            for number, pair in enumerate(pairs, 1)
            if pair.plural is None and not same_arguments(pair.source, pair.target)
        ]
        if mismatched:
            log.warning(
                "The placeholders of the two sides differ in pair %s of the input. Such a pair is "
                "stored, but never used as an exact match.",
                ", ".join(mismatched),
            )
        counts = Counter(
            blank=len(corpus) - len(pairs),
            repeated=len(pairs) - added,
            with_other_placeholders=len(mismatched),
        )
        return self.changed(added=added, **(Counter(corpus.dropped) + counts))
