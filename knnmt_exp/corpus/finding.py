"""Finding the corpora that a file, a stem, a folder, a glob or a list names."""

import glob
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from knnmt_exp.corpus.locales import PairFinder, is_resource
from knnmt_exp.corpus.standard import parquet_entries
from knnmt_exp.formats import READERS as MEMORY_READERS
from knnmt_exp.formats import Reading, files_of, kind_of
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.resources.memory import ResourcePair

READERS = MEMORY_READERS | {"parquet": parquet_entries}
TABLES = ("txt", "tab")  # as spreadsheets name tab-separated text

Named = Path | tuple[Path, ...]
Files = Sequence[Path]  # of one corpus: a bilingual file, two aligned texts, or a ResourcePair


def reader_of(file: Path) -> Callable[[Path, Reading], Iterable[Entry]] | None:
    """Return what reads this file as a corpus by itself, if anything does."""
    return READERS.get("tsv" if kind_of(file) in TABLES else kind_of(file))


def corpora_in(named: Named, reading: Reading) -> list[Files]:
    """Return the one or two files of each corpus. What names none gives the files that it lacks."""
    finder = PairFinder(reading)
    if isinstance(named, Path):
        return _corpora_at(named, reading, finder) or [_expected(named, reading)]
    resources = [path for path in named if is_resource(path) and path.is_file()]
    listed = finder.named_pair(*resources) if len(resources) == 2 else None
    by_path = {
        path: [listed] if listed and path == listed.target else _corpora_at(path, reading, finder)
        for path in named
        if not (listed and path == listed.source)
    }
    # The source's file or folder may be listed beside its translation.
    pairs = (files for corpora in by_path.values() for files in corpora)
    sources = {pair.source.resolve() for pair in pairs if isinstance(pair, ResourcePair)}
    sources |= {folder for source in sources for folder in source.parents}
    return [
        files
        for path, corpora in by_path.items()
        if corpora or path.resolve() not in sources
        for files in corpora or [_expected(path, reading)]
    ]


def _expected(named: Path, reading: Reading) -> Files:
    """Return the files to name in the message about a path that holds no corpus."""
    return [named] if named.exists() or is_resource(named) else files_of(named, reading)


def _corpora_at(named: Path, reading: Reading, finder: PairFinder) -> list[Files]:
    if is_resource(named) and named.is_file():
        pair = finder.pair_of(named)
        return [pair] if pair else []
    files = files_of(named, reading)
    if any(map(Path.is_file, files)):
        return [files]
    if file := next(filter(Path.is_file, (named, Path(f"{named}.parquet"))), None):
        return [[file]]
    pattern = f"{glob.escape(str(named))}/**" if named.is_dir() else str(named.expanduser())
    endings = (*READERS, reading.src.lower(), reading.tgt.lower())

    def may_hold_pairs(file: Path) -> bool:
        kind = kind_of(file)
        return (
            file.is_file()
            and (kind in endings or is_resource(file) or (kind in TABLES and not named.is_dir()))
            and not file.name.startswith("~$")  # Excel's lock
            and not (kind == "mo" and file.with_suffix(".po").is_file() and named.is_dir())
        )

    paths = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    corpora = {
        tuple(map(Path.absolute, files)): files
        for file in filter(may_hold_pairs, paths)
        for files in _corpora_at(file, reading, finder)
    }
    return [corpora[paths] for paths in sorted(corpora)]
