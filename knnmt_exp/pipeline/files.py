"""What the stages that work on a user's own files and stores have in common."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NotRequired, TypedDict

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD, Document, Filling, read_document
from knnmt_exp.formats.text import require_segments
from knnmt_exp.memory.exported import ExportedMemory, is_store
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.stage import Job

ORIGINS = {
    "memory": "from the memory word for word",
    "model": "translated",
    "copied": "with no words to translate",
    "untranslated": "left untranslated",
    "explained": "explained",
}
log = logging.getLogger(__name__)


class Written(TypedDict):
    """The result of a stage that writes text for people."""

    segments: dict[str, int]
    output: str
    passed_over: NotRequired[dict[str, int]]
    untranslated: NotRequired[list[str]]
    flagged: NotRequired[list[str]]
    outdated: NotRequired[list[str]]  # people's translations that may no longer fit
    failed: NotRequired[list[str]]  # why each file of a folder that was not written was not


class Writing(Job[Written]):
    """Reads the user's input before anything is built, and writes one output."""

    accepts: ClassVar[tuple[str, ...]] = ("input", "output", "overwrite", "store")
    prints_text = True

    def writable(self, output: Path, inputs: Sequence[Path]) -> Path:
        """Return the output, unless it cannot be written or the job reads it."""
        if output == STANDARD:
            return output
        if output.is_dir():
            raise UserError(f"output={output} is a folder. Name a file.")
        store = self.settings.store and self.settings.store.resolve()
        if any(folder == store or is_store(folder) for folder in output.resolve().parents):
            raise UserError(f"output={output} is inside the store. Name a file outside it.")
        output.parent.mkdir(parents=True, exist_ok=True)
        read = filter(Path.is_file, [*inputs, *self._memory_files])
        if output.is_file() and any(map(output.samefile, read)) and not self.settings.overwrite:
            raise UserError(
                f"output={output} is a file that this job reads. "
                "Name another, or add overwrite=true."
            )
        return output

    def warn_of_demo_memory(self) -> None:
        """Say so if the user named no memory, since the demo's then shapes every draft."""
        settings, data = self.settings, self.settings.data
        if settings.system != "nmt" and not (settings.store or data.train or data.root):
            log.warning(
                "No memory is named, so this job uses the demo's, which is the user interface of "
                "Gramps. Name your own with data.train=FILE or store=DIR."
            )

    @cached_property
    def _memory_files(self) -> list[Path]:
        return [*self.recipes.domain.files(), *filter(None, [self.settings.glossary])]

    def show(self, result: Written) -> str:
        counts = (f"{count} {ORIGINS[origin]}" for origin, count in result["segments"].items())
        saved = "" if result["output"] == "-" else f" Saved {result['output']}"
        return f"Segments: {', '.join(counts) or 'none to translate'}.{saved}"


class Changed(TypedDict):
    folder: str
    pairs: dict[str, int]
    doubtful: NotRequired[list[str]]  # a sentence on each added pair that may be wrong
    staying: NotRequired[list[int]]  # the input's pairs that undoing an addition spares


class Changing(Job[Changed]):
    """Changes the pairs of an exported store."""

    accepts: ClassVar[tuple[str, ...]] = ("input", "store")

    @property
    def memory(self) -> ExportedMemory:
        if self.recipes.exported is None:
            raise UserError("Name the store with store=DIR. stage=datastore export=DIR makes one.")
        return self.recipes.exported

    def changed(self, **counts: int) -> Changed:
        stored = self.memory.store.pair_count
        return {"folder": str(self.settings.store), "pairs": counts | {"stored": stored}}

    def show(self, result: Changed) -> str:
        counts = (f"{count} {fate}" for fate, count in result["pairs"].items())
        return f"{result['folder']}: {', '.join(counts).replace('_', ' ')}"


def input_pairs(recipes: Recipes) -> Corpus:
    """Return the corpus that `input=` names."""
    settings = recipes.settings
    if settings.input == STANDARD:
        raise UserError("Name the pairs with input=, as in input=corrections.tsv.")
    return read_corpus("input", settings.input, settings.data.reading)


def input_document(recipes: Recipes, path: Path, filling: Filling | None = None) -> Document:
    """Return an input file, opened for translation in the encoding that the settings name."""
    settings = recipes.settings
    reading = settings.data.reading._replace(encoding=settings.input_encoding)
    document = read_document(path, reading, filling)
    require_segments(f"input={path}", (segment.text for segment in document.segments))
    return document
