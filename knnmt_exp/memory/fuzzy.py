"""The stored pairs with sources like a given one: found by BM25, ranked by edit distance.

Both work on the model's tokens, so they need no language's rules.
"""

import logging
import sys
import threading
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz.distance import Levenshtein

from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.session import Ids

CANDIDATES = 64
SLOW_TO_INDEX = 50_000  # pairs
# In RAM only, so that removing a pair leaves nothing of it on disk.
_indexes: WeakKeyDictionary[Entries, Any] = WeakKeyDictionary()
_lock = threading.Lock()
log = logging.getLogger(__name__)


class Match(NamedTuple):
    similarity: float
    shard: int
    number: int


def fuzzy_matches(
    store: Store, sources: Ids, count: int, frame: int = 0, candidates: int = CANDIDATES
) -> list[list[Match]]:
    """Each source's best distinct pairs, best first and then newest first.

    `frame` tokens, such as a task's prefix, are in every source and say nothing of likeness.
    """
    masks = [usable(shard) for shard in store.shards]

    def best(source: Sequence[int]) -> list[Match]:
        found = []
        for place, (shard, mask) in enumerate(zip(store.shards, masks, strict=True)):
            stored = shard.entries.sentences
            for number in _by_bm25(shard.entries, mask, source, max(count, candidates)):
                theirs = stored.sources[number]
                match = Match(similarity(source, theirs, frame), place, number)
                found.append((match, (*theirs, -1, *stored.targets[number])))
        distinct: dict[tuple[int, ...], Match] = {}
        for match, pair in sorted(found, reverse=True):
            distinct.setdefault(pair, match)
        return list(islice(distinct.values(), count))

    return [best(source) for source in sources]


def similarity(ours: Sequence[int], theirs: Sequence[int], frame: int = 0) -> float:
    return 1 - Levenshtein.distance(ours, theirs) / max(len(ours) - frame, len(theirs) - frame, 1)


def usable(shard: Shard) -> np.ndarray:
    """Which of its pairs are shown, and have tokens."""
    has_source = shard.entries.sentences.sources.lengths > 0
    return shard.pairs_but(shard.hidden | shard.erased) & has_source


def _by_bm25(entries: Entries, mask: np.ndarray, source: Sequence[int], count: int) -> list[int]:
    if np.count_nonzero(mask) <= count:
        return np.flatnonzero(mask).tolist()
    index = _index(entries)
    found_in = np.diff(index.scores["indptr"])
    # A token that every source has, such as the prompt's, costs the most and tells nothing.
    telling = [t for t in set(source) if t < len(found_in) and found_in[t] < len(mask)]
    scores = index.get_scores_from_ids(telling)
    return np.argpartition(np.where(mask, -scores, np.inf), count)[:count].tolist()


def _index(entries: Entries) -> Any:
    from bm25s import BM25  # it imports numba, which is slow

    with _lock:
        if entries not in _indexes:
            index, sources = BM25(), entries.sentences.sources
            tokens, is_long = list(range(sources.ids.max() + 1)), len(sources) > SLOW_TO_INDEX
            if is_long:
                log.info("Indexing %d sources for BM25", len(sources))
            bars = is_long and sys.stderr.isatty()  # the library's would flood a log file
            index.scores = index.build_index_from_ids(tokens, sources, show_progress=bars)
            _indexes[entries] = index
        return _indexes[entries]
