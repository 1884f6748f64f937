"""Run the benchmarks on an idle machine. Each prints a table and saves it."""

import argparse
import sys
from pathlib import Path

from benchmarks import (
    building,
    combiners,
    decoding,
    fidelity,
    quality,
    random_wmt19,
    revisers,
    scale,
    store,
)
from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline import Settings


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="+",
        choices=[
            "decoding",
            "combiners",
            "fidelity",
            "building",
            "scale",
            "quality",
            "revisers",
            "store",
        ],
    )
    add("--root", type=Path, help="a data.root; without it, the demo corpus")
    add("--domain", default="medical", help="the folder under --root")
    add("--domains", nargs="+", default=["it", "koran", "law", "medical"], help="for quality")
    add("--general", type=Path, help="a data.general, for quality")
    add("--random-wmt19", type=int, metavar="PAIRS", help="a random model and so much random text")
    add("--precision", default="auto", help="runtime.precision")
    add("--split", default="test", help="the split that fidelity scores")
    add("--sentences", type=int, default=500, help="to decode")
    add("--rounds", type=int, default=3, help="of decoding")
    add("--pairs", type=int, default=800, help="to build and fine-tune on")
    add("--keys", type=int, default=5_000_000, help="the larger size for scale")
    add("--stored", type=int, default=200_000, help="the larger number of pairs for store")
    add("--quick", action="store_true", help="leave out other decoders, other indexes and BLEU")
    add("--cache-dir", type=Path, default=Path("cache"))
    add("--out", type=Path, default=Path("outputs/benchmarks"))
    return parser.parse_args()


def settings_of(given: argparse.Namespace) -> Settings:
    if given.random_wmt19:
        return random_wmt19.settings_for(given.cache_dir, given.random_wmt19)
    return Settings.from_dict(
        {
            "cache_dir": given.cache_dir,
            "split": given.split,
            "data": {"root": given.root, "general": given.general},
            "downstream": given.domain if given.root else None,
            "runtime": {"precision": given.precision},
        }
    )


def main() -> None:
    given = parse_arguments()
    settings, peers = settings_of(given), not given.quick
    set_up_process(settings.runtime)
    runs = {
        "decoding": lambda path: decoding.run(settings, path, given.sentences, given.rounds, peers),
        "combiners": lambda path: combiners.run(settings, path, given.sentences, given.rounds),
        "quality": lambda path: quality.run(settings, path, given.domains),
        "revisers": lambda path: revisers.run(settings, path, given.pairs),
        "fidelity": lambda path: fidelity.run(settings, path, peers),
        "building": lambda path: building.run(settings, path, given.pairs),
        "store": lambda path: store.run(settings, path, given.stored),
        "scale": lambda path: scale.run(path, given.keys, given.cache_dir),
    }
    for name in given.names:
        runs[name](given.out / f"{name}.md")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
