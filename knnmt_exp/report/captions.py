"""All that a reader must know of a sweep to trust or repeat its scores."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from knnmt_exp.report.baselines import Baselines
from knnmt_exp.report.sweeps import Sweep
from knnmt_exp.results import as_typed, flatten, named_text

# Every other setting that is not at its default is named, so a new one cannot be forgotten.
UNNAMED = (
    *(
        "cache_dir",
        "output_dir",
        "wandb",
        "report",
        "prune",
        "runtime",
        "comet",
    ),  # or in a signature
    *(
        "upstream",
        "downstream",
        "systems",
        "baseline",
        "split",
        "model.name",
        "data.src",
        "data.tgt",
    ),
)


def _under(name: str, groups: Iterable[str]) -> bool:
    return f"{name}.".startswith(tuple(f"{group}." for group in groups))


def _short(value: object) -> str:
    """A whole path would tell more about the machine than about the text."""
    text = as_typed(value)
    path = PurePath(text)
    return f"…/{'/'.join(path.parts[-2:])}" if path.is_absolute() and len(path.parts) > 3 else text


def _either(values: Iterable[object], between: str = " or ") -> str:
    return between.join(dict.fromkeys(_short(each) for each in values if each is not None))


def caption(sweep: Sweep, defaults: Mapping[str, Any]) -> str:
    results = [flatten(run.result) for run in sweep.runs]

    def field(name: str) -> str:
        return _either(result.get(name) for result in results)

    model = field("settings.model.name")
    languages = f"{field('settings.data.src')} → {field('settings.data.tgt')}"
    texts = _either((named_text(r.result) or r.result["downstream"] for r in sweep.runs), ", ")
    size = f"{field('evaluated.sentences')} sentences"
    if (references := field("evaluated.references")) not in ("", "1"):
        size += f", {references} references"
    sentences = [f"{model}, {languages}, on {field('split')}: {texts} ({size})"]
    if changed := _changed(sweep, flatten(defaults)):
        sentences.append(f"Settings: {', '.join(changed)}")
    if seeds := sweep.axes.get("seed"):
        sentences.append(f"± is the standard deviation over seeds {', '.join(seeds)}")
    if precision := field("resolved.runtime.precision") or field("settings.runtime.precision"):
        sentences.append(f"Precision {precision}")
    if overlap := max(result["evaluated.overlap"] for result in results):
        sentences.append(f"Up to {overlap} scored sources of a cell are also in its training text")
    sentences += [f"{axis} changed no score" for axis in sweep.axes if sweep.changes_nothing(axis)]
    return f"{'. '.join(sentences)}."


def _changed(sweep: Sweep, defaults: Mapping[str, Any]) -> list[str]:
    everything = [flatten(run.result["settings"]) for run in sweep.runs]
    first = sweep.runs[0].result
    typed = (first.get("sweep") or {}).get("fixed", {})
    in_tables = [*sweep.axes, *sweep.columns, *["system"] * (not sweep.is_online)]
    always = ["combiner.name"] * sweep.has("knn.k")  # whose default has changed before
    return [
        f"{name}={_either(each.get(name, defaults.get(name)) for each in everything) or 'null'}"
        for name in dict.fromkeys(name for each in everything for name in each)
        if not _under(name, (*UNNAMED, f"data.{first.get('split')}")) and "._target_" not in name
        if name in typed or not _under(name, in_tables)
        if name not in in_tables
        if name in always
        or any(name in each and each[name] != defaults.get(name) for each in everything)
    ]


def as_run(sweep: Sweep) -> str:
    """What each `auto` became, but for those that the table of settings has."""
    found = [flatten(run.result.get("resolved", {})) for run in sweep.runs]
    names = dict.fromkeys(name for each in found for name in each)
    listed = [
        f"{name}={_either(each.get(name) for each in found)}"
        for name in names
        if not _under(name, ("knn", "index", "model.name"))
    ]
    return f"As run: {', '.join(listed)}." if listed else ""


def timed_on(sweep: Sweep) -> str:
    """A cached decode may have been timed elsewhere than its job ran."""
    records = [entry.record for entry in sweep.entries if "efficiency.device" in entry.record]
    places = (f"{r['efficiency.device']} with {r['efficiency.threads']} thread(s)" for r in records)
    return f"Timed on {_either(places)}."


def marks(sweep: Sweep, baselines: Baselines) -> str:
    name = baselines.name()
    if name is None:
        return ""
    seeds = ", for every seed" * ("seed" in sweep.axes)
    return (
        f"† ‡ better and ↓ ⇓ worse than {name}, at p < 0.05 and p < 0.01 in a paired "
        f"bootstrap{seeds}."
    )
