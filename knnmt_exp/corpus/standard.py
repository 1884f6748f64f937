"""Standard data, through its own libraries: Parquet, Hugging Face data sets, sacreBLEU's sets."""

import importlib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import Row, pairs_under_header
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import Reading, require_unpacked_size
from knnmt_exp.language.codes import same_language

HUB, SACREBLEU = "hf:", "sacrebleu:"
_HUB_SPLITS = {"dev": "validation", "general": "test"}
_CELL = 16  # bytes that even an empty cell takes once it is read


def _library(name: str, reader_of: object) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(f'{reader_of} needs {name}. Run `pip install ".[datasets]"`.') from None


def _rows(table: Any) -> list[Row]:
    """Return an Arrow table under its header. A `translation` column becomes one per language."""
    table = table.flatten()
    header = [name.removeprefix("translation.") for name in table.column_names]
    return [header, *map(list, zip(*map(_texts, table.columns), strict=True))]


def _texts(column: Any) -> list[str]:
    """Return a column's strings and truth values as text. Any other cell is empty."""
    kind = column.type.value_type if _is_dictionary(column) else column.type
    if "string" not in str(kind).partition("<")[0] and str(kind) != "bool":
        return [""] * len(column)
    return ["" if cell is None else str(cell) for cell in column.cast(kind).to_pylist()]


def _is_dictionary(column: Any) -> bool:
    return hasattr(column.type, "index_type")


def parquet_rows(path: Path) -> list[Row]:
    """Return a Parquet file's rows under its header, unless it unpacks to more than the limit."""
    arrow, parquet = _library("pyarrow", path), _library("pyarrow.parquet", path)
    try:
        _require_small_table(path, parquet)
        return _rows(parquet.ParquetFile(path).read())
    except (arrow.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}") from None


def _require_small_table(path: Path, parquet: Any) -> None:
    """Measure the table by its metadata, and then its strings, which many cells may share."""
    compute, metadata = _library("pyarrow.compute", path), parquet.read_metadata(path)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(n) for group in groups for n in range(metadata.num_columns)]
    packed = path.stat().st_size
    stated = sum(chunk.total_uncompressed_size + _CELL * chunk.num_values for chunk in chunks)
    require_unpacked_size(path, stated, packed)
    shared = {c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY"}
    file, unpacked = parquet.ParquetFile(path, read_dictionary=sorted(shared)), 0
    for number in range(len(groups)):
        arrays = [part for column in file.read_row_group(number).columns for part in column.chunks]
        while arrays:
            array = arrays.pop()
            if _is_dictionary(array):
                lengths = compute.binary_length(array.dictionary).take(array.indices)
                unpacked += compute.sum(lengths).as_py() or 0
            elif array.type.num_fields:  # a struct or a list
                arrays += [array.values] if hasattr(array, "values") else array.flatten()
        require_unpacked_size(path, unpacked, packed)


def parquet_entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield each row's pair, or the reason to leave it out."""
    return pairs_under_header(parquet_rows(path), path, reading)


def hub_rows(named: str, split: str) -> list[Row]:
    """Return the rows of `hf:NAME[:CONFIG[:SPLIT]]` under their header.

    NAME is a hub id, or a folder as the hub or the library saves it.
    """
    datasets = _library("datasets", named)
    name, config, part = [*named.removeprefix(HUB).split(":", 2), "", ""][:3]
    folder, part = Path(name).expanduser(), part or _HUB_SPLITS.get(split, split)
    try:
        if (folder / "dataset_dict.json").is_file():
            data = datasets.load_from_disk(str(folder))[part]
        elif (folder / "state.json").is_file():
            data = datasets.load_from_disk(str(folder))
        else:
            data = datasets.load_dataset(str(folder), config or None, split=part)
    except Exception as error:  # the library's errors have no common class
        raise UserError(
            f"The split {part} of {named} cannot be loaded: {error}\n"
            f"Write {HUB}NAME:CONFIG:SPLIT, as in {HUB}wmt/wmt14:de-en:test."
        ) from None
    return _rows(data.with_format("arrow")[:])


def sacrebleu_files(named: str, reading: Reading) -> list[Path]:
    """Return the source, then the references that the `sacrebleu -t` command would take."""
    from sacrebleu.dataset import DATASETS

    name = named.removeprefix(SACREBLEU)
    if name not in DATASETS:
        close = "".join(f" Is it {known}?" for known in get_close_matches(name, DATASETS, 1))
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
