"""SK-MT (Dai et al. 2023): a sentence's store is a few like pairs, encoded when it comes."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from knnmt_exp.memory.encoding import with_rows
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.fuzzy import CANDIDATES, fuzzy_matches, usable
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.retrievers.base import Retriever, Search
from knnmt_exp.retrievers.within import Within


class Skmt(Retriever):
    """Of BM25's `candidates`, it takes the `pairs` whose sources need the fewest edits."""

    needs_keys = False

    pairs: Annotated[int, Field(ge=1, le=512)] = 4
    candidates: Annotated[int, Field(ge=1, le=4_096)] = CANDIDATES

    def can_search(self, store: Store) -> bool:
        return any(usable(shard).any() for shard in store.shards)

    def start(self, store: Store, model: Model, sources: Ids) -> Search:
        matches = fuzzy_matches(store, sources, self.pairs, model.tokenizer.frame, self.candidates)

        def encoded(place: int, shard: Shard) -> Shard:
            wanted = {each.number for found in matches for each in found if each.shard == place}
            if len(shard) or not wanted:  # stored keys, which may be revised, serve as they are
                return shard
            entries = with_rows(model, shard.entries, sorted(wanted))
            return Shard(entries, ExactIndex(entries.keys, shard.device), shard.device)

        shards = tuple(encoded(*each) for each in enumerate(store.shards))
        return Within(replace(store, shards=shards), matches)
