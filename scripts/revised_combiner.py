"""Rebuild the part of the default combiner that reads moved keys. Run it after default_combiner.

The rest of the weights stay as they are, and so do all results on original keys.
"""

import argparse
from dataclasses import replace

from safetensors.torch import load_file

from knnmt_exp import pipeline
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.faithful import Faithful, Judge
from knnmt_exp.decoding.examples import (
    OWN_WORDS,
    PROBES,
    changed_copies,
    examples,
    gathered,
    held_out,
    within,
)
from knnmt_exp.formats.pair import Pair
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.transforms.reviser import Revision
from scripts.default_combiner import (
    FOREIGN_WORDS,
    Domain,
    Parts,
    arguments,
    documents_of,
    kept,
    settings_for,
    train,
)

# A key layer, the pairs in its store, how far the keys move, and the amount of examples.
STORES = (
    ("ffn_input", None, 1.0, 0.7),
    ("ffn_input", None, 0.5, 0.3),
    ("decoder_output", 700, 1.0, 0.25),
)
TRAINING = Faithful(epochs=8, lr=8e-3)


def of_revised(settings: pipeline.Settings, amount: float, foreign: list[Pair]) -> Parts:
    """The store's own pairs are asked only if its reviser did not learn from them."""
    domain = Domain(settings, amount, foreign)
    model, retrieval, chance = domain.model, domain.retrieval, domain.chance
    with Cache(settings.cache_dir) as cache:
        unseen = [domain.pairs[number] for number in Recipes(settings).pairs.links(cache).held_out]
    yield from held_out(model, retrieval, within(amount * OWN_WORDS, unseen, chance))
    yield from examples(model, retrieval, within(amount * FOREIGN_WORDS, foreign, chance))
    probes = domain.probes(range(len(domain.pairs)), amount * PROBES)
    yield from changed_copies(model, retrieval, probes)


def collected(given: argparse.Namespace) -> Parts:
    foreign = [pair for document in documents_of(given) for pair in document]
    for layer, size, moved, amount in STORES:
        for name in given.domains:
            original = settings_for(given, name, layer, size)
            settings = replace(original, system="revised", reviser=Revision(amount=moved))
            path = given.examples / f"{layer}.{name}.moved_{moved}"
            yield from kept(path, of_revised(settings, amount, foreign))


def main() -> None:
    given, judge = arguments(__doc__), Judge()
    judge.load_state_dict(load_file(given.out))
    judge.requires_grad_(False).of_moved.weight.zero_().requires_grad_()
    train(judge, gathered(collected(given)), TRAINING, given)


if __name__ == "__main__":
    main()
