"""A corpus from the files that people have."""

import glob
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.standard import parquet_entries
from knnmt_exp.errors import UserError
from knnmt_exp.formats import READERS as MEMORY_READERS
from knnmt_exp.formats import Reading, files_of, kind_of
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import read_aligned, require_segments

# What gives away text that was prepared for another toolkit, and the share of lines it takes.
BPE = re.compile(r"\w@@ \w|(?:^| )▁\w")
MOSES = re.compile(r" &apos;\w|(?:^| )&(?:quot|#91|#93|#124);(?: |$)| @-@ ")
BPE_SHARE, MOSES_SHARE = 0.2, 0.02
READERS = MEMORY_READERS | {"parquet": parquet_entries}
TABLES = ("txt", "tab")  # as spreadsheets name tab-separated text
log = logging.getLogger(__name__)

Named = Path | tuple[Path, ...]


def read_corpus(name: str, named: Named, reading: Reading) -> Corpus:
    """The pairs of one corpus, or of several in order."""
    found = corpora_in(named, reading)
    label = named if isinstance(named, Path) else ", ".join(map(str, named))
    if len(found) == 1:
        corpus = _read(name, found[0], reading)
    else:
        each = [_read(name, files, reading._replace(among_others=True)) for files in found]
        dropped = sum((Counter(one.dropped) for one in each), Counter[str]())
        corpus = Corpus.of_pairs(name, [pair for one in each for pair in one.pairs()], dropped)
    return require_pairs(corpus, label, reading)


def require_pairs(corpus: Corpus, label: object, reading: Reading) -> Corpus:
    if not corpus.filled_lines():
        reasons = "".join(f" {n} left out: {why}." for why, n in corpus.dropped.items())
        raise UserError(
            f"{label} holds no sentence pair from {reading.src} to {reading.tgt}.{reasons} "
            "Check data.src and data.tgt."
        )
    return corpus


def reader_of(file: Path) -> Callable[[Path, Reading], Iterable[Entry]] | None:
    return READERS.get("tsv" if kind_of(file) in TABLES else kind_of(file))


def corpora_in(named: Named, reading: Reading) -> list[list[Path]]:
    """The one or two files of each corpus that a file, stem, folder, glob or list names."""
    if not isinstance(named, Path):
        return [files for each in named for files in corpora_in(each, reading)]
    files = files_of(named, reading)
    if any(map(Path.is_file, files)):
        return [files]
    if file := next(filter(Path.is_file, (named, Path(f"{named}.parquet"))), None):
        return [[file]]
    pattern = f"{glob.escape(str(named))}/**" if named.is_dir() else str(named.expanduser())
    endings = (*READERS, reading.src.lower(), reading.tgt.lower())
    found = {
        tuple(corpora_in(file, reading)[0])
        for file in map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        if file.is_file()
        and (kind_of(file) in endings or (kind_of(file) in TABLES and not named.is_dir()))
        and not file.name.startswith("~$")  # Excel's lock
        and not (kind_of(file) == "mo" and file.with_suffix(".po").is_file() and named.is_dir())
    }
    return [list(each) for each in sorted(found)] or [files]


def _read(name: str, files: list[Path], reading: Reading) -> Corpus:
    known = (
        f"A corpus is STEM.{reading.src} with STEM.{reading.tgt} (see data.src and data.tgt), a "
        f"file that ends in .{', .'.join(READERS)}, or a folder of those."
    )
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is missing. {known}")
    if len(files) == 2:
        corpus = Corpus.of(name, *read_aligned(files[0], files[1], reading.encoding))
    elif reader := reader_of(files[0]):
        corpus = _collect(name, reader(files[0], reading))
    else:
        raise UserError(f"{files[0]} is not a corpus. {known}")
    for file, side in ((files[0], corpus.sources), (files[-1], corpus.targets)):
        require_segments(file, side)
        _name_prepared_text(file, side[:: 1 + len(side) // 10_000])
    return corpus


def _collect(name: str, entries: Iterable[Entry]) -> Corpus:
    pairs, dropped = [], Counter[str]()
    for entry in entries:
        if isinstance(entry, str):
            dropped[entry] += 1
        elif not entry.source.strip():
            dropped["blank"] += 1
        elif not entry.target.strip():
            dropped["untranslated"] += 1
        else:
            pairs.append(entry._replace(source=entry.source.strip(), target=entry.target.strip()))
    return Corpus.of_pairs(name, pairs, dropped)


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
