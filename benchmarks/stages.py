"""Time and peak memory of every stage as a whole process, and of the engine, at two sizes."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import fresh_process, publish, seconds
from knnmt_exp import pipeline
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.pipeline import Settings
from knnmt_exp.pipeline.recipes import Recipes

PAIRS, SENTENCES, TIMES = 40, 4, 10  # the small input, and how much larger the other is
DATA = ["data.root=data", "downstream=text", "finetune.epochs=1", "reviser.epochs=2"]
# In this order each finds its parents cached, and builds only what is its own.
COMMANDS = {
    "datastore": [*DATA, "export=store"],
    "evaluate": DATA,
    "finetune": DATA,
    "mine": DATA,
    "train_reviser": DATA,
    "revise": DATA,
    "compare": DATA,
    "tune": DATA,
    "train_combiner": [*DATA, "combiner=adaptive"],
    "online": DATA,
    "translate": ["store=store", "input=lines.txt", "output=translated.txt"],
    "explain": ["store=store", "input=lines.txt", "output=explained.html"],
    "add": ["store=store", "input=data/text/dev"],
    "remove": ["store=store", "input=data/text/dev"],
    "report": ["report.runs=runs"],
    "cache": [],
    "prune": ["prune.days=0"],
}
Measured = dict[str, tuple[float, float]]  # seconds and GB


def _gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _command(stage: str, folder: Path, settings: Settings) -> tuple[float, float]:
    languages = [f"data.src={settings.data.src}", f"data.tgt={settings.data.tgt}"]
    command = [sys.executable, "-m", "knnmt_exp", f"stage={stage}", *COMMANDS[stage], *languages]
    command += [f"model.name={settings.model.name}", f"output_dir=runs/{stage}"]
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        job = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, job.returncode, usage = os.wait4(job.pid, 0)
        if job.returncode:
            log.seek(0)
            raise SystemExit(f"stage={stage} failed:\n{log.read()}")
    return time.perf_counter() - started, _gigabytes(usage)


def _engine(folder: Path, text: Corpus) -> Measured:
    """As a script has it, which does not set up its process. Memory is the peak so far."""
    settings = Settings.from_dict({"store": folder / "store", "cache_dir": folder / "cache"})
    engines = []
    jobs = {
        "open, and a first word": lambda: (
            engines.append(pipeline.engine(settings)) or engines[0].translate("Hello")
        ),
        "translate a list": lambda: engines[0].translate([*text.sources]),
        "translate one by one": lambda: [*map(engines[0].translate, text.sources)],
        "accept one by one": lambda: [*map(engines[0].accept, text.sources, text.targets)],
    }
    return {
        f"engine: {name}": (seconds(job), _gigabytes(resource.getrusage(resource.RUSAGE_SELF)))
        for name, job in jobs.items()
    }


def _measure_all(settings: Settings, times: int) -> Measured:
    domain, found = Recipes(settings).domain, {}
    sizes = {"train": PAIRS * times, "dev": SENTENCES * times, "test": SENTENCES * times}
    splits = {
        split: Corpus.of_pairs(split, domain[split].pairs()[:n]) for split, n in sizes.items()
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data/text").mkdir(parents=True)
        for split, text in splits.items():
            for language, lines in (
                (settings.data.src, text.sources),
                (settings.data.tgt, text.targets),
            ):
                (folder / f"data/text/{split}.{language}").write_text("\n".join(lines), "utf-8")
        (folder / "lines.txt").write_text("\n".join(splits["test"].sources), "utf-8")
        for stage in COMMANDS:
            found[stage] = _command(stage, folder, settings)
            print("{}: {:.1f} s, {:.2f} GB".format(stage, *found[stage]), flush=True)
        with fresh_process() as call:
            return found | call(_engine, folder, splits["test"])


def run(settings: Settings, path: Path) -> None:
    recipes = Recipes(settings)
    small, large = _measure_all(settings, 1), _measure_all(settings, TIMES)
    rows = [
        {
            "job": job,
            "s, small": round(small[job][0], 2),
            "s, large": round(large[job][0], 2),
            "GB, small": round(small[job][1], 2),
            "GB, large": round(large[job][1], 2),
        }
        for job in small
    ]
    caption = (
        f"{recipes.domain.name}: {PAIRS} training pairs with {SENTENCES} dev and test sentences, "
        f"and {TIMES} times as many. Memory is the peak resident, with mapped files."
    )
    publish(path, caption, recipes.runtime, rows)
