"""Opening an exported store, and adding and removing a pair, at two sizes."""

import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import synthetic
from benchmarks.harness import Row, publish, seconds
from knnmt_exp import pipeline
from knnmt_exp.artifacts.files import new_folder
from knnmt_exp.memory import exported
from knnmt_exp.memory.datastore import write_datastore
from knnmt_exp.memory.entries import Header
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.nmt.model import Model
from knnmt_exp.pipeline import Settings

ROUNDS = 9


def _store(model: Model, folder: Path, pairs: int) -> Path:
    """Built once, since the larger takes minutes."""
    path, header = folder / f"synthetic-store-{pairs}", Header(KeySpace.of(model, "ffn_input"))
    if not path.exists():
        with new_folder(path) as draft:
            with exported.new_part(draft) as (part, final):
                entries = write_datastore(part, synthetic.content(header, pairs))
                exported.PLAN.write(part, entries)
            exported.write_contents(draft, entries.header, 0, [exported.part_record(final.name)])
    return path


def _round(settings: Settings, scratch: Path) -> dict[str, float]:
    """Each stage opens the store itself. The pair that is removed is one of the large part's."""
    opening = seconds(partial(pipeline.engine, settings))
    engine = pipeline.engine(settings)
    store = engine.memory.store
    new, old = synthetic.pair(-1 - store.edition), next(store.pairs())
    times = {"open": opening, "add, in an open engine": seconds(partial(engine.accept, *new[:2]))}
    for stage, pair in (("add", new._replace(target=new.source)), ("remove", old)):
        scratch.write_text(f"{pair.source}\t{pair.target}\n", "utf-8")
        job = partial(pipeline.run, stage, replace(settings, input=scratch))
        times[f"stage={stage}"] = seconds(job)
    exact = [synthetic.pair(store.pair_count // 2).source]
    return times | {
        "open and find a match": seconds(lambda: pipeline.engine(settings).translate(exact))
    }


def run(settings: Settings, path: Path, pairs: int) -> None:
    folder, settings = (
        settings.cache_dir,
        Settings(cache_dir=settings.cache_dir, runtime=settings.runtime),
    )
    model, sizes = pipeline.translator(replace(settings, system="nmt")).model, (pairs // 10, pairs)
    stores = {size: replace(settings, store=_store(model, folder, size)) for size in sizes}
    rounds = [{n: _round(stores[n], folder / "pair.tsv") for n in sizes} for _ in range(ROUNDS)]
    rows: list[Row] = []
    for job in rounds[0][pairs]:
        small, large = (statistics.median(each[size][job] for each in rounds) for size in sizes)
        times = {f"s at {sizes[0]:,}": small, f"s at {pairs:,}": large}
        rows.append({"job": job, **times, "growth": large / small})
    caption = f"Synthetic pairs of {synthetic.SENTENCE} tokens, model loaded, medians of {ROUNDS}."
    publish(path, caption, model.runtime, rows)
