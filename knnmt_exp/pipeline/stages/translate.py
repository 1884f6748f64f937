"""Translate a file, a folder of files, or standard input."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import write_text
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.errors import UserError
from knnmt_exp.formats import (
    FORMATS,
    STANDARD,
    Document,
    Filling,
    Outcome,
    document_type,
    kind_of,
    write_output,
)
from knnmt_exp.formats.plain import TextDocument
from knnmt_exp.pipeline.engines import system_engine
from knnmt_exp.pipeline.files import Writing, Written, input_document

PROVENANCE = "provenance.txt"
PASSED_OVER = {
    "translated": "kept as translated",
    "fuzzy": "kept as fuzzy (redraft=true drafts them afresh)",
    "locked": "locked",
}
log = logging.getLogger(__name__)


class Translate(Writing):
    accepts = (*Writing.accepts, "glossary", "redraft")

    def steps(self) -> list[Step[Any]]:
        return parents(self.recipes.system(self.recipes.chosen))

    def run(self, cache: Cache) -> Written:
        """Every file is read before the model is loaded, and all share its batches."""
        files = self._files()
        documents = {path: self._opened(path, output) for path, output in files.items()}
        engine = system_engine(self.recipes, cache)
        drafted = iter(engine.translate([s for each in documents.values() for s in each.segments]))
        placed: list[tuple[str, Outcome]] = []
        provenance = []
        for path, document in documents.items():
            outcomes = [next(drafted) for _ in document.segments]
            is_text = isinstance(document, TextDocument)
            notes = [] if is_text else list(map(engine.note, document.segments, outcomes))
            content, outcomes = document.filled(outcomes, notes)
            write_output(files[path], content)
            places = [f"{path}, " * self.settings.input.is_dir() + at for at in document.places]
            placed += zip(places, outcomes, strict=True)
            if not document.has_notes:
                provenance += [
                    f"{at}: {note}\n" for at, note in zip(places, notes, strict=False) if note
                ]
        if provenance and self.settings.output_dir:
            write_text(self.settings.output_dir / PROVENANCE, "".join(provenance))
        return self._result(
            placed, sum((d.passed_over for d in documents.values()), Counter[str]())
        )

    def show(self, result: Written) -> str:
        doubts = [f"{len(result['flagged'])} flagged for review"] if result.get("flagged") else []
        others = [f"{n} {PASSED_OVER[why]}" for why, n in result.get("passed_over", {}).items()]
        return super().show(result) + (
            f"\nEntries: {', '.join(doubts + others)}." if doubts + others else ""
        )

    def _result(self, placed: list[tuple[str, Outcome]], passed_over: Counter[str]) -> Written:
        failed = [(at, each) for at, each in placed if each.origin == "untranslated"]
        doubted = [
            (at, each) for at, each in placed if each.problem and each.origin != "untranslated"
        ]
        untranslated = [f"{at} is left untranslated: {each.problem}." for at, each in failed]
        flagged = [f"{at} needs a check: {each.problem}." for at, each in doubted]
        for problem in untranslated + flagged:
            log.warning("%s", problem)
        return {
            "segments": dict(Counter[str](each.origin for _, each in placed)),
            "passed_over": dict(passed_over),
            "untranslated": untranslated,
            "flagged": flagged,
            "output": str(self.settings.output or STANDARD),
        }

    def _files(self) -> dict[Path, Path]:
        """Each input with its output."""
        folder, output = self.settings.input, self.settings.output or STANDARD
        if not folder.is_dir():
            return {folder: self.writable(output, [folder])}
        if output == STANDARD or output.is_file():
            raise UserError(f"input={folder} is a folder, so name a folder in output=.")
        inside = output.resolve() != folder.resolve() and output.resolve().is_relative_to(
            folder.resolve()
        )
        files: dict[Path, Path] = {}
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = path.relative_to(folder)
            is_hidden = any(part.startswith(".") for part in name.parts)
            if is_hidden or (inside and path.resolve().is_relative_to(output.resolve())):
                continue
            if not path.suffix or not document_type(path, self.recipes.settings.data.reading):
                log.warning("%s is left out: it is not in a format that can be translated.", path)
                continue
            keeps_name = path.suffix != ".pot" or path.with_suffix(".po").exists()
            files[path] = output / (name if keeps_name else name.with_suffix(".po"))
        if not files:
            raise UserError(f"input={folder} holds no file that can be translated.")
        return {path: self.writable(written, [path]) for path, written in files.items()}

    def _opened(self, path: Path, output: Path) -> Document:
        """With the translations that its output already holds."""
        exists = output != STANDARD and output.is_file() and output.stat().st_size > 0
        if exists and kind_of(output) in FORMATS:
            reading = self.recipes.settings.data.reading
            if document_type(output, reading) is not document_type(path, reading):
                raise UserError(
                    f"output={output} exists, and is of another format than the input, so its "
                    "content would be lost. Name another file."
                )
        earlier = output if exists and not (path.is_file() and output.samefile(path)) else None
        return input_document(self.recipes, path, Filling(earlier, self.settings.redraft))
