"""Text to score on, which may have several references for each source."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from glob import escape
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.files import is_aligned_text, read_corpus
from knnmt_exp.corpus.finding import TABLES, Files, Named, corpora_in, reader_of
from knnmt_exp.corpus.standard import parquet_rows
from knnmt_exp.formats import kind_of
from knnmt_exp.formats.columns import HEADER_WITHIN, Row, pairs_under_header
from knnmt_exp.formats.languages import languages_in
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading, read_aligned, read_lines
from knnmt_exp.language.codes import same_language

Columns = Sequence[int | str]  # the source's, then each reference's
log = logging.getLogger(__name__)


def read_scored(name: str, named: Named, reading: Reading, columns: Columns = ()) -> Corpus:
    """Return the corpus with all its references. `columns` may name those of a table."""
    corpora = corpora_in(named, reading)
    several = [_with_several(name, files, reading, columns) for files in corpora]
    if not any(several):
        return read_corpus(name, named, reading)
    parts = [
        corpus or read_corpus(name, files[0] if is_aligned_text(files) else tuple(files), reading)
        for corpus, files in zip(several, corpora, strict=True)
    ]
    return joined(name, parts)


def joined(name: str, parts: Sequence[Corpus]) -> Corpus:
    """Return the parts as one. A part with fewer references repeats its last; no score changes."""
    sources = [line for part in parts for line in part.sources]
    targets, *others = (
        [line for part in parts for line in part.references[min(n, len(part.alternatives))]]
        for n in range(max(len(part.references) for part in parts))
    )
    return replace(Corpus.of(name, sources, targets), alternatives=tuple(others))


def of_files(name: str, source: Path, references: Sequence[Path], encoding: str) -> Corpus:
    """Return the corpus of a source file and a file for each reference."""
    aligned = [read_aligned(source, file, encoding) for file in references]
    sources = aligned[0][0]
    sides = ([*lines, *[""] * len(sources)][: len(sources)] for _, lines in aligned)
    return _of_lines(name, sources, zip(*sides, strict=True))


def of_table(
    name: str, rows: list[Row], label: object, reading: Reading, columns: Columns
) -> Corpus:
    """Return the corpus of a table whose first row is its header."""
    columns = columns or _numbered(rows[0], reading)
    return _of_columns(name, partial(pairs_under_header, rows, label), reading, columns)


def _with_several(name: str, files: Files, reading: Reading, columns: Columns) -> Corpus | None:
    """Return the corpus if it has several references, and otherwise None."""
    if not all(map(Path.is_file, files)):
        return None
    if is_aligned_text(files):
        return _of_plain_text(name, files[0], files[1], reading.encoding)
    file, reader = files[0], reader_of(files[0])
    headers = (_numbered(row, reading) for row in _top(file, reading.encoding))
    columns = columns or next(filter(None, headers), ())
    if reader and len(columns) > 2:
        return _of_columns(name, partial(reader, file), reading, columns)
    return None


def _of_plain_text(name: str, source: Path, target: Path, encoding: str) -> Corpus | None:
    """NAME.de has NAME.de.1 and so on beside it, or holds all the references between tabs."""
    if others := sorted(target.parent.glob(f"{escape(target.name)}.[0-9]")):
        log.info("%s: more references are in %s.", target, ", ".join(f.name for f in others))
        return of_files(name, source, [target, *others], encoding)
    sources, targets = read_aligned(source, target, encoding)
    tabbed = sum(
        two.count("\t") > one.count("\t") for one, two in zip(sources, targets, strict=True)
    )
    if 2 * tabbed <= sum(map(bool, targets)):
        return None
    log.info("%s: tabs are read as separating references.", target)
    width = 1 + max(line.count("\t") for line in targets)
    return _of_lines(name, sources, ((line.split("\t") + [""] * width)[:width] for line in targets))


def _top(file: Path, encoding: str) -> list[Row]:
    """Return each way to read the rows in which a header may be."""
    if kind_of(file) == "parquet":
        return parquet_rows(file)[:1]
    rows: list[Row] = []
    if kind_of(file) in ("csv", "tsv", *TABLES):
        for line in read_lines(file, encoding)[:HEADER_WITHIN]:
            with suppress(csv.Error):
                rows += [row for mark in "\t;,|" for row in csv.reader([line], delimiter=mark)]
    return rows


def _numbered(header: Row, reading: Reading) -> Columns:
    """Return the columns of a header like en,de,de or source,ref1,ref2, and none of any other."""
    stems = [re.sub(r"[ _.-]?\d{1,2}$", "", cell.strip()).casefold() for cell in header]

    def places(language: str, roles: tuple[str, ...]) -> list[int]:
        return [
            place
            for place, stem in enumerate(stems)
            if stem in roles or any(same_language(language, code) for code in languages_in(stem))
        ]

    sources = places(reading.src, ("source", "src"))
    targets = places(reading.tgt, ("reference", "ref", "target", "tgt", "translation"))
    if len(sources) != 1 or len(targets) < 2 or len({stems[place] for place in targets}) > 1:
        return ()
    names = [header[place].strip().casefold() for place in sources + targets]
    return names if len(set(names)) == len(names) else [place + 1 for place in sources + targets]


def _of_columns(
    name: str, read: Callable[[Reading], Iterable[Entry]], reading: Reading, columns: Columns
) -> Corpus:
    readings = [reading._replace(columns=(columns[0], name)) for name in columns[1:]] or [reading]
    sides = ([entry for entry in read(one) if isinstance(entry, Pair)] for one in readings)
    rows = list(zip(*sides, strict=True))
    sources = [row[0].source.strip() for row in rows]
    return _of_lines(name, sources, ([pair.target for pair in row] for row in rows))


def _of_lines(name: str, sources: Sequence[str], references: Iterable[Iterable[str]]) -> Corpus:
    """A line's blank references go last, so that it counts if it has any."""
    lines = (sorted(map(str.strip, line), key=lambda text: not text) for line in references)
    targets, *others = [*map(list, zip(*lines, strict=True))] or [[]]
    return replace(Corpus.of(name, sources, targets), alternatives=tuple(others))
