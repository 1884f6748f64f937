"""Filling each format, with translations that are given."""

import gettext
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace
from xml.sax.saxutils import escape

import pytest
from babel import Locale
from babel.messages.plurals import get_plural
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from translate.storage import aresource, properties, pypo, ts2, xliff

from knnmt_exp.errors import UserError
from knnmt_exp.formats import STANDARD, Filling, Outcome, Reading, read_document, write_output
from tests import memories
from tests.memories import po_of, qt_of, saved, xliff2_of, xliff_of

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'

ORDINALS = {"one": "st", "two": "nd", "few": "rd", "other": "th"}
NO_PLURALS = {"step_one": "Pay", "step_two": "Go", "sex_other": "Other", "d_one": "{{count}} cat"}


@pytest.fixture(scope="module")
def fill(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filling")

    def filled(name, content, rule=str.upper, earlier=None, redraft=False, note="", tgt="de"):
        filling = Filling(earlier and saved(folder / f"old-{name}", earlier), redraft)
        document = read_document(saved(folder / name, content), Reading("en", tgt), filling)
        outcomes = [Outcome(rule(segment.text), "model") for segment in document.segments]
        written, outcomes = document.filled(outcomes, [note] * len(outcomes))
        return SimpleNamespace(text=written.decode(), outcomes=outcomes, **vars(document))

    return filled


def require_valid_po(text):
    if shutil.which("msgfmt"):
        check = ["msgfmt", "--check-format", "--use-fuzzy", "-o", "-", "-"]
        subprocess.run(check, input=text.encode(), check=True, stdout=subprocess.DEVNULL)


def messages(text):
    return {str(unit.source): unit for unit in pypo.pofile.parsestring(text.encode()).units[1:]}


def toolkit_values(kind):
    return lambda text: [str(u.source) for u in kind.parsestring(text.encode()).units if u.getid()]


# Each has @1 and @2 for its values, and another reader to check ours.
RESOURCES = {
    "a.json": (
        '{ "a.b" : "@1",\r\n\t"n": {"l": [1.50, "@2", null], "e": {}, "f": []}}',
        lambda text: [json.loads(text)["a.b"], json.loads(text)["n"]["l"][1]],
    ),
    "a.arb": (
        '{"a": "@1", "@a": {"description": "word"}, "b": "@2"}\n',
        lambda text: [json.loads(text)[key] for key in "ab"],
    ),
    "a.properties": (
        "# word = word\r\n\r\nword = @1\r\n! word\r\nb\\ c:@2\r\n",
        toolkit_values(properties.javautf8file),
    ),
    "a.strings": (
        '/* "word" = "word"; */\n"word" = "@1";\n// word\n\n"b"="@2";\n',
        toolkit_values(properties.stringsutf8file),
    ),
    "a.xml": (
        "<resources\n  a='b'>\n <!-- <string name=\"word\">word</string> -->\n"
        ' <string name="word">@1</string><string name="b" >@2</string>\n</resources>',
        toolkit_values(aresource.AndroidResourceFile),
    ),
}
TEXTS = st.text("aä \"'\\\n=:#%&>@?€", max_size=8).map(lambda text: f"{text.lstrip()}x")


@pytest.mark.parametrize("name", RESOURCES)
@given(first=TEXTS, second=TEXTS)
def test_only_the_values_of_a_resource_file_change(fill, name, first, second):
    frame, values_of = RESOURCES[name]
    original = frame.replace("@1", "one").replace("@2", "two")
    written = fill(name, original, {"one": first, "two": second}.get)
    assert [each.text for each in fill(name, written.text).segments] == [first, second]
    if "\\" not in first + second:  # which the toolkit's Android reader gets wrong
        assert values_of(written.text) == [first, second]
    back = iter(["one", "two"])
    assert fill(name, written.text, lambda _: next(back)).text == original


@pytest.mark.parametrize("name", RESOURCES)
@pytest.mark.parametrize("second", ["", "two words"])
def test_a_resource_file_keeps_people_s_values_and_gets_the_rest(fill, name, second):
    frame, values_of = RESOURCES[name]
    source = frame.replace("@1", "one").replace("@2", "two words")
    earlier = frame.replace("@1", "Meins").replace("@2", second)
    assert values_of(fill(name, source, earlier=earlier).text) == ["Meins", "TWO WORDS"]


@pytest.mark.parametrize(
    ("name", "source", "earlier", "expected"),
    [
        (
            "a.json",
            '{"a": {"b": "new", "c": "Radio"}}',
            '{"gone": "Weg", "a": {"c": "Radio"}}',
            '{"gone": "Weg", "a": {"c": "RADIO", "b": "NEW"}}\n',
        ),
        (
            "a.properties",
            "a=one\nb=Radio\nc=new\n",
            "# mine\na=Eins\nb=Radio\ngone=Weg",
            "# mine\na=Eins\nb=Radio\ngone=Weg\nc=NEW\n",
        ),
        ("a.strings", '"a" = "new";', '"gone" = "Weg";\n', '"gone" = "Weg";\n"a" = "NEW";\n'),
        (
            "a.xml",
            '<resources><string name="a">new</string><plurals name="p"><item quantity="one">x'
            '</item></plurals><string name="n" translatable="false">no</string></resources>',
            '<resources><plurals name="p"><item quantity="few">Wenig</item></plurals></resources>',
            '<resources><plurals name="p"><item quantity="few">Wenig</item><item quantity="one">X'
            '</item></plurals><string name="a">NEW</string></resources>\n',
        ),
    ],
)
def test_missing_keys_are_added_and_extra_ones_stay(fill, name, source, earlier, expected):
    assert fill(name, source, earlier=earlier).text.endswith(expected)


def test_android_markup_references_and_arrays(fill):
    text = """<resources xmlns:xliff="x">
    <string name="a">hi <b>you</b> <xliff:g>name</xliff:g></string>
    <string name="b"><![CDATA[a <i>b</i> & c]]></string><string name="c">@string/a</string>
    <string-array name="d"><item>it\\'s</item></string-array><string name="e"/>
    <style name="f"><item name="g">bold</item></style></resources>"""
    expected = text.replace("hi <b>you", "HI <b>YOU").replace("it\\'s", "IT\\'S")
    assert fill("a.xml", text).text == expected.replace("a <i>b</i> & c", "A <I>B</I> & C")


def test_java_values_are_handed_over_as_java_loads_them(fill):
    text = "a=it''s {0}\nb=it's \\\n   long\nc=type '{'\nd={0,choice,0#no|1#one}\n"
    written = fill("a.properties", text, "l'{}😀".format)
    assert [(segment.text, segment.dialect) for segment in written.segments] == [
        ("it''s {0}", "java"),
        ("it's long", ""),
        ("type '{'", "java"),
        ("{0,choice,0#no|1#one}", "java"),
    ]
    assert written.text.startswith("a=l'it''s {0}\\uD83D\\uDE00\nb=l'it's long\\uD83D\\uDE00\n")


def test_apple_s_strings_need_no_quotes(fill):
    text = '/* name */\nCFBundleName = Diary;\nicon=img/a-1.png;// note\n"b" = "two";'
    assert fill("a.strings", text, lambda text: text.replace("Diary", "Mein Heft")).text == (
        text.replace("Diary", '"Mein Heft"')
    )


def test_identifiers_in_json_stay_and_headings_of_the_same_name_do_not(fill):
    messages = {
        "list": [{"id": "Hello there", "icon": "star", "translation": "hello"}],
        "card": {"id": "welcome", "parentId": "home", "title": "welcome"},
        "columns": {"id": "Id", "type": "type", "key": "Licence key"},
    }
    assert json.loads(fill("a.json", json.dumps(messages)).text) == {
        "list": [{"id": "Hello there", "icon": "star", "translation": "HELLO"}],
        "card": {"id": "welcome", "parentId": "home", "title": "WELCOME"},
        "columns": {"id": "ID", "type": "TYPE", "key": "LICENCE KEY"},
    }


def test_an_android_text_may_itself_hold_what_looks_like_an_inline_tag(fill):
    text = '<resources><string name="a">see ⟦1⟧ <b>now</b></string></resources>'
    assert fill("a.xml", text).text == text.replace("see", "SEE").replace("now", "NOW")


@pytest.mark.parametrize("language", ["ro", "ru", "pl", "ar", "cy", "fr", "ja", "lv", "sl", "de"])
def test_every_plural_form_of_the_target_language_is_written(fill, language):
    rule = Locale(language).plural_form
    slot_of = gettext.c2py(get_plural(language).plural_expr)
    i18next = fill(
        "a.json", '{"f_one": "{{count}} cat", "f_other": "{{count}} cats"}', tgt=language
    )
    android = fill(
        "a.xml",
        '<resources><plurals name="f">\n <item quantity="one">%d cat</item>\n'
        ' <item quantity="other">%d cats</item>\n</plurals></resources>',
        tgt=language,
    )
    quantities = [item.get("quantity") for item in etree.fromstring(android.text).iter("item")]
    assert set(quantities) == {*rule.tags, "other"}
    assert list(json.loads(i18next.text)) == [f"f_{quantity}" for quantity in quantities]
    for segment in (*i18next.segments, *android.segments):
        if (count := segment.sample_count) is not None:
            assert segment.context[2:] == rule(count)
            assert segment.text.endswith("cat" if count == 1 else "cats")
            # For these, Babel's rule is not the one that gettext's catalogs have.
            assert segment.plural == slot_of(count) or language in ("cy", "fr", "lv")


@pytest.mark.parametrize(
    ("language", "source", "expected"),
    [
        (
            "ru",
            {"f_zero": "no cat", "f_one": "a cat", "f_other": "{{count}} cats"},
            {"f_zero": "no cat"}
            | dict.fromkeys(["f_one", "f_few", "f_many", "f_other"], "{{count}} cats"),
        ),
        (
            "lv",
            {"f_zero": "no cat", "f_one": "a cat", "f_other": "{{count}} cats"},
            dict.fromkeys(["f_zero", "f_one", "f_other"], "{{count}} cats"),
        ),
        (
            "ro",
            {"f": {"one": "a cat", "other": "%{count} cats"}},
            {"f": {"one": "a cat", "few": "%{count} cats", "other": "%{count} cats"}},
        ),
        (
            "fr",
            {f"p_ordinal_{name}": f"{{{{count}}}}{ending}" for name, ending in ORDINALS.items()},
            {"p_ordinal_one": "{{count}}st", "p_ordinal_other": "{{count}}th"},
        ),
        ("ru", NO_PLURALS, NO_PLURALS),
        ("tlh", {"f_one": "a cat", "f_other": "cats"}, {"f_one": "a cat", "f_other": "cats"}),
    ],
)
def test_each_plural_form_translates_a_text_that_fits_its_numbers(fill, language, source, expected):
    assert json.loads(fill("a.json", json.dumps(source), str, tgt=language).text) == expected


def test_a_translated_file_is_read_as_it_is_with_the_source_s_contexts(tmp_path):
    def forms(text, source):
        document = read_document(saved(tmp_path / "a.json", text), Reading(source, "pl"))
        return {(segment.context, segment.plural): segment.text for segment in document.segments}

    english = forms('{"f_one": "{{count}} cat", "f_other": "{{count}} cats"}', "en")
    polish = forms('{"f_few": "{{count}} koty", "f_other": "{{count}} kota"}', "pl")
    assert {english[key]: text for key, text in polish.items() if key[1] == 1} == {
        "{{count}} cats": "{{count}} koty"
    }
    assert len(polish) == 2


def test_notes_in_json_are_not_messages(fill):
    text = '{"@@locale": "en", "go": {"message": "go", "description": "a verb"}}'
    assert fill("a.json", text).text == text.replace('"en"', '"de"').replace(': "go"', ': "GO"')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "title: Hello", "cannot be translated"),
        ("a.resx", "<root/>", "cannot be translated"),
        ("a.xml", "<html/>", "not an Android"),
        ("a.txt", '{"title": "Hello"}', "damaged as plain text"),
        ("a", po_of(""), "damaged as plain text"),
        ("a.json", '{"a": "b",}', "cannot be read as JSON"),
        ("a.strings", '"a" = "b"\n"c" = "d";', "not a strings file"),
        ("a.po", po_of("", "fr"), r"fr.*data\.tgt"),
        ("a.xlf", xliff_of("<trans-unit><source>a</source></trans-unit>", "fr"), r"fr.*data\.tgt"),
    ],
)
def test_a_file_that_would_be_damaged_is_refused(fill, name, content, message):
    with pytest.raises(UserError, match=message):
        fill(name, content)


CATALOG = po_of(
    '# mine\n#, fuzzy\n#| msgid "older"\nmsgid "old"\nmsgstr "Alt"\n\n'
    '#: main.c:1\n#, c-format\nmsgid "one key"\nmsgid_plural "%d keys"\n'
    'msgstr[0] ""\nmsgstr[1] ""\nmsgstr[2] ""\n\n'
    '#, no-c-format\nmsgid "50% done"\nmsgstr ""\n\nmsgid "done"\nmsgstr "Fertig"\n',
    language="",
).replace("UTF-8", "CHARSET")


def test_po_gets_fuzzy_translations_with_notes_for_its_empty_entries_only(fill):
    written = fill("a.pot", CATALOG, lambda text: text.replace("% d", " % f") + "!", note="Why.")
    found = messages(written.text)
    assert [(unit.target, unit.isfuzzy()) for unit in found.values()] == [
        ("Alt", True),
        ("one key!", True),
        ("50 % fone!", True),
        ("Fertig", False),
    ]
    assert found["one key"].target.strings == ["one key!", "%d keys!"]
    assert found["50% done"].getnotes() == "knnmt: Why."
    assert written.passed_over == {"fuzzy": 1, "translated": 1}
    assert all(part in written.text for part in ("charset=UTF-8", "Language: de", "nplurals=2"))
    require_valid_po(written.text)


def test_a_fuzzy_entry_is_drafted_afresh_on_request_and_its_wording_is_noted(fill):
    unit = messages(fill("a.po", CATALOG, redraft=True).text)["old"]
    assert (unit.target, unit.getnotes()) == ("OLD", "mine\nknnmt: It replaces “Alt”.")


@pytest.mark.parametrize(
    ("flag", "source", "translation", "valid"),
    [
        ("c", "%s has %d", "%2$d hat %1$s", True),
        ("c", "%s has %d", "%d hat %s", False),
        ("c", "ten percent of %s", "10 % von %s", False),
        ("python-brace", "{a} 5% of", "5 % von {a}", True),
        ("python-brace", "{a}", "{a} }", False),
    ],
)
def test_a_format_string_must_ask_for_the_same_arguments(fill, flag, source, translation, valid):
    entry = f'#, {flag}-format\nmsgid "{source}"\nmsgstr ""\n'
    written = fill("a.po", po_of(entry), lambda _: translation)
    assert messages(written.text)[source].target == translation * valid
    require_valid_po(written.text)


def test_a_plural_slot_that_covers_21_is_drafted_with_its_number(fill):
    entry = 'msgid "one key"\nmsgid_plural "%d keys"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    text = po_of(entry, "ru").replace('ru\\n"\n', 'ru\\n"\n' + memories.RUSSIAN)
    written = fill("a.po", text, str, tgt="ru")
    assert messages(written.text)["one key"].target.strings == ["%d keys"] * 3


@pytest.mark.parametrize("header", ["", po_of('"Plural-Forms: nplurals=INTEGER;"\n')])
def test_a_template_gets_a_usable_header(fill, header):
    text = fill("a.pot", header.replace("\n\n", "\n") + '\nmsgid "a"\nmsgstr ""').text
    assert "charset=UTF-8" in text and "Language: de" in text and "INTEGER" not in text


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_earlier_po_file_loses_nothing(fill, line_end):
    template = "".join(f'#: new.c:1\nmsgid "{word}"\nmsgstr ""\n\n' for word in "abcd")
    earlier = po_of(
        '# checked\nmsgid "a"\nmsgstr "Meins"\n\n#, fuzzy\nmsgid "b"\nmsgstr "Halb"\n\n'
        'msgid "gone"\nmsgstr "Weg"\n\n#~ msgid "d"\n#~ msgstr "Zurück"\n'
    ).replace('"Language', '"Last-Translator: me\\n"\n"Language')
    text = fill("a.po", po_of(template), earlier=earlier.replace("\n", line_end)).text
    assert {source: (unit.target, unit.isfuzzy()) for source, unit in messages(text).items()} == {
        "a": ("Meins", False),
        "b": ("Halb", True),
        "c": ("C", True),
        "d": ("Zurück", False),
        "gone": ("Weg", False),
    }
    assert "# checked" in text and "Last-Translator: me" in text and "#~" not in text
    assert fill("a.po", po_of(template), earlier=text).text == text
    require_valid_po(text)


INLINE = st.lists(
    st.sampled_from(
        ["word", " &amp; ", '<g id="1">word<x id="2"/></g>', '<ph id="3">&lt;word/&gt;</ph>']
    ),
    min_size=1,
)


@given(INLINE.map("".join))
def test_an_xliff_target_has_the_source_s_tags_and_nothing_else_changes(fill, inline):
    units = f"""<trans-unit id="1"><source>{inline}</source><note>word</note></trans-unit>
    <!-- word -->
    <trans-unit id="2"><source><![CDATA[word]]></source><target>Wort</target></trans-unit>
    <trans-unit id="3" translate="no"><source>word</source></trans-unit>"""
    text = fill("a.mqxliff", xliff_of(units), lambda text: text.replace("word", "Wort")).text
    target = inline.replace("word", "Wort").replace(";Wort/", ";word/")
    expected = units.replace("<note>", f"<target {REVIEW}>{target}</target><note>")
    assert text.partition("\n")[2] == xliff_of(expected).partition("\n")[2]


def test_xliff_tags_may_move_but_not_overlap(fill):
    text = xliff_of('<trans-unit><source><g id="1">a</g><x id="2"/></source></trans-unit>')
    assert '<x id="2"/><g id="1">b</g>' in fill("a.xlf", text, lambda _: "⟦3⟧⟦1⟧b⟦2⟧").text
    refused = fill("a.xlf", text, lambda _: "⟦2⟧b⟦1⟧⟦3⟧")
    assert refused.outcomes[0].origin == "untranslated" and "<target" not in refused.text


def test_xliff_text_is_wrapped_unless_its_spaces_are_preserved(fill):
    unit = (
        '<trans-unit id="{}" {}><source>one\n   two</source><target>one two</target></trans-unit>'
    )
    limit = 'maxwidth="9" size-unit="char"'
    written = fill(
        "a.xlf", xliff_of(unit.format("a", limit) + unit.format("b", 'xml:space="preserve"'))
    )
    assert [(s.text, s.max_length) for s in written.segments] == [
        ("one two", 9),
        ("one\n   two", None),
    ]
    assert written.places == ["unit a", "unit b"]


def test_what_lies_between_segments_is_kept(fill):
    marks = '<mrk mtype="seg" mid="1">{}</mrk><mrk mtype="protected" mid="2">{}</mrk>'.format
    unit = f"""<trans-unit><source>a </source><seg-source>{marks("a", " ")}</seg-source>
    <target>{marks("", "")}</target></trans-unit>"""
    assert marks("A", " ") + "</target>" in fill("a.xlf", xliff_of(unit)).text
    target = etree.fromstring(fill("a.xlf", xliff_of(memories.HALF_DONE)).text.encode())
    assert [mark.text for mark in target.find(".//{*}target")] == ["Eins.", "A FILE."]


def test_trados_segments_get_a_status_unless_they_are_locked(fill):
    written = fill("a.sdlxliff", memories.trados_of(("a", "", ""), ("b", "", 'locked="true"')))
    assert [segment.text for segment in written.segments] == ["a"]
    assert '<sdl:seg id="1" conf="Draft" origin="mt"/>' in written.text


def test_xliff_2_keeps_a_protected_span_and_gets_its_note(fill):
    source = '{} <sm id="1" translate="no"/>b<ph id="2"/>x<em startRef="1"/>{}'.format
    unit = f'<unit id="1"><segment><source>{source("a", "b")}</source></segment></unit>'
    text = fill("a.xliff", xliff2_of(unit), note="Why.").text
    assert f"<target>{source('A', 'B')}</target>" in text
    assert '<note category="knnmt">Why.</note></notes><segment state="initial" subState=' in text


def test_an_earlier_xliff_file_loses_nothing(fill):
    def file(*units):
        unit = '<trans-unit id="{}"><source>{}</source><target>{}</target></trans-unit>'.format
        return xliff_of("".join(unit(*map(escape, each)) for each in units))

    source = file(("1", "same", ""), ("2", "reworded", ""), ("3", "moved", ""))
    earlier = file(
        ("1", "same", "Gleich"), ("2", "old", "Alt"), ("4", "moved", "Um"), ("5", "x", "Weg")
    )
    units = xliff.xlifffile.parsestring(fill("a.xlf", source, earlier=earlier).text.encode()).units
    found = [(unit.xmlelement.get("id"), unit.target) for unit in units]
    assert found == [("1", "Gleich"), ("2", "REWORDED"), ("3", "Um"), ("5", "Weg")]
    assert "“Alt”" in units[1].getnotes()


def test_qt_messages_are_filled_as_unfinished_and_earlier_ones_stay(fill):
    message = "<message{}><source>{}</source><translation{}>{}</translation></message>".format
    unfinished = ' type="unfinished"'
    source = message("", "a", unfinished, "") + message(' numerus="yes"', "%n b", unfinished, "")
    earlier = message("", "a", "", "Meins") + message("", "gone", "", "Weg")
    text = fill("a.ts", qt_of(source), earlier=qt_of(earlier), note="Why.").text
    units = ts2.tsfile.parsestring(text.encode()).units
    assert [(u.target, u.isfuzzy()) for u in units] == [
        ("Meins", False),
        ("%N B", True),
        ("Weg", False),
    ]
    assert (len(units[1].target.strings), units[1].getnotes()) == (2, "knnmt: Why.")


def test_a_stream_that_takes_only_a_part_is_an_error(monkeypatch):
    class Limited(io.BytesIO):
        def write(self, content):
            if self.tell():
                raise OSError("File too large")
            return super().write(content[:3])

    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=Limited(), flush=list))
    with pytest.raises(OSError, match="too large"):
        write_output(STANDARD, b"one\ntwo\n")
