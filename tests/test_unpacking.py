"""A small compressed file cannot take much memory, and honest text of any size opens."""

import gzip
import io
import struct
import tracemalloc
import zipfile

import pytest

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading, text
from tests.memories import saved, tmx, workbook

MEGABYTE = b"a" * 1_000_000
LIMIT = "unpacks to more than the limit"


def read(path, content):
    return read_corpus("memory", saved(path, content), Reading("en", "de"))


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(text, "UNPACKED_ALLOWANCE", 100_000)


def repacked(content, part, change):
    """Return the workbook with one of its parts changed."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in sorted(old.namelist(), key=lambda name: part in name):  # that part goes last
            new.writestr(name, change(old.read(name)) if part in name else old.read(name))
    return packed.getvalue()


def test_a_gigabyte_in_one_gzipped_cell_is_refused_with_little_memory(tmp_path):
    content = gzip.compress(b"en\tde\na\t") + gzip.compress(MEGABYTE) * 1_000
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=f"{LIMIT}, which is 32 MB plus 200 times"):
            read(tmp_path / "a.tsv.gz", content)
        assert tracemalloc.get_traced_memory()[1] < 80_000_000
    finally:
        tracemalloc.stop()


def test_repetitive_but_honest_text_is_not_limited_by_the_allowance(tmp_path, small_allowance):
    pairs = [(f"This is sentence {n}.", f"Das ist Satz {n}.") for n in range(3_000)]
    assert len(read(tmp_path / "a.tmx.gz", gzip.compress(tmx(pairs).encode()))) == len(pairs)
    assert len(read(tmp_path / "a.xlsx", workbook(Text=pairs))) == len(pairs)


@pytest.mark.parametrize("megabytes", [2, 5])
@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
def test_a_huge_cell_is_refused_with_the_limit(tmp_path, name, megabytes):
    content = b"en\tde\na\t" + MEGABYTE * megabytes + b"\n"
    with pytest.raises(UserError, match="limit is 1,000,000"):
        read(tmp_path / name, content.replace(b"\t", b",") if "csv" in name else content)


@pytest.mark.parametrize("stated_size", [None, 100])
def test_a_workbook_is_measured_whatever_size_it_states(tmp_path, small_allowance, stated_size):
    content = workbook(Text=[["en", "de"], ["a", "HUGE"]])
    content = repacked(content, "sheet2.xml", lambda xml: xml + b" " * 5_000_000)
    if stated_size:
        field = content.rindex(b"PK\x01\x02") + 24  # of the last entry in the directory
        content = content[:field] + struct.pack("<I", stated_size) + content[field + 4 :]
    with pytest.raises(UserError, match=LIMIT):
        read(tmp_path / "a.xlsx", content)


def test_cells_that_share_one_long_string_are_measured_too(tmp_path, small_allowance):
    import pyarrow.parquet

    pairs = {"translation": [{"en": "a" * 30_000, "de": "b"}] * 200}
    pyarrow.parquet.write_table(pyarrow.table(pairs), packed := io.BytesIO())
    with pytest.raises(UserError, match=LIMIT):
        read(tmp_path / "a.parquet", packed.getvalue())
    with pytest.raises(UserError, match=LIMIT):
        read(tmp_path / "a.xlsx", workbook(Text=[["a" * 30_000, "b"]] * 200))
