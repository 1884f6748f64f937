"""Standard data sets, read from local copies by their own libraries."""

import os
import tarfile

import pytest
from sacrebleu.dataset import DATASETS, PlainTextDataset

from knnmt_exp.corpus.documents import read_documents
from knnmt_exp.corpus.splits import DataSettings, Domain
from knnmt_exp.errors import UserError

os.environ |= {"HF_DATASETS_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}

SOURCES = ["Good day.", "Thanks, Ann."]
REFERENCES = (["Guten Tag.", "Danke, Ann."], ["Grüß Gott.", "Hab Dank, Ann."])
ROWS = list(zip(SOURCES, *REFERENCES, strict=True))
NESTED = [{"id": n, "translation": {"de": de, "en": en}} for n, (en, de, _) in enumerate(ROWS)]


def read(named, split="test", **data):
    corpus = Domain.downstream(DataSettings(**{split: named}, **data), None)[split]
    return corpus.sources, corpus.references


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def write_parquet(path, records):
    import pyarrow.parquet

    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    return path


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("en\tde\tde", None),
        ("source\tref1\tref2", None),
        ("Our test set\nEnglish\tGerman 1\tGerman 2", None),
        ("en\tAnna\tBert", ["en", "Anna", "Bert"]),
    ],
)
def test_a_table_has_a_column_for_each_reference(tmp_path, header, columns):
    table = write(tmp_path / "two.tsv", [header, *map("\t".join, ROWS)])
    assert read(table, columns=columns) == (SOURCES, REFERENCES)


def test_machine_output_is_not_taken_for_a_second_reference(tmp_path):
    table = write(tmp_path / "two.tsv", ["en\tde (MT)\tde (edited)", *map("\t".join, ROWS)])
    with pytest.raises(UserError, match=r"data\.columns"):
        read(table)


def test_references_between_tabs_follow_their_lines_through_limits_and_cuts(tmp_path):
    write(tmp_path / "tab.en", SOURCES)
    write(tmp_path / "tab.de", map("\t".join, zip(*REFERENCES, strict=True)))
    assert read(tmp_path / "tab") == (SOURCES, REFERENCES)
    assert read(tmp_path / "tab", max_eval=1)[1] == (["Guten Tag."], ["Grüß Gott."])
    pieces = read_documents(Domain.downstream(DataSettings(test=tmp_path), None), "test", [1])
    assert pieces[1].references == (["Danke, Ann."], ["Hab Dank, Ann."])
    write(tmp_path / "tab.en", (f"{source}\tF1" for source in SOURCES))  # now tabs are text
    assert len(read(tmp_path / "tab")[1]) == 1


def test_parquet_is_read_nested_or_flat(tmp_path):
    write_parquet(tmp_path / "train.parquet", NESTED)
    assert read(tmp_path / "train", "train") == (SOURCES, REFERENCES[:1])
    flat = [{"source": en, "ref_1": one, "ref_2": two} for en, one, two in ROWS]
    assert read(write_parquet(tmp_path / "flat.parquet", flat)) == (SOURCES, REFERENCES)
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        read(write(tmp_path / "broken.parquet", ["en,de"]))


def test_a_hugging_face_data_set_is_read_as_the_hub_or_the_library_saves_it(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    write_parquet(tmp_path / "hub" / "de-en" / "validation-00000-of-00001.parquet", NESTED)
    card = ["---", "configs:", "- config_name: de-en", "  data_files:", "  - split: validation"]
    write(tmp_path / "hub" / "README.md", [*card, "    path: de-en/validation-*", "---"])
    assert read(f"hf:{tmp_path}/hub:de-en", "dev") == (SOURCES, REFERENCES[:1])
    assert read(f"hf:{tmp_path}/hub::validation[1:]")[0] == SOURCES[1:]
    with pytest.raises(UserError, match=r"(?s)split test .*validation.*NAME:CONFIG:SPLIT"):
        read(f"hf:{tmp_path}/hub")
    datasets.DatasetDict(test=datasets.Dataset.from_list(NESTED)).save_to_disk(tmp_path / "saved")
    assert read(f"hf:{tmp_path}/saved", src="de", tgt="en") == (REFERENCES[0], (SOURCES,))


def test_a_sacrebleu_set_is_fetched_and_unpacked_by_sacrebleu(tmp_path, monkeypatch):
    monkeypatch.setattr("sacrebleu.dataset.base.SACREBLEU_DIR", str(tmp_path / "home"))
    with tarfile.open(tmp_path / "set.tgz", "w:gz") as archive:
        for name, lines in (("set.en", SOURCES), ("set.de", REFERENCES[0])):
            archive.add(write(tmp_path / name, lines), name)
    for name, file in (("mini/dev", "set.tgz"), ("gone", "gone.tgz")):
        pairs = {"en-de": ["set.en", "set.de"]}
        copy = PlainTextDataset(name, [(tmp_path / file).as_uri()], langpairs=pairs)
        monkeypatch.setitem(DATASETS, name, copy)
    assert read("sacrebleu:mini/dev", tgt="deu_Latn") == (SOURCES, REFERENCES[:1])
    for name, message in (("gone", "could not fetch"), ("mini/dv", "Is it mini/dev")):
        with pytest.raises(UserError, match=message):
            read(f"sacrebleu:{name}")
    with pytest.raises(UserError, match=r"no en-fr.*one of en-de"):
        read("sacrebleu:mini/dev", tgt="fr")
