"""What the model cannot write is hidden and put back: syntax, entities, spaces and links."""

import base64
import random
import time

import pytest

from knnmt_exp.engine import html
from knnmt_exp.formats.pair import Segment
from knnmt_exp.placeholders.dialects import HTML, JAVA, arguments_of
from knnmt_exp.placeholders.masking import LostMarkError, Masks
from tests.scripted import german, outcome


def shown_and_written(source, rule=german, **options):
    seen = []
    result = outcome(source, lambda line: seen.append(line) or rule(line), **options)
    return seen, result


def test_marks_avoid_those_in_the_text_and_must_each_come_back_once():
    masks = Masks("a ⟦1⟧ 7")
    assert (masks.hide("<b>"), masks.hide("%d", range(7, 9))) == ("⟦2⟧", "8")
    assert masks.restore("8 & ⟦1⟧⟦2⟧ 88", lambda text: text.replace("&", "+")) == "%d + ⟦1⟧<b> 88"
    for damaged in ("8", "8 ⟦2⟧ ⟦2⟧"):
        with pytest.raises(LostMarkError):
            masks.restore(damaged)


@pytest.mark.parametrize(
    "part",
    [
        *("%,d", "%1$,d", "%1$tY", ":days", "dd/MM/yyyy", "yyyy-MM-dd'T'HH:mm", "EEE, MMM d, yyyy"),
        *("👩‍💻", "👨‍👩‍👧", "\u2068", "&brandName;", "&lt;"),
        *("<%= name %>", "$(name)", "[url=a.org/file]", "QUJD" * 18 + "x9"),
    ],
)
def test_a_protected_part_survives_a_model_that_damages_it(part):
    def damaging(line):
        return german(line.replace(",d", " , d").replace("\u200d", " ").replace("\u2068", ""))

    assert outcome(f"file {part} files", damaging) == (f"Datei {part} Dateien", "model", "")


@pytest.mark.parametrize(
    "value", ["dd/MM/yyyy", "EEE, MMM d, yyyy", "h:mm a", "iVBORw0KGgo+/" * 15_000]
)
def test_a_value_that_is_not_text_is_copied_without_the_model(value):
    started = time.process_time()
    assert shown_and_written(value) == ([], (value, "copied", ""))
    assert time.process_time() - started < 2


def test_wrapped_base64_is_copied_without_the_model():
    value = base64.encodebytes(random.Random(1).randbytes(5_000)).decode()
    assert shown_and_written(value) == ([], (value, "copied", ""))


def test_data_inside_a_sentence_never_reaches_the_model():
    data = "A" * 20_000
    seen, result = shown_and_written(f"save {data} file")
    assert (seen, result.text) == (["save X1 file"], f"sichere {data} Datei")


@pytest.mark.parametrize("piece", ["file ", "文件", "file, "])
def test_the_model_never_gets_an_endless_sentence(piece):
    seen, _ = shown_and_written(piece * 3_000 + "end")
    assert 0 < max(map(len, seen)) <= 1_000


def test_a_long_list_keeps_all_its_items_or_is_flagged():
    def tiring(line):
        return german(", ".join(line.split(", ")[:12]))

    items = [f"save file {n}" for n in range(40)]
    assert outcome(", ".join(items), tiring).text == ", ".join(map(german, items))
    assert "missing" in outcome(", ".join(["save a file"] * 15), tiring).problem


def test_an_entity_is_read_as_its_character_and_written_as_in_the_source():
    seen, result = shown_and_written("You can&apos;t &amp; won&#39;t", lambda _: "C'est non & non")
    assert (seen, result.text) == (["You can't & won't"], "C&apos;est non &amp; non")


def test_a_stored_pair_matches_however_its_characters_are_spelled():
    pairs = [("Don't go", "N'y va pas"), ("It&#39;s on", "C&#39;est parti")]
    assert outcome("Don&apos;t go", pairs=pairs)[:2] == ("N&apos;y va pas", "memory")
    assert outcome("It's on", pairs=pairs)[:2] == ("C'est parti", "memory")


@pytest.mark.parametrize("link", ["(https://a.org/open_file)", '(file.md "open file")', "[notes]"])
def test_a_markdown_link_keeps_its_target_and_gains_no_space(link):
    def spacing(line):
        return german(line.replace("](", "] (").replace("][", "] ["))

    assert outcome(f"save [file]{link} files", spacing).text == f"sichere [Datei]{link} Dateien"


def test_no_break_spaces_come_back_where_they_were():
    found = outcome(
        "save 10\u00a0m of Dr.\u00a0X files\u202f3 file", lambda t: german(t).replace("rd.", "Dr.")
    )
    assert found.text == "sichere 10\u00a0m fo Dr.\u00a0X Dateien\u202f3 Datei"


def test_in_html_only_the_source_s_own_markup_stays_markup():
    translation = "<b>A</b> & B &amp; <keine> <img src=x>"
    assert html.translated("<b>a</b> <none>", lambda _: translation) == (
        "<b>A</b> &amp; B &amp; &lt;keine&gt; &lt;img src=x&gt;"
    )


def test_in_html_a_line_break_changes_no_word_and_new_markup_is_escaped():
    page = "<ul>\n <li>If the lamp is\n\t\t<b>red</b>, the\n\t\tFuse must go.</li>\n</ul>"
    page += "<pre>a\n b</pre>"
    seen, result = shown_and_written(Segment(page, dialect=HTML), str.upper, lacking="")
    assert seen[0] == "If the lamp is <b>red</b>, the Fuse must go."
    assert result.text.startswith("<ul>\n <li>IF") and result.text.endswith("</ul><pre>a\n b</pre>")
    assert (
        outcome(Segment("go", dialect=HTML), pairs=[("go", "<a> & b")]).text == "&lt;a&gt; &amp; b"
    )


@pytest.mark.parametrize(
    ("segment", "tgt", "shown"),
    [
        (Segment("{{count}} files"), "de", "7 files"),
        (Segment("{{count}} file", sample_count=1), "de", "1 file"),
        (Segment("%d files", sample_count=20), "ro", "20 files"),
        (Segment("%d files", sample_count=7), "de", "%d files"),  # as the memory has it
    ],
)
def test_a_count_is_shown_as_a_number_of_its_plural_form(segment, tgt, shown):
    seen, result = shown_and_written(segment, tgt=tgt)
    assert seen == [shown] and result.text.split()[0] == segment.text.split()[0]


def test_a_count_that_became_a_label_is_drafted_again():
    drafts = {"7 file": "Fichier 7", "1 file": "1 fichier"}
    assert (
        outcome("{{count}} file", lambda t: drafts.get(t, ""), tgt="fr").text == "{{count}} fichier"
    )


def test_an_icu_plural_gets_the_categories_of_the_target_language():
    forms = {"1 file": "1 файл", "1 files": "1 файл", "22 files": "22 файла", "7 files": "7 файлов"}
    found = outcome("{n, plural, one {One file} other {# files}}", forms.get, tgt="ru")
    assert found.text == "{n, plural, one {# файл} few {# файла} many {# файлов} other {# файлов}}"


def french(line):
    return line.replace("the user", "l'usager").replace("it's", "c'est").replace("There", "Il y a")


@pytest.mark.parametrize(
    ("pattern", "dialect", "expected"),
    [
        ("ask the user {0}", JAVA, "ask l''usager {0}"),
        ("ask the user {0}", "", "ask l'usager {0}"),
        ("it''s the user {0}", "", "c''est l''usager {0}"),
        ("put '{' for the user {0,date,short}", JAVA, "put '{' for l''usager {0,date,short}"),
        (
            "There {0,choice,0#none|1<{0,number} bags} for the user",
            "",  # Java reads a branch with an argument twice
            "{0,choice,0#Il y a none for l''usager|1<Il y a {0,number} bags for l''''usager}",
        ),
    ],
)
def test_message_format_is_quoted_as_java_reads_it(pattern, dialect, expected):
    text = outcome(Segment(pattern, dialect=dialect), french, tgt="fr", lacking="").text
    assert text == expected and arguments_of(text, JAVA) == arguments_of(pattern, JAVA)


@pytest.mark.parametrize("stored", ["Ouvre l'{0} d'ici", "Ouvre l''{0} d''ici"])
def test_a_stored_translation_becomes_a_valid_pattern(stored):
    found = outcome(Segment("Open {0}", dialect=JAVA), pairs=[("Open {0}", stored)], tgt="fr")
    assert found[:2] == ("Ouvre l''{0} d''ici", "memory")


@pytest.mark.parametrize(
    "source", ["file {0,choice,a|b}", "{n,plural,other{" * 5 + "file" + "}}" * 5]
)
def test_a_message_that_cannot_be_kept_is_left_untranslated(source):
    text, origin, problem = outcome(source)
    assert (text, origin) == (source, "untranslated") and "syntax" in problem


@pytest.mark.parametrize(
    "frame",
    [
        '<a title="a > b" href="x">{}</a>',
        "<p>{} <?php echo $a->b; ?></p>",
        '<div class="notranslate"><div>keep</div> it too</div> {}',
        '<code class="x">delete it</code> {}',
        "<input disabled> {} <my-tag is-big></my-tag>",
    ],
)
def test_any_tag_stays_in_html(frame):
    result = outcome(Segment(frame.format("save file"), dialect=HTML))
    assert result.text == frame.format("sichere Datei")


@pytest.mark.parametrize("frame", ["_{}_", "__{}__", "[b]{}[/b]", "&lt;b&gt;{}&lt;/b&gt;"])
def test_the_words_inside_light_markup_are_translated(frame):
    text = outcome(f"files {frame.format('save file')} files").text
    assert text == f"Dateien {frame.format('sichere Datei')} Dateien"


def test_a_branch_without_its_number_does_not_serve_a_form_that_covers_21():
    message = "{n, plural, one {a file in {dir}} other {# files in {dir}}}"
    assert "one {# Dateien ni {dir}}" in outcome(message, tgt="ru").text
