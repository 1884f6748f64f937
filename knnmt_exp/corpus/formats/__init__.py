"""A corpus from the files that people have. The name's ending tells the format."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.formats import gettext, json_lines, table, tmx, xliff
from knnmt_exp.corpus.formats.text import Entry, Reading, read_aligned, require_segments
from knnmt_exp.errors import UserError

READERS: dict[str, Callable[[Path, Reading], Iterable[Entry]]] = {
    "tmx": tmx.entries,
    "xliff": xliff.entries,
    "xlf": xliff.entries,
    "sdlxliff": xliff.entries,
    "po": gettext.po_entries,
    "mo": gettext.mo_entries,
    "tsv": table.entries,
    "csv": table.entries,
    "jsonl": json_lines.entries,
}
# What gives away text that was prepared for another toolkit, and the share of lines it takes.
BPE = re.compile(r"\w@@ \w|(?:^| )▁\w")
MOSES = re.compile(r" &apos;\w|(?:^| )&(?:quot|#91|#93|#124);(?: |$)| @-@ ")
BPE_SHARE, MOSES_SHARE = 0.2, 0.02
log = logging.getLogger(__name__)


def kind_of(file: Path) -> str:
    """`tmx` for `memory.tmx`, `MEMORY.TMX` and `memory.tmx.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix[1:]


def files_of(named: Path, reading: Reading) -> list[Path]:
    """One file with both languages, or one for each. `named` is any of them, or their stem."""
    if kind_of(named) in READERS:
        return [named]
    languages = (reading.src, reading.tgt)
    if named.is_file() and kind_of(named) in map(str.lower, languages):
        named = Path(re.sub(r"\.[^.]+(\.gz)?$", "", str(named)))
    sides = [
        _existing(named, [code, code.upper()]) or Path(f"{named}.{code}") for code in languages
    ]
    bilingual = None if any(map(Path.exists, sides)) else _existing(named, READERS)
    return [bilingual] if bilingual else sides


def _existing(stem: Path, endings: Iterable[str]) -> Path | None:
    files = (Path(f"{stem}.{ending}{packed}") for ending in endings for packed in ("", ".gz"))
    return next(filter(Path.is_file, files), None)


def read_corpus(name: str, named: Path, reading: Reading) -> Corpus:
    files = files_of(named, reading)
    for file in files:
        if not file.is_file():
            raise UserError(
                f"{file} is missing. A corpus is STEM.{reading.src} with STEM.{reading.tgt} (see "
                f"data.src and data.tgt), or one file that ends in .{', .'.join(READERS)}."
            )
    if len(files) == 2:
        corpus = Corpus.of(name, *read_aligned(files[0], files[1], reading.encoding))
    else:
        corpus = _collect(name, READERS[kind_of(files[0])](files[0], reading))
    if not corpus.filled_lines():
        reasons = "".join(f" {n} left out: {why}." for why, n in corpus.dropped.items())
        raise UserError(
            f"{named} holds no sentence pair from {reading.src} to {reading.tgt}.{reasons} "
            "Check data.src and data.tgt."
        )
    for file, side in ((files[0], corpus.sources), (files[-1], corpus.targets)):
        require_segments(file, side)
        _name_prepared_text(file, side[:: 1 + len(side) // 10_000])
    return corpus


def _collect(name: str, entries: Iterable[Entry]) -> Corpus:
    sources, targets, dropped = [], [], Counter[str]()
    for entry in entries:
        if isinstance(entry, str):
            dropped[entry] += 1
        elif not entry[0].strip():
            dropped["blank"] += 1
        elif not entry[1].strip():
            dropped["untranslated"] += 1
        else:
            sources.append(entry[0].strip())
            targets.append(entry[1].strip())
    return Corpus.of(name, sources, targets, dropped)


def _name_prepared_text(file: Path, sample: Iterable[str]) -> None:
    lines = list(sample)
    if sum(bool(BPE.search(line)) for line in lines) > BPE_SHARE * len(lines):
        raise UserError(
            f"{file} is already BPE-split (@@ or ▁), and the model has its own tokenizer. "
            "Join the pieces, as with sed 's/@@ //g', or use the raw text."
        )
    if sum(bool(MOSES.search(line)) for line in lines) > MOSES_SHARE * len(lines):
        log.warning(
            "%s is Moses-escaped (&apos;, &quot;, @-@), and translations will copy that. "
            "`sacremoses detokenize` undoes it.",
            file,
        )
