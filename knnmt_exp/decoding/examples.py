"""What a combiner can learn from a store's own pairs, with no dev set."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence

import torch

from knnmt_exp.combiners.learned import Features
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import tokenise
from knnmt_exp.decoding.forcing import collect_features
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.entries import TAUGHT
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.scoring.faithfulness import Probe, make_probes

OWN_WORDS, PROBES = 10_000, 240  # asked of a store
LONGEST = 60  # words
HELD_OUT_SHARE = 0.15  # of the store at a time; with more, what is left is too unlike it


def within(words: float, pairs: Sequence[Pair], chance: random.Random) -> list[Pair]:
    """Random pairs with about so many source words."""
    taken = []
    for pair in chance.sample(list(pairs), len(pairs)):
        if words > 0 and (length := len(pair.source.split())) <= LONGEST:
            taken.append(pair)
            words -= length
    return taken


def examples(model: Model, retrieval: Retrieval, pairs: Sequence[Pair]) -> Iterator[Features]:
    sources, targets, _ = tokenise(Corpus.of_pairs("examples", pairs), model.tokenizer)
    if len(sources) and retrieval.can_search:
        sides = ([side[i] for i in range(len(side))] for side in (sources, targets))
        yield collect_features(model, retrieval, *sides)


def held_out(model: Model, retrieval: Retrieval, pairs: Sequence[Pair]) -> Iterator[Features]:
    """Stored pairs as if they were new: every entry with the same source is left out."""
    store = retrieval.store
    stored = sum(bool(store.like(pair.source)) for pair in pairs)
    folds = math.ceil(stored / max(1, HELD_OUT_SHARE * store.pair_count)) or 1
    for fold in (pairs[first::folds] for first in range(folds)):
        yield from examples(model, retrieval.over(store.hiding(p.source for p in fold)), fold)


def changed_copies(
    model: Model, retrieval: Retrieval, probes: Sequence[Probe]
) -> Iterator[Features]:
    """Near-copies of stored pairs, where the memory is right but for one word."""
    probes = [probe for probe in probes if probe.target]
    yield from examples(model, retrieval, [Pair(probe.source, probe.target) for probe in probes])
    # No rule negates a target well, so store it affirmed and ask for the original.
    if affirmed := [probe for probe in probes if probe.kind == "negations_invented"]:
        originals = [probe.stored for probe in affirmed]
        memory = Memory(retrieval.store.hiding(p.source for p in originals), model.runtime.device)
        copies = [Pair(probe.source, probe.target) for probe in affirmed]
        memory.append(retrieval.encode(model, Corpus.of_pairs("copies", copies)))
        yield from examples(model, retrieval.over(memory.store), originals)


def untaught(store: Store) -> list[Pair]:
    """The pairs that no reviser learned from. The others find their tokens too easily."""
    taught: set[Pair] = set()
    for entries in (shard.entries for shard in store.shards if TAUGHT in shard.entries.columns):
        numbers = set(entries.columns["pair"][entries.columns[TAUGHT]].tolist())
        taught.update(each.pair for number, each in entries.texts if number in numbers)
    return [pair for pair in store.pairs() if pair not in taught]


def own_examples(model: Model, retrieval: Retrieval, seed: int) -> Iterator[Features]:
    """Held-out pairs, and changed copies so that fitting does not cost faithfulness."""
    pairs, direction = list(retrieval.store.pairs()), model.direction
    asked = untaught(retrieval.store) or pairs
    yield from held_out(model, retrieval, within(OWN_WORDS, asked, random.Random(seed)))
    probes = [p for p in make_probes(pairs, direction.src, direction.tgt, seed) if p.target]
    yield from changed_copies(model, retrieval, probes[:PROBES])


def gathered(parts: Iterable[Features]) -> Features:
    """As one, with sentences numbered throughout."""
    every, sentences = [], 0
    for part in parts:
        every.append(part | {"sentences": part["sentences"] + sentences})
        sentences = int(every[-1]["sentences"].max()) + 1
    return {name: torch.cat([part[name] for part in every]) for name in every[0]}
