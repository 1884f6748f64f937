"""Rebuild the default combiner's weights. It reads only training splits and the foreign text."""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from knnmt_exp import pipeline
from knnmt_exp.combiners.faithful import SHIPPED, Faithful, Judge
from knnmt_exp.combiners.learned import Features
from knnmt_exp.compute.runtime import RuntimeSettings, resolve
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.decoding.examples import (
    OWN_WORDS,
    PROBES,
    changed_copies,
    examples,
    gathered,
    held_out,
    within,
)
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.entries import joined
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.store import Store
from knnmt_exp.scoring.faithfulness import Probe, make_probes
from knnmt_exp.training.combiner import CombinerLearner
from knnmt_exp.training.loop import fit

# Each key layer's amount of examples, and its largest store in pairs.
LAYERS = {"ffn_input": (1.0, None), "decoder_output": (0.25, 700)}
SMALLER = {600: 0.3, 100: 0.2}  # pairs in a part of a store, and its amount
TINY = (1, 2, 4, 8, 16, 32)  # pairs
GROWTH = (0, 3, 8, 16, 30, 50, 80, 120, 170, 230)  # a document's memory catches up at these lines
FOREIGN_WORDS, TINY_STORES = 2_000, 36
TRAINING = Faithful(epochs=12, lr=8e-3)
Parts = Iterator[Features]


class Domain:
    """One store, and the smaller ones that can be cut from it."""

    def __init__(self, settings: pipeline.Settings, amount: float, foreign: list[Pair]) -> None:
        translator = pipeline.translator(settings)
        self.model, self.retrieval = translator.model, translator.retrieval
        self.store, self.chance = self.retrieval.store, random.Random(0)
        self.entries, self.pairs = self.store.shards[0].entries, list(self.store.pairs())
        self.amount, self.foreign = amount, foreign

    def memory(self, scale: float | None) -> Memory:
        return Memory(Store(replace(self.store.header, scale=scale)), self.model.runtime.device)

    def part(self, numbers: Sequence[int], scale: float | None) -> Retrieval:
        memory, kept = self.memory(scale), ~self.store.shards[0].pairs_but(numbers)
        memory.append(joined(memory.store.header, [(self.entries, kept)]))
        return self.retrieval.over(memory.store)

    def probes(self, numbers: Sequence[int], count: float) -> list[Probe]:
        direction, pairs = self.model.direction, [self.pairs[number] for number in numbers]
        probes = make_probes(pairs, direction.src, direction.tgt, seed=0)
        return [probe for probe in probes if probe.target][: round(count)]

    def sizes(self) -> Iterator[tuple[Retrieval, Sequence[int], float]]:
        everything = range(len(self.pairs))
        yield self.retrieval, everything, self.amount
        for size, share in SMALLER.items():
            if size < len(everything):
                numbers = self.chance.sample(everything, size)
                yield self.part(numbers, self.store.scale), numbers, self.amount * share

    def own(self) -> Parts:
        for retrieval, _, amount in self.sizes():
            asked = within(amount * OWN_WORDS, self.pairs, self.chance)
            yield from held_out(self.model, retrieval, asked)

    def strange(self) -> Parts:
        for retrieval, _, amount in self.sizes():
            asked = within(amount * FOREIGN_WORDS, self.foreign, self.chance)
            yield from examples(self.model, retrieval, asked)

    def changed(self) -> Parts:
        for retrieval, numbers, amount in self.sizes():
            yield from changed_copies(self.model, retrieval, self.probes(numbers, amount * PROBES))

    def tiny(self) -> Parts:
        """As a post-editor's first corrections: a few pairs, some of them like the next ones."""
        short = [n for n, pair in enumerate(self.pairs) if len(pair.source.split()) <= 30]
        for _ in range(round(self.amount * TINY_STORES)):
            size, asked = self.chance.choice(TINY), self.chance.sample(short, 4)
            numbers = [n for number in asked[:3] for n in self.nearest(number)[:1]]
            numbers = [*numbers, *self.chance.sample(short, size)][:size]
            pairs = [self.pairs[number] for number in asked] + within(1, self.foreign, self.chance)
            pairs += [Pair(probe.source, probe.target) for probe in self.probes(numbers, 1)]
            yield from examples(self.model, self.part(numbers, None), pairs)

    def nearest(self, number: int) -> list[int]:
        """Other pairs, by how often this one's keys retrieve them."""
        found = self.store.search(self.entries.keys_at(self.entries.rows_of([number])), 8)
        counts = Counter(found.column("pair").flatten().tolist())
        return [n for n, _ in counts.most_common() if self.pairs[n][0] != self.pairs[number][0]]

    def growing(self, documents: list[list[Pair]]) -> Parts:
        for document in documents:
            memory = self.memory(None)
            for first, last in pairwise(GROWTH):
                retrieval, pairs = self.retrieval.over(memory.store), document[first:last]
                yield from examples(self.model, retrieval, pairs)
                memory.append(retrieval.encode(self.model, Corpus.of_pairs("document", pairs)))


def documents_of(given: argparse.Namespace) -> list[list[Pair]]:
    reading = pipeline.Settings().data.reading
    return [read_corpus(path.name, path, reading).pairs() for path in given.foreign]


def settings_for(
    given: argparse.Namespace, domain: str, layer: str, size: int | None
) -> pipeline.Settings:
    settings = {"data": {"root": given.root, "max_train": size}, "downstream": domain}
    settings |= {"model": {"key_layer": layer}, "cache_dir": given.cache_dir}
    settings |= {"combiner": "faithful", "runtime": {"threads": given.threads}}
    return pipeline.Settings.from_dict(settings)


def collected(given: argparse.Namespace) -> Parts:
    documents = documents_of(given)
    foreign = [pair for document in documents for pair in document]
    for layer, (amount, size) in LAYERS.items():
        for name in given.domains:
            domain = Domain(settings_for(given, name, layer, size), amount, foreign)
            kinds = (domain.own, domain.strange, domain.changed, domain.tiny)
            for kind in kinds:
                yield from kept(given.examples / f"{layer}.{name}.{kind.__name__}", kind())
            if amount == 1 and name == given.domains[0]:
                yield from kept(given.examples / f"{layer}.documents", domain.growing(documents))


def kept(path: Path, parts: Parts) -> Parts:
    """Collected once, so that another run only trains."""
    if not path.exists():
        found = list(parts)
        save_file(gathered(found) if found else {}, path)
    if features := load_file(path):
        yield features


def arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--root", type=Path, required=True, help="a data.root")
    add("--domains", nargs="+", default=["it", "koran", "law", "medical"])
    add("--foreign", type=Path, nargs="+", required=True, help="documents from other domains")
    add("--cache-dir", type=Path, default=Path("cache"))
    add("--examples", type=Path, default=Path("outputs/default_combiner"))
    add("--threads", default="auto", type=lambda text: text if text == "auto" else int(text))
    add("--seed", type=int, default=1)
    add("--out", type=Path, default=SHIPPED)
    given = parser.parse_args()
    pipeline.set_up_process(RuntimeSettings(threads=given.threads))
    given.examples.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(given.seed)
    return given


def train(judge: Judge, features: Features, training: Faithful, given: argparse.Namespace) -> None:
    learner = CombinerLearner(training, judge, features, given.seed)
    with tempfile.TemporaryDirectory() as folder:
        runtime = resolve(RuntimeSettings(threads=given.threads, precision="fp32"))
        print(fit(learner, training.epochs, 1, runtime, Path(folder))[-1])
    save_file(judge.state_dict(), given.out)


def main() -> None:
    given, judge = arguments(__doc__), Judge()
    train(judge, gathered(collected(given)), TRAINING, given)


if __name__ == "__main__":
    main()
