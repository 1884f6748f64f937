"""Exact matches, layout and checks, with a rule in the model's place."""

import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.issues import Severity
from knnmt_exp.formats import Reading, read_document
from knnmt_exp.formats.pair import Pair, Segment
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.nmt.tokenizer import UNKNOWN
from tests.memories import saved
from tests.scripted import german, outcome, translator

KEPT = [
    *("%s", "%(name)s", "%1$d", "%.2f%%", "%1", "%n", "%<PRIu64>", "{0}", "{name:>3}", "{{x}}"),
    *(
        "${HOME}",
        "$t(file)",
        "&nbsp;",
        "[X12X]",
        "⟦1⟧",
        "<br/>",
        "<code>open file</code>",
        "§",
        "&&",
    ),
    *("https://example.org/open-file?lang=en", "file@example.org", "--open-file=all", "-xvf"),
    *("/etc/file/open", r"C:\open\file", "open.file.txt", "`open file`", "open_file()", "openFile"),
]


@given(
    st.lists(st.sampled_from(KEPT), min_size=1, max_size=5), st.sampled_from(["", ".", ":", "?"])
)
def test_protected_text_survives_a_model_that_translates_every_word(parts, ending):
    frame = "".join(f"{{}} {part.replace('{', '{{').replace('}', '}}')} " for part in parts) + "{}"
    source, expected = (frame.format(*[word] * 6) + ending for word in ("file", "Datei"))
    assert outcome(source) == (expected, "model", "")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            'a <a title="Do. Go"\n href = "x">file</a> IPv4%s',
            'a <a title="Do. Go"\n href = "x">Datei</a> IPv4%s',
        ),
        ("  file § 5\n\nfile\t", "  Datei § 5\n\nDatei\t"),
        (
            "  -f, --file=FILE    save file\n  open  file",
            "  -f, --file=FILE    sichere Datei\n  open  Datei",
        ),
        ("* file\n* files", "* Datei\n* Dateien"),
        ("<b>Save</b> 🎉 Save file", "<b>Sichere</b> 🎉 Sichere Datei"),
        ("<file>", "<Datei>"),
        ("Sa&ve file…", "&Sichere Datei…"),
        ("Save _File", "_Sichere Datei"),
        ("Save fi_les", "_Sichere Dateien"),
        ("&Save R&D file_name", "&Sichere R&D file_name"),
        ("SAVE %s FILE!", "SICHERE %s DATEI!"),
        ("Open file", "Öffne Datei"),  # the memory spells what the model cannot
        ("p.m.", "p.m."),
    ],
)
def test_layout_accelerators_and_capitals_come_through(source, expected):
    assert outcome(source).text == expected


@pytest.mark.parametrize(
    ("source", "sentences"),
    [
        (
            "We saved the file, but the\n  disk is full.",
            ["We saved the file, but the disk is full."],
        ),
        ("First row\nSecond row", ["First row", "Second row"]),
        ("name of the new file: %s\nsize: %d", ["name of the new file: %s", "size: %d"]),
        ("Ask Dr. Li, e.g. by mail. %s is gone.", ["Ask Dr. Li, e.g. by mail.", "%s is gone."]),
        (
            "  -a   list all the files that\n       are hidden\n  -b   do less",
            ["list all the files that are hidden", "do less"],
        ),
    ],
)
def test_the_model_sees_whole_sentences_and_the_lines_stay(source, sentences):
    seen = []
    text = outcome(source, lambda line: seen.append(line) or german(line)).text
    assert list(dict.fromkeys(seen)) == sentences
    assert re.findall(r"\s{2,}|\n", text) == re.findall(r"\s{2,}|\n", source)


@pytest.mark.parametrize(
    ("source", "draft", "severity", "reason"),
    [
        ("Add 2.5 mg of 1,200", "Gib 2,5 mg von 1.200 zu", Severity.NONE, ""),
        ("Free 5 MB, 30% of it", "Libérer 5 Mo, soit 30 %", Severity.NONE, ""),
        ("{a} has %s {b}", "{b} %s hat {a}", Severity.NONE, ""),
        ("Add 2.5 mg", "Gib 25 mg zu", Severity.FAULT, "number"),
        ("Cool to -5", "Auf 5 kühlen", Severity.FAULT, "number"),
        ("Add 2 mg", "Gib 2 g zu", Severity.FAULT, "unit"),
        ("%s has %d", "%d hat %s", Severity.FAULT, "placeholder"),
        ("ten percent of %s", "zehn % von %s", Severity.FAULT, "placeholder"),
        ("Use --fast", "Nimm --schnell", Severity.FAULT, "option --fast"),
        ("Read the help", "Lies www.example.org", Severity.FAULT, "lacks www"),
        ("Buy Foo™", "Kaufe FooTM", Severity.FAULT, "sign ™"),
        ("ok", "- (EN) Herr Präsident!", Severity.FAULT, "invented"),
        ("Stop it. Then wait for all of us.", "Halte es an und warte.", Severity.DOUBT, "missing"),
        (
            "Stop the pump now.",
            "Stoppe die Pumpe. Vielen Dank für Ihre Geduld.",
            Severity.DOUBT,
            "invented",
        ),
        (
            "Stop when the tank is full",
            "Stoppe when the tank voll ist",
            Severity.DOUBT,
            "source language",
        ),
        ("Press <b>Go</b> now", "Jetzt Los <b></b> drücken", Severity.DOUBT, "tags"),
        (
            "Read the <b>user guide first</b>",
            "Lies das Handbuch <b>und</b>",
            Severity.DOUBT,
            "tags",
        ),
        ("[X0X] has [X7X]", "[X7X] hat [X0X]", Severity.FAULT, "placeholder"),
        ("%d files", "%d-Dateien", Severity.DOUBT, "compound"),
        ("Size (bytes)", "Größe (Bytes", Severity.DOUBT, "brackets"),
    ],
)
def test_a_draft_is_checked_against_its_source(source, draft, severity, reason):
    issue = Checker(LanguagePair.of("en", "de")).worst_issue(source, draft)
    assert issue.severity == severity and reason in issue.message


@pytest.mark.parametrize("source", ["Turn 3 left", "Turn 2 right"])
def test_a_memory_that_overrules_the_source_is_set_aside(source):
    pairs = [("Turn 2 left", "Drehe 2 links")]
    assert (
        outcome(source, lambda _: "Drehe 2 links", pairs, alone=german).text
        == german(source).capitalize()
    )


def test_what_no_attempt_keeps_in_place_is_drafted_in_pieces_and_flagged():
    found = outcome("file %s files %d", lambda text: " ".join(german(text).split()[:1]))
    assert found == ("Datei %s Dateien %d", "model", "it was translated in pieces")


@pytest.mark.parametrize(
    ("source", "rule", "problem"),
    [
        ("2 files", lambda _: "3 Dateien", "number"),
        ("file", lambda _: f"{UNKNOWN}bersicht", f"“{UNKNOWN}bersicht”"),
        ("file", lambda _: "", "finish"),
        ("We keep all the files.", str, "source language"),
        pytest.param("a file " * 50, lambda _: "Datei", "missing", id="abridged"),
        ("{n, plural, one {# file}", german, "ICU"),
    ],
)
def test_what_cannot_be_kept_is_left_untranslated(source, rule, problem):
    text, origin, found = outcome(source, rule)
    assert (text, origin) == (source, "untranslated") and problem in found


def test_a_capital_that_the_tokenizer_lacks_is_told_from_its_vocabulary():
    assert outcome("gap", lambda _: f"{UNKNOWN}ffnung", pairs=()).text == "Öffnung"


def test_a_word_on_which_the_model_loops_is_shown_as_a_sentence():
    assert outcome("file", lambda text: "Datei." if text == "File." else "").text == "Datei"


def test_the_names_of_arguments_are_translated_as_the_memory_has_them():
    pairs = [(f"-{key} FILE", f"-{key} DATEI") for key in "abc"]
    found = outcome("  --to=FILE  save FILE_NAME", pairs=pairs)
    assert found.text == "  --to=DATEI  sichere FILE_NAME"
    assert outcome("-t FILE     save", pairs=pairs).text == "-t DATEI    sichere"


def test_a_description_is_drafted_behind_its_option_if_the_memory_has_such_rows():
    pairs = [(f"-{key}  file", f"-{key}  Datei") for key in "abc"]
    rows = {"-x save file": "-x Datei sichern", "-y save file": "Datei -y sichern"}
    found = outcome(
        "-x  save file\n-y  save file", lambda text: rows.get(text, german(text)), pairs
    )
    assert found.text == "-x  Datei sichern\n-y  sichere Datei"


def test_a_translation_that_was_cut_short_is_not_used():
    assert outcome("file", cut_short=True).origin == "untranslated"


def test_a_translation_over_its_limit_is_flagged():
    assert "limit is 4" in outcome(Segment("file", max_length=4)).problem


def test_an_icu_message_keeps_its_structure():
    message = (
        "save {n, plural, offset:1 =0 {file} other {# {g, select, x {file} other {'{' file}}}} "
        "file {d, date, short}"
    )
    assert outcome(message).text == message.replace("save", "sichere").replace("file", "Datei")
    assert outcome("of {n, number}", lambda _: "d'X1").text == "d''{n, number}"


TAGGED = Pair("Put  in .", "In  kommt .", "", None, "", "Put ⟦1⟧ in ⟦2⟧.", "In ⟦2⟧ kommt ⟦1⟧.")


@pytest.mark.parametrize(
    ("pair", "source", "expected"),
    [
        (TAGGED, "Put {a} in [X9X].", "In [X9X] kommt {a}."),
        (TAGGED, "Put %s in %s.", None),  # these cannot change places
        (("Put %s in %s.", "In %2$s kommt %1$s."), "Put %s in %s.", "In %2$s kommt %1$s."),
        (("Put %s in %s.", "In %2$s kommt %1$s."), "Put ⟦1⟧ in ⟦2⟧.", None),  # each may hide a %s
        (("Put %1 in %2.", "In %2 kommt %1."), "Put ⟦1⟧ in ⟦2⟧.", "In ⟦2⟧ kommt ⟦1⟧."),
        (("Hit <b>Go</b> now", "Jetzt <b>Los</b>"), "Hit ⟦1⟧Go⟦2⟧ now", "Jetzt ⟦1⟧Los⟦2⟧"),
        (("Go", "Los"), " <i>Go</i>\n", " <i>Los</i>\n"),
        (("_Find...", "S_uchen …"), "Find:", "Suchen:"),
        (("Find", "Suchen"), "Fi&nd…", "Suche&n…"),
        (("Up\nDown", "Auf\nAb"), "Up Down", "Auf Ab"),
        (
            ("Hit <Tab> &amp; pay $2", "Mit <Tabulator> 2 Dollar"),
            "Hit <Tab> &amp; pay $2",
            "Mit <Tabulator> 2 Dollar",
        ),
        (("%d in %s", "In %s"), "%d in %s", None),
        (("Find", "Suchen"), "find", None),
        (("Find?", "Suchen?"), "Find", None),
    ],
)
def test_an_exact_match_takes_on_the_source_s_tags_accelerator_and_ending(pair, source, expected):
    text, origin, _ = outcome(source, pairs=[pair])
    assert (text if origin == "memory" else None) == expected


def test_of_several_matches_the_context_the_slot_and_then_the_order_decide():
    pairs = [
        ("Fish", "Angeln", "verb"),
        ("Fish", "Fisch", "", 0),
        ("Fish", "Fische", "", 1),
        ("Fish", "alt"),
        ("Fish", "neu"),
    ]
    asked = [
        Segment("Fish", "verb"),
        Segment("Fish", "", 0),
        Segment("Fish", "", 1),
        Segment("Fish"),
    ]
    found = translator(pairs=pairs).translate(asked)
    assert [each.text for each in found] == ["Angeln", "Fisch", "Fische", "neu"]
    assert outcome("Fish", pairs=[*pairs, ("Fish", "zuletzt")]).text == "zuletzt"
    assert "contexts" in outcome("Fish", pairs=[pairs[0], ("Fish", "Fisch", "noun")]).problem


def test_drafts_follow_the_memory_s_typography():
    pairs = [(f"see '{n}': it", f"l’eau «\u00a0{n}\u00a0»\u00a0: ça") for n in range(3)]
    found = outcome("to '%s': go", lambda _: "à l'eau '%s': va", pairs, tgt="fr")
    assert found.text == "à l’eau «\u00a0%s\u00a0»\u00a0: va"


def test_a_term_reaches_the_draft_and_a_miss_is_flagged():
    terms = [("file", "Akte"), ("file box", "Kartei"), ("IT", "EDV")]

    def copying(text):
        return " ".join(w if w[0] in "AKX" else german(w) for w in text.split())

    sources = ["save file", "save files", "save file boxes", "save it file.txt"]
    found = translator(copying, terms=terms).translate(list(map(Segment, sources)))
    assert [each.text for each in found] == [
        "sichere Akte",
        "sichere Akten",
        "sichere Kartei",
        "sichere ti file.txt",
    ]
    assert [each.problem for each in found] == ["", "", "“Kartei” may need its plural", ""]
    assert outcome("save file", terms=terms).text == "sichere Akte"  # from behind a mark
    for missed in (
        outcome("file", lambda _: "Datei", terms=terms),
        outcome("file", pairs=[("file", "Datei")], terms=terms),
    ):
        assert missed.text == "Datei" and "lacks the glossary's “Akte”" in missed.problem


def test_text_with_no_words_is_copied_as_it_is():
    assert outcome("in_a b_c  d_e") == ("in_a b_c  d_e", "copied", "")


@given(st.lists(st.text("ab .A%s{}<>§\t\f\u2028\r-"), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_there_is_one_output_line_for_each_input_line(tmp_path_factory, lines, end):
    path = saved(
        tmp_path_factory.getbasetemp() / "lines.txt", "".join(line + end for line in lines)
    )
    document = read_document(path, Reading("en", "de"))
    content, _ = document.filled(translator(str).translate(document.segments))
    assert [line.split() for line in content.decode().splitlines()] == [
        line.split() for line in lines
    ]


@pytest.mark.parametrize(
    "piece", ["file {a} <b>", "<b>file", "%0", "<a b ", "a.", "a_", " ", "'a "]
)
def test_time_is_linear_in_a_segment_s_length(piece):
    def seconds(length):
        started = time.process_time()
        outcome(f"file {piece * (length // len(piece))} file", terms=[("file", "Datei")])
        return time.process_time() - started

    assert seconds(20_000) < 30 * seconds(2_000) + 0.2
