"""Which files a job translates, and into which outputs."""

import logging
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD, Reading, document_type
from knnmt_exp.formats.document import MonolingualDocument
from knnmt_exp.formats.locale_paths import language_in_path
from knnmt_exp.formats.output import is_stream
from knnmt_exp.language.codes import same_language

log = logging.getLogger(__name__)


def folder_outputs(folder: Path, output: Path, reading: Reading) -> dict[Path, Path]:
    """Return each file of the folder that can be translated, with its output."""
    if output == STANDARD or output.is_file():
        raise UserError(f"input={folder} is a folder, so name a folder in output=.")
    in_place = output.resolve() == folder.resolve()
    holds_output = not in_place and output.resolve().is_relative_to(folder.resolve())
    outputs: dict[Path, Path] = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if is_hidden or (holds_output and path.resolve().is_relative_to(output.resolve())):
            continue
        parts = [folder / part for part in (name, *name.parents[:-1])]
        language = language_in_path(parts, path, reading.src) or reading.src
        is_source = same_language(reading.src, language) or (
            in_place and same_language(reading.tgt, language)
        )
        if not path.suffix or not document_type(path, reading):
            log.warning("%s is left out: it is not in a format that can be translated.", path)
        elif _is_monolingual(path, reading) and not is_source:
            log.warning("%s is left out: its path says that it is in %s.", path, language)
        else:
            keeps_name = path.suffix != ".pot" or path.with_suffix(".po").exists()
            outputs[path] = output / (name if keeps_name else name.with_suffix(".po"))
    if not outputs:
        raise UserError(f"input={folder} holds no file that can be translated.")
    return outputs


def require_target_path(path: Path, output: Path, reading: Reading) -> None:
    """Raise UserError if the output's path names another language than the target.

    What the input's path has too says nothing of the output, and nor do the folders above the
    working folder.
    """
    if is_stream(output):
        return
    source, written = _absolute(path), _absolute(output)
    in_place = source == written
    shared = () if in_place or path == STANDARD else source.parts
    parts = [
        part
        for part in (written, *written.parents)
        if part.name not in shared and part not in Path.cwd().parents
    ]
    language = language_in_path(parts, written, reading.src, source)
    # A bilingual file may be named for its source, and an input that is overwritten is.
    may_name_source = in_place or not _is_monolingual(path, reading)
    allowed = (reading.tgt, reading.src) if may_name_source else (reading.tgt,)
    if language and not any(same_language(code, language) for code in allowed):
        raise UserError(
            f"The path {output} names the language {language}, and data.tgt is {reading.tgt}. "
            "Correct data.tgt, or name another output."
        )


def _absolute(path: Path) -> Path:
    """A link keeps its own name, which is the one that the user gave."""
    return path.parent.resolve() / path.name


def _is_monolingual(path: Path, reading: Reading) -> bool:
    opener = document_type(path, reading)
    return isinstance(opener, type) and issubclass(opener, MonolingualDocument)
