"""Translate a file, a folder of files, or standard input."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.digest import digest, file_digest
from knnmt_exp.artifacts.step import Step, fingerprint, parents, recipe
from knnmt_exp.corpus.files import corpora_in
from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD
from knnmt_exp.formats.document import MonolingualDocument
from knnmt_exp.pipeline.checkpoint import Checkpoint
from knnmt_exp.pipeline.chunking import ChunkedTranslation
from knnmt_exp.pipeline.engines import system_engine
from knnmt_exp.pipeline.file_pairs import folder_outputs, require_target_path
from knnmt_exp.pipeline.file_task import FileTask, Filled
from knnmt_exp.pipeline.files import Writing, Written
from knnmt_exp.results import Result

PROVENANCE = "provenance.txt"
PASSED_OVER = {
    "translated": "kept as translated",
    "fuzzy": "kept as fuzzy (redraft=true drafts them afresh)",
    "draft": "kept as earlier drafts (redraft=true drafts them afresh)",
    "locked": "locked",
}
CHUNK_CHARACTERS_PER_BATCH_TOKEN = 8  # about two batches for each thread
log = logging.getLogger(__name__)


@dataclass
class _Tally:
    """What has become of the files so far. The lists hold the sentences that were logged."""

    origins: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    untranslated: list[str] = field(default_factory=list)
    flagged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def add(self, task: FileTask, filled: Filled, prefix: str) -> None:
        self.passed_over += task.document.passed_over
        for place, (_, origin, problem) in zip(task.document.places, filled.outcomes, strict=True):
            self.origins[origin] += 1
            if origin == "untranslated":
                _warn(self.untranslated, f"{prefix}{place} is left untranslated: {problem}.")
            elif problem:
                _warn(self.flagged, f"{prefix}{place} needs a check: {problem}.")
        for sentence in task.document.outdated:
            _warn(self.outdated, f"{task.output}, {sentence}")


def _warn(sentences: list[str], sentence: str) -> None:
    log.warning("%s", sentence)
    sentences.append(sentence)


class Translate(Writing):
    """Every file is read before the model is loaded, and written as soon as it is translated."""

    accepts = (*Writing.accepts, "glossary", "redraft", "accept_matches")

    def steps(self) -> list[Step[Any]]:
        return [*parents(self.recipes.system(self.recipes.chosen)), *self.recipes.audits()]

    def perform(self, **notes: Any) -> Result:
        """Do the job and write its result. Then raise UserError if a file was not written."""
        result = super().perform(**notes)
        if failed := result.get("failed"):
            raise UserError(
                "\n".join(
                    [self.outcome(result), f"{len(failed)} file(s) were not written:", *failed]
                )
            )
        return result

    def run(self, cache: Cache) -> Written:
        tally = _Tally()
        tasks = self._tasks(tally)
        self.warn_of_demo_memory()
        engine = system_engine(self.recipes, cache)
        checkpoint = Checkpoint(cache.root, self._checkpoint_key())
        translation = ChunkedTranslation(engine, checkpoint, self._largest_chunk())
        if self.settings.output_dir:
            (self.settings.output_dir / PROVENANCE).unlink(missing_ok=True)
        unreadable = len(tally.failed)
        for number, task in enumerate(translation.finished(tasks), 1):
            with self._failing_alone(task.path, tally):
                try:
                    filled = translation.write(task)
                except UserError:
                    translation.save()  # so that the run after the mend is quick
                    raise
                self._report(task, filled, tally)
                if self.settings.input.is_dir():
                    log.info("Saved %s (%d of %d)", task.output, number, len(tasks))
        if len(tally.failed) == unreadable:
            checkpoint.clear()
        return {
            "segments": dict(tally.origins),
            "passed_over": dict(tally.passed_over),
            "untranslated": tally.untranslated,
            "flagged": tally.flagged,
            "outdated": tally.outdated,
            "failed": tally.failed,
            "output": str(self.settings.output or STANDARD),
        }

    def show(self, result: Written) -> str:
        counts = {
            "flagged for review": len(result.get("flagged", ())),
            "out of date": len(result.get("outdated", ())),
        } | {PASSED_OVER[why]: count for why, count in result.get("passed_over", {}).items()}
        entries = ", ".join(f"{count} {fate}" for fate, count in counts.items() if count)
        return super().show(result) + (f"\nEntries: {entries}." if entries else "")

    def _tasks(self, tally: _Tally) -> list[FileTask]:
        """Return a task for each input that can be read and written."""
        source, output = self.settings.input, self.settings.output or STANDARD
        reading = self.recipes.settings.data.reading
        outputs = folder_outputs(source, output, reading) if source.is_dir() else {source: output}
        tasks = []
        for path, written in outputs.items():
            with self._failing_alone(path, tally):
                require_target_path(path, written, reading)
                tasks.append(FileTask(self.recipes, path, self.writable(written, [path])))
        if not tasks:
            raise UserError(f"No file of input={source} can be translated. {tally.failed[0]}")
        return tasks

    @contextmanager
    def _failing_alone(self, path: Path, tally: _Tally) -> Iterator[None]:
        """In a folder, a file that cannot be read or written does not stop the others."""
        try:
            yield
        except (UserError, OSError) as error:
            if not self.settings.input.is_dir():
                raise
            _warn(tally.failed, str(error) if str(path) in str(error) else f"{path}: {error}")

    def _report(self, task: FileTask, filled: Filled, tally: _Tally) -> None:
        """Name a written file's problems, and keep the notes that it has no place for."""
        prefix = f"{task.path}, " if self.settings.input.is_dir() else ""
        tally.add(task, filled, prefix)
        notes = zip(task.document.places, filled.notes, strict=True)
        lines = [f"{prefix}{place}: {note}\n" for place, note in notes if note]
        if lines and self.settings.output_dir and isinstance(task.document, MonolingualDocument):
            with (self.settings.output_dir / PROVENANCE).open("a", encoding="utf-8") as file:
                file.writelines(lines)

    def _largest_chunk(self) -> int:
        runtime = self.recipes.runtime
        batch_tokens = self.recipes.search.batch_tokens_on(runtime)
        return runtime.threads * batch_tokens * CHUNK_CHARACTERS_PER_BATCH_TOKEN

    def _checkpoint_key(self) -> str:
        """Return what is equal for two runs of one command with the same model and memory."""
        settings, system = self.settings, self.recipes.system(self.recipes.chosen)
        paths = [str(path.resolve()) for path in (settings.input, settings.output or STANDARD)]
        glossary = [file_digest(file) for file in self._glossary_files()]
        return digest([recipe(system, fingerprint), glossary, paths])

    def _glossary_files(self) -> list[Path]:
        if self.settings.glossary is None:
            return []
        corpora = corpora_in(self.settings.glossary, self.recipes.settings.data.reading)
        return [file for files in corpora for file in files if file.is_file()]
