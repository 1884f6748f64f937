"""A resource file and its translation as the memory."""

import json

import pytest

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.corpus.splits import DataSettings, Domain
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading
from tests.memories import saved_tree, tmx

WRITERS = {
    "json": json.dumps,
    "arb": json.dumps,
    "properties": lambda values: "".join(f"{key}={text}\n" for key, text in values.items()),
    "strings": lambda values: "".join(f'"{key}" = "{text}";\n' for key, text in values.items()),
    "xml": lambda values: "<resources>{}</resources>".format(
        "".join(f'<string name="{key}">{text}</string>' for key, text in values.items())
    ),
}
ENGLISH = {"open": "Open it", "shut": "Shut it", "wait": "Wait for it", "run": "Run it"}
GERMAN = {"shut": "Schließen", "gone": "Weg damit", "open": "Öffnen", "wait": "Wait for it"}
PAIRS = [("Shut it", "Schließen", "shut"), ("Open it", "Öffnen", "open")]


def project(folder, files):
    written = {name: WRITERS[name.rpartition(".")[2]](values) for name, values in files.items()}
    return saved_tree(folder, written)


def pairs(named, src="en", tgt="de"):
    return [pair[:3] for pair in read_corpus("memory", named, Reading(src, tgt)).pairs()]


@pytest.mark.parametrize(
    ("source", "target", "french"),
    [
        ("en.json", "de.json", "fr.json"),
        ("app.en-US.json", "app.de-DE.json", "app.fr.json"),
        ("locales/en/ui/menu.json", "locales/de/ui/menu.json", "locales/fr/ui/menu.json"),
        ("res/values/strings.xml", "res/values-de/strings.xml", "res/values-fr/strings.xml"),
        ("values-land/a.xml", "values-de-rDE-land/a.xml", "values-fr-land/a.xml"),
        ("en.lproj/App.strings", "de.lproj/App.strings", "fr.lproj/App.strings"),
        ("Base.lproj/App.strings", "de.lproj/App.strings", "fr.lproj/App.strings"),
        ("messages.properties", "messages_de.properties", "messages_fr.properties"),
        ("my_app_en.arb", "my_app_de.arb", "my_app_fr.arb"),
    ],
)
def test_the_file_its_folders_or_both_files_name_the_memory(tmp_path, source, target, french):
    project(tmp_path, {source: ENGLISH, target: GERMAN, french: {"open": "Ouvrir"}})
    source, target = tmp_path / source, tmp_path / target
    for named in (target, target.parent, tmp_path, (source, target), (target, source)):
        assert pairs(named) == PAIRS
    domain = Domain.downstream(DataSettings(train=tmp_path, test=target), None)
    assert domain["train"].dropped == {"obsolete": 1, "untranslated": 2}
    assert domain["test"] == domain["train"]
    assert set(domain.files()) == {source, target}


def test_listed_files_may_have_any_names_and_listed_folders_are_read_once(tmp_path):
    files = {"old/texts.json": ENGLISH, "back.json": GERMAN, "en/a.json": ENGLISH}
    project(tmp_path, files | {"de/a.json": GERMAN})
    assert pairs((tmp_path / "old/texts.json", tmp_path / "back.json")) == PAIRS
    assert pairs((tmp_path / "en", tmp_path / "de")) == PAIRS


def test_the_default_locale_is_the_source_unless_english_is_the_target(tmp_path):
    files = {"m.properties": ENGLISH, "m_de.properties": GERMAN, "m_en.properties": {}}
    project(tmp_path, files | {"m_en_GB.properties": {"open": "Do open it"}})
    assert pairs(tmp_path) == PAIRS
    assert pairs(tmp_path, tgt="en-GB") == [("Open it", "Do open it", "open")]
    project(tmp_path / "res", {"values/a.xml": ENGLISH, "values-de/a.xml": GERMAN})
    assert set(pairs(tmp_path / "res", "de", "en")) == {(de, en, key) for en, de, key in PAIRS}
    with pytest.raises(UserError, match="holds no corpus from de to fr"):
        pairs(tmp_path / "res", "de", "fr")


def test_tags_keep_their_identity_where_the_translation_reorders_them(tmp_path):
    who, what = '<xliff:g id="who">%1$s</xliff:g>', '<xliff:g id="what">%2$s</xliff:g>'
    files = {
        "values/a.xml": {"sent": f"{who} sent <b>{what}</b>"},
        "values-de/a.xml": {"sent": f"<b>{what}</b> kam von {who}"},
    }
    for name, values in files.items():
        text = WRITERS["xml"](values).replace("<resources", '<resources xmlns:xliff="x"')
        saved_tree(tmp_path, {name: text})
    (pair,) = read_corpus("memory", tmp_path, Reading("en", "de")).pairs()
    assert (pair.source, pair.target) == ("sent", "kam von")
    assert pair.tagged_source == "⟦1⟧ sent ⟦2⟧⟦3⟧⟦4⟧"
    assert pair.tagged_target == "⟦2⟧⟦3⟧⟦4⟧ kam von ⟦1⟧"


def test_arrays_of_different_lengths_are_not_paired_by_position(tmp_path):
    english = {"days": ["On Monday", "On Friday"], "sizes": ["Very small", "Large one"]}
    german = {"days": ["Am Freitag"], "sizes": ["Winzig", "Groß"]}
    project(tmp_path, {"en.json": english, "de.json": german})
    assert [pair[:2] for pair in pairs(tmp_path)] == [
        ("Very small", "Winzig"),
        ("Large one", "Groß"),
    ]


def test_unrelated_files_beside_a_memory_are_passed_over(tmp_path, caplog):
    files = {
        "tm.tmx": tmx([("Door", "Tür")]),
        "package.json": '{"name": "ours"}',
        "de.json": '{"a": "with no source"}',
        "broken.json": "{",
        "pom.xml": "<project/>",
        "manual_en.xml": "<book/>",
        "manual_de.xml": "<book/>",
    }
    assert pairs(saved_tree(tmp_path, files)) == [("Door", "Tür", "")]
    assert "manual_de.xml is left out" in caplog.text
    with pytest.raises(UserError, match="not an Android"):
        pairs((tmp_path / "tm.tmx", tmp_path / "manual_de.xml"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["en.json"], "Name the translated file"),
        (["fr.json"], "Name the translated file"),
        (["en.json", "fr.json"], "named for fr"),
        (["de.json"], r"de\.json is missing"),
    ],
)
def test_what_is_no_pair_of_these_languages_is_refused(tmp_path, names, message):
    project(tmp_path, {"en.json": ENGLISH, "fr.json": {"open": "Ouvrir"}})
    with pytest.raises(UserError, match=message):
        pairs(tuple(tmp_path / name for name in names))
