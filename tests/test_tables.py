import json
import logging

import pytest

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading
from tests.memories import saved, table, workbook

PAIRS = [("Lift the arm.", "Arm heben."), ("Wait here.", "Hier warten."), ("Go on!", "Weiter!")]


def read(path, content, columns=None):
    corpus = read_corpus("memory", saved(path, content), Reading("en", "de", columns=columns))
    return [pair[:2] for pair in corpus.pairs()]


def laid_out(header, row):
    return table(
        [row.format(en=en, de=de).split(";") for en, de in PAIRS], header=header.split(";")
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("source;target;source_text;target_text", "en;de;{en};{de}"),
        ("src_lang;tgt_lang;src;tgt", "de-DE;en-GB;{de};{en}"),
        ("Source;Original;Translation", "robot.pdf;{en};{de}"),
        ("German wording;English wording", "{de};{en}"),
        ("label_de;id;label_en", "{de};7;{en}"),
        ("Source DE;Target EN", "{de};{en}"),
        ("eng;de-AT;de-DE", "{en};anders;{de}"),
        ("English;German;German comment", "{en};{de};gut"),
        ("Source;Target;Reference", "{en};{de};main.c:4"),
        ("Ausgangstext;Übersetzung", "{en};{de}"),
        ("Links;Rechts", "{en};{de}"),
    ],
)
def test_the_columns_of_text_are_found(tmp_path, header, row):
    assert read(tmp_path / "a.csv", laid_out(header, row)) == PAIRS


@pytest.mark.parametrize("columns", [(1, 3), ("english", "German, checked")])
def test_where_two_columns_could_be_meant_the_user_chooses(tmp_path, columns):
    text = laid_out("English;German raw;German, checked", "{en};roh;{de}")
    with pytest.raises(UserError, match=r"2 \(German raw\), 3 \(German, checked\).*data\.columns"):
        read(tmp_path / "a.csv", text)
    assert read(tmp_path / "a.csv", text, columns) == PAIRS


@pytest.mark.parametrize("header", ["English text;Italian text", "Source;Target (fr)", "de;fr"])
def test_a_table_of_other_languages_is_refused(tmp_path, header):
    with pytest.raises(UserError, match="which columns"):
        read(tmp_path / "a.csv", laid_out(header, "{en};{de}"))


def test_one_column_of_sentences_is_not_split_at_a_comma(tmp_path):
    with pytest.raises(UserError, match="which columns"):
        read(tmp_path / "a.tsv", "Save it.\nIf it is open, close it.\nStop the pump.\n")


@pytest.mark.parametrize("first", [("old", "alt"), ("Do it", "Tu es"), ("the cat", "der Kater")])
def test_short_words_are_not_taken_for_language_codes(tmp_path, first):
    pairs = [first, ("Stop", "Halt")]
    assert read(tmp_path / "a.tsv", table(pairs, "\t", None)) == pairs


def test_each_run_says_which_columns_it_took_and_quotes_no_pair(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    read(tmp_path / "a.csv", laid_out("Deutsch;English", "{de};{en}"))
    assert "source is column 2 (English), and the target column 1 (Deutsch)" in caplog.text
    read(tmp_path / "a.csv", table(PAIRS, header=None))
    assert "read as a pair" in caplog.text and "Arm" not in caplog.text


def test_rows_typed_below_a_spreadsheet_s_keep_their_quotes(tmp_path):
    pairs = [('A "b" c', 'D "e"'), ("f\ng", "h\ni")]
    text = table(pairs, "\t") + '3" nail\t3"-Nagel\r\n"Hi"\t"Hallo"\r\n'
    assert read(tmp_path / "a.tsv", text) == [*pairs, ('3" nail', '3"-Nagel'), ('"Hi"', '"Hallo"')]


def test_a_spreadsheet_s_other_files_are_read(tmp_path):
    assert read(tmp_path / "a.txt", table(PAIRS, "\t").encode("utf-16")) == PAIRS
    rows = [["Robot manual"], [], ["No.", "German", "English"]]
    rows += [[n, de, en] for n, (en, de) in enumerate(PAIRS)]
    assert read(tmp_path / "a.xlsx", workbook(About=[["By", "us"]], Text=rows)) == PAIRS
    assert read(tmp_path / "a.xlsx", workbook(Text=PAIRS)) == PAIRS
    lines = (json.dumps({"id": 1, "de": de, "en": en}) for en, de in PAIRS)
    assert read(tmp_path / "a.jsonl", "\n".join(lines)) == PAIRS
    with pytest.raises(UserError, match="not an Excel workbook"):
        read(tmp_path / "a.xlsx", "en,de")


@pytest.mark.parametrize("header", ["de;de", "de-DE;de-AT", "en;en-GB", "German;Swiss German"])
def test_a_header_that_names_one_language_twice_is_no_pair(tmp_path, header):
    with pytest.raises(UserError, match="which columns"):
        read(tmp_path / "a.csv", laid_out(header, "{de};{de}"))
