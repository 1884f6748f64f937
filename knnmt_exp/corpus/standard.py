"""Standard data, through its own libraries: Parquet, Hugging Face data sets, sacreBLEU's sets."""

import importlib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import HEADER_WITHIN, Row, headed, pairs_in, unclear
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import same_language

HUB, SACREBLEU = "hf:", "sacrebleu:"
_HUB_SPLITS = {"dev": "validation", "general": "test"}


def _library(name: str, reader_of: object) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(f'{reader_of} needs {name}. Run `pip install ".[datasets]"`.') from None


def _rows(table: Any) -> list[Row]:
    """An Arrow table under its header. A `translation` column becomes one for each language."""
    table = table.flatten()
    columns = (
        [v if isinstance(v, str) else "" for v in each.to_pylist()] for each in table.columns
    )
    header = [name.removeprefix("translation.") for name in table.column_names]
    return [header, *map(list, zip(*columns, strict=True))]


def entries_in(rows: list[Row], name: object, reading: Reading) -> Iterator[Entry]:
    columns = headed(rows[:HEADER_WITHIN], reading, name)
    if not columns or columns.rows_before != 1:
        raise unclear(name, reading, dict(enumerate(rows[0][:HEADER_WITHIN])))
    return pairs_in(rows, columns, reading, name)


def parquet_rows(path: Path) -> list[Row]:
    arrow, parquet = _library("pyarrow", path), _library("pyarrow.parquet", path)
    try:
        return _rows(parquet.ParquetFile(path).read())
    except (arrow.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}") from None


def parquet_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    return entries_in(parquet_rows(path), path, reading)


def hub_rows(named: str, split: str) -> list[Row]:
    """`hf:NAME[:CONFIG[:SPLIT]]`. NAME is a hub id, or a folder as the hub or the library saves."""
    datasets = _library("datasets", named)
    name, config, part = [*named.removeprefix(HUB).split(":", 2), "", ""][:3]
    folder, part = Path(name).expanduser(), part or _HUB_SPLITS.get(split, split)
    try:
        if (folder / "dataset_dict.json").is_file():
            found = datasets.load_from_disk(str(folder))[part]
        elif (folder / "state.json").is_file():
            found = datasets.load_from_disk(str(folder))
        else:
            found = datasets.load_dataset(str(folder), config or None, split=part)
    except Exception as error:  # the library's errors have no common class
        raise UserError(
            f"The split {part} of {named} cannot be loaded: {error}\n"
            f"Write {HUB}NAME:CONFIG:SPLIT, as in {HUB}wmt/wmt14:de-en:test."
        ) from None
    return _rows(found.with_format("arrow")[:])


def sacrebleu_files(named: str, reading: Reading) -> list[Path]:
    """The source, then the references that the `sacrebleu -t` command would take."""
    from sacrebleu.dataset import DATASETS

    name = named.removeprefix(SACREBLEU)
    if name not in DATASETS:
        close = "".join(f" Is it {each}?" for each in get_close_matches(name, DATASETS, 1))
        raise UserError(f"sacreBLEU has no test set {name}.{close} `sacrebleu --list` names them.")
    test_set = DATASETS[name]
    for pair in test_set.langpairs:
        source, _, target = pair.partition("-")
        if same_language(reading.src, source) and same_language(reading.tgt, target):
            break
    else:
        raise UserError(
            f"{named} has no {reading.src}-{reading.tgt}. Set data.src and data.tgt to one of "
            f"{', '.join(test_set.langpairs)}."
        )
    try:
        return [*map(Path, (test_set.get_source_file(pair), *test_set.get_reference_files(pair)))]
    except (OSError, SystemExit) as error:  # it exits if a checksum is wrong
        raise UserError(
            f"sacreBLEU could not fetch {name} ({error}). Run `sacrebleu -t {name} -l {pair} "
            "--echo src` where there is a connection, and copy ~/.sacrebleu here."
        ) from None
