"""What the stages print."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from knnmt_exp.artifacts.budget import in_bytes
from knnmt_exp.artifacts.housekeeping import Listing
from knnmt_exp.results import RESULT, Result, flatten

COLUMNS = {
    "bleu": ("BLEU", ".2f"),
    "against_knn.bleu.difference": ("vs knn", "+.2f"),
    "against_knn.bleu.p_value": ("p", ".3f"),
    "chrf": ("chrF", ".2f"),
    "comet": ("COMET", ".4f"),
    "against_knn.comet.p_value": ("p", ".3f"),
    "general.bleu": ("general BLEU", ".2f"),
    "general.against_nmt.difference": ("vs nmt", "+.2f"),
    "retrieval_accuracy.all": ("retrieval %", ".1f"),
    "retrieval_accuracy.content": ("no stop words", ".1f"),
}
ORIGINS = {
    "memory": "from the memory word for word",
    "model": "translated",
    "copied": "with no words to translate",
    "untranslated": "left untranslated",
    "explained": "explained",
}


def outcome(result: Result, output_dir: Path) -> str:
    cell = f"{result['upstream']} -> {result['downstream']}"
    if result["status"] == "skipped":
        return f"{cell}: skipped, since the two domains are the same"
    if "systems" in result:
        return f"\n{cell}, {_comparison(result)}\nSaved {output_dir / RESULT}"
    if "best" in result:
        best = result["best"]
        return (
            f"{tabulate(result['trials'], 'keys', floatfmt='.4g')}\n\n"
            f"Best on dev: knn.k={best['k']} knn.lambda={best['lambda']} "
            f"knn.temperature={best['temperature']:.4g}\n"
            "Add tune.use=true to evaluate or compare with it."
        )
    if "segments" in result:
        counts = (f"{count} {ORIGINS[origin]}" for origin, count in result["segments"].items())
        saved = "" if result["output"] == "-" else f" Saved {result['output']}"
        return f"Segments: {', '.join(counts) or 'none to translate'}.{saved}"
    if "pairs" in result:
        counts = (f"{count} {fate}" for fate, count in result["pairs"].items())
        return f"{result['folder']}: {', '.join(counts).replace('_', ' ')}"
    corpora = (
        f"{name}: {summary['pairs']} pairs, {_unknown(summary)}"
        for name, summary in result["corpora"].items()
    )
    folder = result["settings"]["export"] or result["folder"]
    return "\n".join([*corpora, f"{result['made']}: {folder}"])


def _comparison(result: Result) -> str:
    records = {system: flatten(record) for system, record in result["systems"].items()}
    columns = COLUMNS | {f"buckets.{name}": (name, ".2f") for name in result.get("documents", ())}
    shown = [key for key in columns if any(row.get(key) is not None for row in records.values())]
    table = tabulate(
        [[system, *map(record.get, shown)] for system, record in records.items()],
        ["system", *(columns[key][0] for key in shown)],
        floatfmt=["", *(columns[key][1] for key in shown)],
    )
    data = result["evaluated"]
    heading = f"{result['split']}: {data['sentences']} sentences, {data['overlap']} also in train"
    signatures = "\n".join(f"{name}: {text}" for name, text in result["signatures"].items())
    return f"{heading}, {_unknown(data)}\n\n{table}\n\n{signatures}"


def _unknown(summary: dict[str, Any]) -> str:
    return "unknown tokens {sources:.2%} (source) and {targets:.2%} (target)".format(
        **summary["unknown_share"]
    )


def plan(steps: Sequence[tuple[str, bool]]) -> str:
    lines = [f"{'cached' if cached else 'build ':6}  {step}" for step, cached in steps]
    return "\n".join(lines) or "nothing to build"


def listing(entries: Sequence[Listing], verdict: str) -> str:
    rows = [[in_bytes(e.size), f"{e.idle_days:.0f}", e.kind, e.name] for e in entries]
    table = tabulate(rows, ["size", "idle days", "kind", "name"]) + "\n\n" if rows else ""
    return f"{table}{len(rows)} artefact(s), {in_bytes(sum(e.size for e in entries))}, {verdict}"
