"""Reading glossaries, with the status of each term."""

import json

import pytest

from knnmt_exp.corpus.glossary import read_glossary
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading
from tests.memories import po, saved, tmx, workbook

EXPECTED = [
    ("folder", "Ordner", False),
    ("folder", "Mappe", True),
    ("Quick Note", "Quick Note", False),
]


def read(path, content, tgt="de"):
    return read_glossary(saved(path, content), Reading("en", tgt))


@pytest.mark.parametrize(
    "text",
    [
        "en,de,status\nfolder,Mappe,forbidden\nfolder,Ordner,\nQuick Note,,do not translate",
        "en;de;Term Status\nfolder;Mappe;Not Recommended\nfolder;Ordner;OK\nQuick Note;;",
        "Status,en,de\nDO_NOT_USE,folder,Mappe\nApproved,folder,Ordner\nDNT,Quick Note,Notiz",
        "en,de,State\nfolder,Mappe,deprecatedTerm-admn-sts\nfolder,Ordner\nQuick Note,DNT",
        "source,target,forbidden\nfolder,Mappe,True\nfolder,Ordner,False\nQuick Note,,False",
        "en,de,Is forbidden?,DNT\nfolder,Mappe,x,\nfolder,Ordner,,\nQuick Note,Notiz,,yes",
        "en,de,allowed,translatable\nfolder,Mappe,0,1\nfolder,Ordner,1,1\nQuick Note,Notiz,1,0",
        "en,de,flags\nfolder,Mappe,forbidden\nfolder,Ordner,max-length:9\nQuick Note,a,read-only",
        'en,de,note\nfolder,Mappe,Do not use.\nfolder,Ordner,"deprecated, at first"\nQuick Note',
        "en,Status,de,Status\nfolder,OK,Mappe,Verboten\nfolder,rejected,Ordner,OK\nQuick Note",
        "en,de,Status (de),fr status\nfolder,Mappe,banned,\nfolder,Ordner,,banned\nQuick Note",
    ],
)
def test_a_table_gives_forbidden_terms_and_names(tmp_path, text):
    assert read(tmp_path / "terms.csv", text) == EXPECTED


def test_workbooks_and_json_lines_have_truth_values(tmp_path):
    header = ["en", "de", "forbidden"]
    rows = [["folder", "Mappe", True], ["folder", "Ordner", False], ["Quick Note", None, False]]
    assert read(tmp_path / "a.xlsx", workbook(Terms=[header, *rows])) == EXPECTED
    lines = (json.dumps(dict(zip(header, row, strict=True))) for row in rows)
    assert read(tmp_path / "a.jsonl", "\n".join(lines)) == EXPECTED


def test_the_preferred_term_comes_first_and_a_word_may_be_forbidden_everywhere(tmp_path):
    text = "en,de,status\nuser,Anwender,admitted\n,User,forbidden\nuser,Nutzer,Preferred\n"
    assert read(tmp_path / "a.csv", text) == [
        ("user", "Nutzer", False),
        ("user", "Anwender", False),
        ("", "User", True),
    ]


def test_a_term_that_only_awaits_its_translation_is_no_name(tmp_path):
    text = "en,de,fr,status\nfolder,,dossier,\nfile,,,proposed\nold,,,deprecated\n---\nAcme,,Acme"
    assert read(tmp_path / "a.csv", text) == [("Acme", "Acme", False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("en,de,status\n\nfile,Datei,\nuser,Nutzer,iffy\n", r"Row 4 of .*“user”.*“iffy”"),
        ("en,de,forbidden\nuser,Nutzer,User\n", r"Row 2 of .*“User” under forbidden"),
        ("en,de\n", "holds no term"),
    ],
)
def test_what_cannot_be_understood_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv", text)


TBX = {
    2: (
        "<martif>{}</martif>",
        "<termEntry>{}</termEntry>",
        '<langSet xml:lang="{}">{}</langSet>',
        '<tig><term>{}</term><termNote type="administrativeStatus">{}</termNote></tig>',
    ),
    3: (
        '<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="urn:min">{}</tbx>',
        "<conceptEntry>{}</conceptEntry>",
        '<langSec xml:lang="{}">{}</langSec>',
        "<termSec><term>{}</term><min:administrativeStatus>{}</min:administrativeStatus>"
        '<termNote type="usageNote">Preferred to the deprecated one</termNote></termSec>',
    ),
}


def termbase(version, *concepts):
    whole, concept, section, term = (part.format for part in TBX[version])

    def sections(languages):
        for code, terms in languages.items():
            yield section(code, "".join(term(*item) for item in terms.items()))

    return whole("".join(concept("".join(sections(languages))) for languages in concepts))


@pytest.mark.parametrize("version", TBX)
def test_a_termbase_gives_its_deprecated_terms_as_forbidden(tmp_path, version):
    old, best = "deprecatedTerm-admn-sts", "preferredTerm-admn-sts"
    text = termbase(
        version,
        {"en": {"user": ""}, "de": {"Benutzer": old, "Anwender": "", "Nutzer": best}},
        {"en": {"password": ""}, "de": {"Passwort": "supersededTerm-admn-sts"}},
        {"en": {"bike": ""}, "de-CH": {"Velo": best}},
        {"en": {"not yet translated": ""}},
        {"de": {"Handy": old}},
    )
    assert read(tmp_path / "a.tbx", text) == [
        ("user", "Nutzer", False),
        ("user", "Anwender", False),
        ("user", "Benutzer", True),
        ("password", "Passwort", True),
        ("", "Handy", True),
    ]
    with pytest.raises(UserError, match=r"“Nutzer” in line 1 .*“iffy”"):
        read(tmp_path / "a.tbx", text.replace(best, "iffy"))


@pytest.mark.parametrize(("name", "write"), [("a.tmx", tmx), ("a.po", po)])
def test_any_other_corpus_is_a_glossary_of_allowed_terms(tmp_path, name, write):
    assert read(tmp_path / name, write([("folder", "Ordner"), ("file", "")])) == EXPECTED[:1]
