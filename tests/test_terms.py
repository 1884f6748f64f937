"""Glossaries in the engine: forbidden terms, names, case, and other scripts."""

import pytest

from tests.scripted import outcome


def problem_of(source, draft, terms, **options):
    return outcome(source, lambda _: draft, pairs=(), terms=terms, lacking="", **options).problem


def test_a_forbidden_term_is_avoided_or_else_flagged():
    terms = [("folder", "Mappe", True)]
    avoided = outcome(
        "Open a folder", lambda _: "Mappe auf", alone=lambda _: "Ordner auf", terms=terms
    )
    assert avoided == ("Ordner auf", "model", "")
    assert "forbidden term “Mappe”" in problem_of("Open a folder", "Dateimappen auf", terms)
    assert problem_of("Open a briefcase", "Mappe auf", terms) == ""
    assert "forbidden" in problem_of("Open a briefcase", "Mappe auf", [("", "Mappe", True)])
    stored = outcome("Open a folder", pairs=[("Open a folder", "Mappe auf")], terms=terms)
    assert stored.text == "Mappe auf" and "forbidden" in stored.problem


@pytest.mark.parametrize(
    ("preferred", "forbidden", "draft", "is_flagged"),
    [
        ("Nutzer", "Benutzer", "Neuer Benutzer", True),
        ("Nutzer", "Anwender", "Neuer Benutzer", True),
        ("Nutzer", "Benutzer", "Neuer Endnutzer", False),
        ("Benutzer", "Nutzer", "Neuer Benutzer", False),
        ("Endnutzer", "Nutzer", "Neuer Endnutzer", False),
        ("Benutzer", "Nutzer", "Benutzer und Nutzer", True),
    ],
)
def test_a_term_inside_another_does_not_count_as_it(preferred, forbidden, draft, is_flagged):
    terms = [("user", preferred), ("user", forbidden, True)]
    assert bool(problem_of("A new user", draft, terms)) == is_flagged


def test_a_name_is_kept_letter_for_letter():
    found = outcome("save Quick Note files", terms=[("Quick Note", "Quick Note")])
    assert found == ("sichere Quick Note Dateien", "model", "")
    assert problem_of("Buy Apple stock", "Kaufe apple", [("Apple", "Apple")])


@pytest.mark.parametrize(
    ("term", "source", "applies"),
    [
        ("Windows", "Close all windows", False),
        ("Windows", "Start Windows now", True),
        ("Apple", "Cut the apple", False),
        ("Apple", "Apples are ripe", False),
        ("window", "Windows are open", True),
    ],
)
def test_a_capitalised_term_matches_only_itself(term, source, applies):
    assert bool(problem_of(source, "Ganz andere Worte", [(term, term)])) == applies


@pytest.mark.parametrize(
    ("src", "tgt", "term", "source", "right", "wrong"),
    [
        ("en", "ru", ("folder", "папка"), "Open the folder", "Откройте папку", "Откройте каталог"),
        ("en", "hi", ("file", "फ़ाइल"), "Open the files", "फ़ाइलें खोलें", "संचिका खोलें"),
        ("en", "ar", ("folder", "مجلد"), "Open the folder", "افتح المجلد", "افتح الدليل"),
        (
            "en",
            "ja",
            ("folder", "フォルダー"),
            "Open the folder",
            "フォルダーを開く",
            "ディレクトリを開く",
        ),
        ("zh", "en", ("文件夹", "binder"), "打开文件夹", "Open the binder", "Open the folder"),
        ("ru", "en", ("каталог", "binder"), "Нет каталога", "No binder", "No folder"),
    ],
)
def test_terms_are_found_in_other_scripts(src, tgt, term, source, right, wrong):
    assert problem_of(source, right, [term], src=src, tgt=tgt) == ""
    assert "lacks the glossary's" in problem_of(source, wrong, [term], src=src, tgt=tgt)


def test_a_short_forbidden_word_is_not_found_in_a_longer_one():
    assert problem_of("Browse now", "Jetzt durchsuchen", [("", "du", True)]) == ""
    assert problem_of("You browse", "Suchst du", [("", "du", True)])


def test_a_name_of_several_words_stays_in_the_plural():
    result = outcome("save Smart Folders", terms=[("Smart Folder", "Smart Folder")])
    assert result == ("sichere Smart Folders", "model", "")


def test_a_term_is_found_however_its_accents_are_encoded():
    assert problem_of("Open the café", "Öffne es", [("cafe\u0301", "Kaffeehaus")])
