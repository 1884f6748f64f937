"""The retrievers, compressions and KSTER side by side, and SK-MT on a large memory.

Times are the process's CPU seconds on one thread, which a busy machine hardly changes.
"""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch

from benchmarks.harness import Row, changed, publish
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import file_sizes
from knnmt_exp.artifacts.step import lineage, parents
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.scoring.faithfulness import is_fault, make_probes, sample
from knnmt_exp.scoring.surface import bleu

T = TypeVar("T")
METHODS: dict[str, dict[str, Any]] = {
    "the model alone": {"system": "nmt"},
    "the default": {},
    "compression=plac": {"compression": "plac"},
    "compression=greedy_merge": {"compression": "greedy_merge"},
    "compression=projection": {"compression": "projection"},
    "combiner=kster": {"combiner": "kster"},
    "retriever=subset": {"retriever": "subset"},
    "retriever=skmt": {"retriever": "skmt"},
    "retriever=skmt combiner=skmt": {"retriever": "skmt", "combiner": "skmt"},
}
PROBES = 60


def _timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def _recipes(settings: Settings, **changes: Any) -> Recipes:
    torch.set_num_threads(1)
    return Recipes(Settings.from_dict(changed(settings, "runtime", threads=1).to_dict() | changes))


def _decoded(translator: Translator, corpus: Corpus) -> Row:
    translator.translate(["Warm up."])
    lines, spent = _timed(translator.translate, corpus.sources)
    score = bleu([line.text for line in lines], corpus.targets, translator.model.direction.tgt)
    return {"BLEU": score.score, "sentences/s": len(corpus) / spent}


def rows(settings: Settings, domain: str, sentences: int) -> Iterator[Row]:
    """From an empty cache. A method's building counts all that it needs, shared or not."""
    built: dict[object, float] = {}
    data = settings.data
    with TemporaryDirectory() as folder, Cache(Path(folder)) as cache:
        for name, changes in METHODS.items():
            recipes = _recipes(settings, downstream=domain, **changes)
            system = recipes.system(recipes.chosen)
            system.model.load(cache).decoder  # noqa: B018
            steps = lineage(*parents(system))
            built |= {step: _timed(cache.folder, step)[1] for step in steps if step not in built}
            translator = system.load(cache)
            probes = sample(make_probes(recipes.train.pairs(), data.src, data.tgt, settings.seed))
            probes = random.Random(0).sample(probes, min(PROBES, len(probes)))
            lines = translator.translate([probe.source for probe in probes])
            faults = sum(is_fault(p, t.text, data.tgt) for p, t in zip(probes, lines, strict=True))
            index = recipes.cached_store("knn").index
            held = (index, index.datastore) if system.retrieval else ()
            yield {
                "domain": domain,
                "method": name,
                **_decoded(translator, recipes.domain[settings.split].head(sentences)),
                f"faults in {len(probes)}": faults,
                "build, s": sum(built[step] for step in steps),
                "MB": sum(sum(file_sizes(cache.folder(step)).values()) for step in held) / 1e6,
            }


def run(settings: Settings, path: Path, domains: Sequence[str], sentences: int) -> None:
    found = []
    for row in (row for domain in domains for row in rows(settings, domain, sentences)):
        print(row, flush=True)
        found.append(row)
    caption = f"The first {sentences} sentences of {settings.split}; CPU seconds on one thread."
    publish(path, caption, _recipes(settings).runtime, found)


def _write_spliced(stem: Path, corpus: Corpus, languages: Sequence[str], pairs: int) -> None:
    """The corpus, and then pairs that each join the halves of two of its pairs."""
    for language, side in zip(languages, (corpus.sources, corpus.targets), strict=True):
        chance, words = random.Random(0), [line.split() for line in side]
        with stem.with_suffix(f".{language}").open("w", encoding="utf-8") as file:
            print(*side, sep="\n", file=file)
            for _ in range(pairs - len(side)):
                first, second = chance.choices(words, k=2)
                print(*first[: len(first) // 2], *second[len(second) // 2 :], file=file)


def run_large(settings: Settings, path: Path, pairs: int, sentences: int) -> None:
    small, data = _recipes(settings), settings.data
    test = small.domain[settings.split].head(sentences)
    with TemporaryDirectory() as name:
        stem, folder = Path(name, "memory"), Path(name, "cache")
        _write_spliced(stem, small.train, (data.src, data.tgt), pairs)
        Path(name, "line.txt").write_text(f"{test.sources[0]}\n", "utf-8")
        given = {"model.name": settings.model.name, "data.src": data.src, "data.tgt": data.tgt}
        given |= {"data.train": stem, "cache_dir": folder, "output_dir": Path(name, "out")}
        command = [sys.executable, "-m", "knnmt_exp", "stage=translate", "retriever=skmt"]
        command += [f"input={name}/line.txt", "runtime.threads=1", "wandb.mode=disabled"]
        job = subprocess.Popen([*command, *(f"{key}={value}" for key, value in given.items())])
        _, status, used = os.wait4(job.pid, 0)
        if status:
            sys.exit("The first translation failed.")
        peak = used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        first = {"first translation, s": used.ru_utime + used.ru_stime, "peak GB": peak}
        large = _recipes(changed(settings, "data", train=stem), retriever="skmt", cache_dir=folder)
        found = []
        for title, recipes in ((f"skmt, {pairs} pairs", large), ("the default", small)):
            with Cache(recipes.settings.cache_dir) as cache:
                translator = recipes.system("knn").prepared(cache)
                found.append({"method": title, **_decoded(translator, test)})
    caption = f"{sentences} sentences of {small.domain.name}; CPU seconds on one thread."
    publish(path, caption, small.runtime, [first], found)
