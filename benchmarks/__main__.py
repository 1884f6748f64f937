"""Run the benchmarks on an idle machine. Each prints a table and saves it."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import (
    building,
    combiners,
    decoding,
    fidelity,
    methods,
    quality,
    random_models,
    revisers,
    scale,
    stages,
    store,
)
from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline import Settings

AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c",
}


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
            "stages",
            "methods",
            "skmt",
        ],
    )
    add("--root", type=Path, help="a data.root; without it, the demo corpus")
    add("--domain", default="medical", help="the folder under --root")
    add("--domains", nargs="+", default=["it", "koran", "law", "medical"], help="for quality")
    add("--rows", nargs="+", default=quality.ROWS, help="systems or combiners, for quality")
    add("--left-out", type=Path, help="holds DOMAIN.safetensors, trained without it, for quality")
    add("--threads", type=int, default=None, help="runtime.threads")
    add("--general", type=Path, help="a data.general, for quality")
    add("--random-wmt19", type=int, metavar="PAIRS", help="a random model and so much random text")
    add("--random-marian", type=int, metavar="PAIRS", help="likewise, of opus-mt's size")
    add("--model", default=Settings().model.name, help="model.name, such as google-t5/t5-base")
    add("--avx2", action="store_true", help="hold every library to AVX2")
    add("--precision", default="auto", help="runtime.precision")
    add("--split", default="test", help="the split that fidelity scores")
    add("--sentences", type=int, default=500, help="to decode")
    add("--rounds", type=int, default=3, help="of decoding")
    add("--pairs", type=int, default=800, help="to build and fine-tune on")
    add("--keys", type=int, default=5_000_000, help="the larger size for scale")
    add("--stored", type=int, default=200_000, help="the larger number of pairs for store and skmt")
    add("--against", nargs="*", default=["int8"], choices=decoding.PEERS, help="for decoding")
    add("--quick", action="store_true", help="leave out other indexes and BLEU")
    add("--cache-dir", type=Path, default=Path("cache"))
    add("--out", type=Path, default=Path("outputs/benchmarks"))
    return parser.parse_args()


def settings_of(given: argparse.Namespace) -> Settings:
    for name, pairs in (("wmt19", given.random_wmt19), ("marian", given.random_marian)):
        if pairs:
            return random_models.settings_for(name, given.cache_dir, pairs)
    return Settings.from_dict(
        {
            "cache_dir": given.cache_dir,
            "split": given.split,
            "model": {"name": given.model},
            "data": {"root": given.root, "general": given.general},
            "downstream": given.domain if given.root else None,
            "runtime": {"precision": given.precision, "threads": given.threads or "auto"},
        }
    )


def main() -> None:
    given = parse_arguments()
    if given.avx2 and not os.environ.items() >= AVX2.items():  # they are read on import
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **AVX2})
    settings, peers = settings_of(given), not given.quick
    set_up_process(settings.runtime)
    runs = {
        "decoding": lambda path: decoding.run(
            settings, path, given.sentences, given.rounds, given.against
        ),
        "combiners": lambda path: combiners.run(settings, path, given.sentences, given.rounds),
        "quality": lambda path: quality.run(
            settings, path, given.domains, given.rows, given.left_out
        ),
        "revisers": lambda path: revisers.run(settings, path, given.pairs),
        "fidelity": lambda path: fidelity.run(settings, path, peers),
        "building": lambda path: building.run(settings, path, given.pairs),
        "store": lambda path: store.run(settings, path, given.stored),
        "methods": lambda path: methods.run(settings, path, given.domains, given.sentences),
        "skmt": lambda path: methods.run_large(settings, path, given.stored, given.sentences),
        "stages": lambda path: stages.run(settings, path),
        "scale": lambda path: scale.run(path, given.keys, given.cache_dir),
    }
    for name in given.names:
        runs[name](given.out / f"{name}.md")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
