"""Blank some entries of real gettext catalogs, and fill them with the rest as the memory.

It runs the command line, so it can also measure another checkout. It needs GNU gettext.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from sacrebleu import corpus_chrf
from tabulate import tabulate
from translate.storage import pypo

PRINTF = r"%(?:\d+\$|\(\w+\))?[-+#0']*[\d*]*(?:\.[\d*]+)?[hlzjtL]*[diuoxXcsfgepm%]"
# Written apart from the engine's own checks, which it tests.
KEPT = {
    "placeholder": rf"{PRINTF}|\{{\w*\}}",
    "address": r"\w+://[^\s<>\"'»«“”]*[\w/]|[\w.]+@\w+\.[\w.]*\w",
    "option": r"(?<![\w%-])(?:--[a-zA-Z][\w-]*\w|(?<!\))(?<!\w[\"“”»«'])-[a-zA-Z]\b)",
    "number": r"\d+",
}


def forms(text: Any) -> list[str]:
    return [str(form) for form in getattr(text, "strings", [text])]


def load(files: list[Path]) -> Any:
    """One catalog of the files' translated entries."""
    with tempfile.TemporaryDirectory() as folder:
        texts = [Path(folder, f"{number}.po") for number in range(len(files))]
        for file, text in zip(files, texts, strict=True):
            tool = "msgunfmt" if file.suffix == ".mo" else "msgcat"
            subprocess.run([tool, file, "-o", text], check=True, stderr=subprocess.DEVNULL)
        command = ["msgcat", "--use-first", "--to-code=UTF-8", *texts]
        catalog = pypo.pofile.parsestring(
            subprocess.check_output(command, stderr=subprocess.DEVNULL)
        )
    kept = [unit for unit in catalog.units[1:] if unit.istranslated() and not unit.isobsolete()]
    catalog.units[1:] = kept
    for unit in kept if files[0].suffix == ".mo" else ():  # compiling drops the format flags
        sides = [*forms(unit.source), *forms(unit.target)]
        found = [re.findall(PRINTF, side) for side in sides]
        clean = not any("%" in re.sub(PRINTF, "", side) for side in sides)
        if found[0] and clean and found == [found[0]] * len(found) and not unit.typecomments:
            unit.settypecomment("c-format")
    return catalog


def split(catalog: Any, blanked: int, folder: Path) -> dict[str, Any]:
    """Write memory.po and blank.po. Returns the blanked entries, with their translations."""
    header, *units = catalog.units
    random.Random(1).shuffle(units)
    catalog.units = [header, *units[blanked:]]
    (folder / "memory.po").write_bytes(bytes(catalog))
    catalog.units = [header, *units[:blanked]]
    references = pypo.pofile.parsestring(bytes(catalog)).units[1:]
    for unit in units[:blanked]:
        unit.target = [""] * len(forms(unit.target))
        unit.removenotes()
    (folder / "blank.po").write_bytes(bytes(catalog))
    return {unit.getid(): unit for unit in references}


def changes(source: str, translation: str) -> list[str]:
    found = []
    source, translation = (re.sub(r"%\d+\$", "%", text) for text in (source, translation))
    for kind, pattern in KEPT.items():
        if Counter(re.findall(pattern, source)) != Counter(re.findall(pattern, translation)):
            found.append(kind)
        source, translation = (re.sub(pattern, "x", text) for text in (source, translation))
    return found


def scored(path: Path, references: dict[str, Any]) -> dict[str, Any]:
    """An entry that is left empty shows its source, as gettext would."""
    filled = {unit.getid(): unit for unit in pypo.pofile.parsefile(str(path)).units}
    ours, theirs, counts = [], [], Counter[str]()
    for key, reference in references.items():
        sources, targets = forms(reference.source), forms(filled[key].target)
        flagged = "Check:" in filled[key].getnotes()
        changed = all(targets) and any(map(changes, sources, targets))
        counts.update(untranslated=not all(targets), flagged=flagged, wrong=changed and not flagged)
        ours.append("\n".join(targets if all(targets) else sources))
        theirs.append("\n".join(forms(reference.target)))
    check = ["msgfmt", "--check", "--use-fuzzy", "-o", os.devnull, path]
    return {
        "chrF": corpus_chrf(ours, [theirs]).score,
        "untranslated": counts["untranslated"],
        "flagged": counts["flagged"],
        "changed, unflagged": counts["wrong"],
        "msgfmt": "fails" if subprocess.run(check, capture_output=True).returncode else "passes",
    }


def fill(system: str, language: str, folder: Path, given: argparse.Namespace) -> Path:
    output = folder / f"{system}.po"
    output.unlink(missing_ok=True)
    if system == "msgmerge":
        subprocess.run(
            ["msgmerge", "-q", "memory.po", "blank.po", "-o", output], cwd=folder, check=True
        )
        return output
    checkout = given.baseline if system == "baseline" else Path(__file__).parents[1]
    job = (
        f"stage=translate data.train=memory.po input=blank.po output={output.name} "
        f"data.tgt={language} system={'nmt' if system == 'nmt' else 'knn'} wandb.mode=disabled"
    )
    cache = given.out / ("baseline-cache" if system == "baseline" else "cache")
    with (folder / f"{system}.log").open("w") as log:
        subprocess.run(
            [sys.executable, "-m", "knnmt_exp", *job.split(), f"cache_dir={cache.resolve()}"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            stderr=log,
            stdout=log,
            check=True,
        )
    return output


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.catalogs", description=__doc__)
    add = parser.add_argument
    add("--catalog", nargs="+", action="append", required=True, metavar="NAME LANGUAGE FILE")
    add("--systems", nargs="+", default=["msgmerge", "nmt", "knn"])
    add("--baseline", type=Path, help="a checkout, for the system named baseline")
    add("--blanked", type=int, default=200)
    add("--out", type=Path, default=Path("outputs/benchmarks/catalogs"))
    given, rows = parser.parse_args(), []
    for name, language, *files in given.catalog:
        folder = (given.out / f"{name}-{language}").resolve()
        folder.mkdir(parents=True, exist_ok=True)
        catalog = load(list(map(Path, files)))
        stored = len(catalog.units) - 1 - given.blanked
        references = split(catalog, given.blanked, folder)
        for system in given.systems:
            scores = scored(fill(system, language, folder, given), references)
            rows.append({"catalog": folder.name, "stored": stored, "system": system, **scores})
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
