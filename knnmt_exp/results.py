"""The files that a run leaves in its output folder."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.files import read_versioned, write_json, write_text

FORMAT = 1
RESULT = "result.json"
HYPOTHESES = "hypotheses.txt"
DOMAIN_TEXT = "dev_sources.txt"  # lets a report measure how different two domains are
SENTENCES = "sentences.json"  # lets a report test any two runs, and show where they differ
BASELINE = "knn"

Result = dict[str, Any]


def write_result(folder: Path, result: Result) -> None:
    write_json(folder / RESULT, {"format": FORMAT, **result})


def read_result(path: Path) -> Result:
    return read_versioned(path, FORMAT)


def write_sentences(folder: Path, sentences: Result) -> None:
    write_text(folder / SENTENCES, json.dumps({"format": FORMAT, **sentences}, ensure_ascii=False))


def named_text(result: Mapping[str, Any]) -> str | None:
    """What was scored, if that is not the domain's own split."""
    settings = result["settings"]
    return settings.get("data", {}).get(settings.get("split"))


def as_typed(value: object) -> str:
    """A setting's value as the command line spells it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def write_hypotheses(folder: Path, texts: Mapping[str, Sequence[str]], headline: str) -> None:
    """hypotheses.txt is the headline system's; with several systems each also has its own file."""
    files = {HYPOTHESES: texts[headline]}
    if len(texts) > 1:
        files |= {f"hypotheses.{system}.txt": lines for system, lines in texts.items()}
    with suppress(OSError, ValueError, KeyError, TypeError):  # an earlier run's would pass for ours
        for system in read_result(folder / RESULT)["systems"]:
            (folder / f"hypotheses.{system}.txt").unlink(missing_ok=True)
    for name, lines in files.items():
        write_lines(folder / name, lines)


def write_lines(path: Path, lines: Sequence[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def flatten(tree: Mapping[str, Any], separator: str = ".") -> dict[str, Any]:
    """Nested mappings as one, with names such as `knn.lambda`."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= {
                f"{name}{separator}{key}": leaf for key, leaf in flatten(value, separator).items()
            }
        else:
            flat[name] = value
    return flat
