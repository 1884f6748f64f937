"""PO, XLIFF and Qt: tracked changes, control characters, accepted matches and plural rules."""

import gettext
import re
import shutil
import subprocess

import pytest
from babel import Locale
from lxml import etree
from translate.storage import pypo, ts2

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Filling, Outcome, Pair, Reading, read_document
from tests.memories import mo, po_of, qt_of, saved, tmx_of, tmx_unit, trados_of, xliff2_of, xliff_of

PLURAL = 'msgid "%d key"\nmsgid_plural "%d keys"\nmsgstr[0] ""\nmsgstr[1] ""\n'
UNFINISHED = '<translation type="unfinished"/>'


def opened(path, content, tgt="de", accept_matches=False):
    filling = Filling(accept_matches=accept_matches)
    return read_document(saved(path, content), Reading("en", tgt), filling)


def stored(path, content):
    return read_corpus("memory", saved(path, content), Reading("en", "de")).pairs()


def filled(document, drafts=()):
    """Each segment gets its text in capitals, as a context match unless it is among `drafts`."""
    outcomes = []
    for segment in document.segments:
        text = re.sub(r"(?<!%)\b[a-z]+", lambda word: word[0].upper(), segment.text)
        match = Pair(segment.text, text, segment.context, segment.plural)
        is_draft = segment.text in drafts
        outcome = Outcome(text, "model" if is_draft else "memory")
        outcomes.append(outcome.with_match(None if is_draft else match))
    return document.filled(outcomes)[0].decode()


def unit_of(source, target=None, attributes=""):
    target = "" if target is None else f"<target>{target}</target>"
    return f"<trans-unit {attributes}><source>{source}</source>{target}</trans-unit>"


def memoq_of(units):
    return xliff_of(units).replace("<xliff ", '<xliff xmlns:mq="MQXliff" ')


def segment_of(source, target=None):
    target = "" if target is None else f"<target>{target}</target>"
    return xliff2_of(f"<unit><segment><source>{source}</source>{target}</segment></unit>")


# Each tool's file for a source and a target, and its marks for a deletion, insertion and comment.
TRACKED = {
    "a.sdlxliff": (
        lambda source, target="": trados_of((source, target, 'conf="Translated"')),
        [f'<mrk mtype="x-sdl-{kind}">{{}}</mrk>' for kind in ("deleted", "added", "comment")],
    ),
    "assessed.sdlxliff": (
        lambda source, target="": trados_of((source, target, 'conf="Translated"')),
        [f'<mrk mtype="x-sdl-feedback-{k}">{{}}</mrk>' for k in ("deleted", "added", "comment")],
    ),
    "a.mqxliff": (
        lambda *sides: memoq_of(unit_of(*sides)),
        [*(f'<mrk mtype="x-mq-tc" mq:tctype="{k}">{{}}</mrk>' for k in ("del", "ins")), "{}"],
    ),
    "second.xlf": (
        segment_of,
        [
            f'<sm id="{kind}" type="{kind}"/>{{}}<em startRef="{kind}"/>'
            for kind in ("tc:deleted", "tc:inserted", "comment")
        ],
    ),
}


@pytest.mark.parametrize("name", TRACKED)
def test_tracked_changes_are_read_as_accepted(tmp_path, name):
    file_of, marks = TRACKED[name]
    deleted, inserted, commented = (mark.format for mark in marks)
    removed = deleted('drei<x id="9"/>')
    target = f"Nimm {removed}{inserted('zwei')} {commented('Tabletten')}."
    assert stored(tmp_path / name, file_of("Take two.", target)) == [
        Pair("Take two.", "Nimm zwei Tabletten.")
    ]
    source = f'{commented("take")} {deleted("three")}{inserted("two")}<x id="1"/>'
    document = opened(tmp_path / name, file_of(source))
    assert [segment.text for segment in document.segments] == ["take two⟦1⟧"]
    written = filled(document)
    assert source in written and '>TAKE TWO<x id="1"/></' in written


def test_a_wholly_deleted_target_is_filled_and_keeps_the_deletion(tmp_path):
    deleted = '<mrk mtype="x-sdl-deleted">Falsch</mrk>'
    written = filled(opened(tmp_path / "a.sdlxliff", trados_of(("right", deleted, ""))))
    assert f">RIGHT{deleted}</mrk>" in written


def test_a_tmx_unit_loses_its_deleted_text(tmp_path):
    unit = tmx_unit(en="two", de='<hi type="x-deleted">drei</hi><hi type="x-added">zwei</hi>')
    assert stored(tmp_path / "a.tmx", tmx_of(unit)) == [Pair("two", "zwei")]


def test_qt_bytes_are_characters_and_are_written_back(tmp_path):
    text = 'page<byte value="x9"/>next<byte value="27"/> one'
    document = opened(tmp_path / "a.ts", qt_of(f"<message><source>{text}</source></message>"))
    assert document.segments[0].text == "page\tnext\x1b one"
    written = filled(document)
    assert '>PAGE<byte value="x9"/>NEXT<byte value="x1b"/> ONE</translation>' in written
    finished = written.replace(' type="unfinished"', "")
    assert stored(tmp_path / "a.ts", finished) == [
        Pair("page\tnext\x1b one", "PAGE\tNEXT\x1b ONE", "Main")
    ]


def test_po_counts_accepted_matches_as_translated(tmp_path):
    text = po_of(
        '#, fuzzy\nmsgid "match"\nmsgstr ""\n\nmsgid "draft"\nmsgstr ""\n\n'
        f"{PLURAL}\n{PLURAL.replace('key', 'door')}\n"
        '#, fuzzy\nmsgid "bus"\nmsgid_plural "buses"\nmsgstr[0] "Unsicher"\nmsgstr[1] ""\n'
    )
    for accepts, fuzzy in ((False, [True] * 5), (True, [False, True, False, True, True])):
        document = opened(tmp_path / "a.po", text, accept_matches=accepts)
        written = filled(document, drafts=("draft", "%d doors")).encode()
        assert [unit.isfuzzy() for unit in pypo.pofile.parsestring(written).units[1:]] == fuzzy
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--statistics", "-o", tmp_path / "a.mo", "-"]
        counted = subprocess.run(command, input=written, capture_output=True, check=True)
        assert re.findall(rb"\d+", counted.stderr) == [b"2", b"3"]


@pytest.mark.parametrize(
    "outcome",
    [
        Outcome("Öffnen", "memory").with_match(Pair("Open", "Öffnen", "verb")),
        Outcome("Offen", "memory", "a number differs").with_match(Pair("Open", "Offen", "state")),
    ],
)
def test_a_match_of_another_context_or_with_a_flag_stays_fuzzy(tmp_path, outcome):
    text = po_of('msgctxt "state"\nmsgid "Open"\nmsgstr ""\n')
    assert b"fuzzy" in opened(tmp_path / "a.po", text, accept_matches=True).filled([outcome])[0]


MESSAGES = "".join(f"<message><source>{t}</source>{UNFINISHED}</message>" for t in ("a", "draft"))
ACCEPTING = {
    "a.xlf": (xliff_of(unit_of("a") + unit_of("draft")), "state", "translated"),
    "b.xlf": (
        xliff2_of(
            "".join(f"<unit><segment><source>{t}</source></segment></unit>" for t in ("a", "draft"))
        ),
        "state",
        "translated",
    ),
    "a.sdlxliff": (trados_of(("a", "", ""), ("draft", "", "")), "conf", "Translated"),
    "a.mqxliff": (
        memoq_of("".join(unit_of(t, "", 'mq:status="NotStarted"') for t in ("a", "draft"))),
        "mq:status",
        "ManuallyConfirmed",
    ),
    "a.ts": (qt_of(MESSAGES), None, None),
}


@pytest.mark.parametrize("name", ACCEPTING)
def test_xliff_and_qt_confirm_accepted_matches_only(tmp_path, name):
    text, attribute, state = ACCEPTING[name]
    written = filled(opened(tmp_path / name, text, accept_matches=True), drafts=["draft"])
    assert [pair.target for pair in stored(tmp_path / name, written)] == ["A"]
    if attribute:
        assert written.count(f'{attribute}="{state}"') == 1
    else:
        units = ts2.tsfile.parsestring(written.encode()).units
        assert [unit.isfuzzy() for unit in units] == [False, True]
    by_default = filled(opened(tmp_path / name, text))
    assert opened(tmp_path / name, by_default).passed_over == {"fuzzy": 2}


@pytest.mark.parametrize("drafts", [[], ["one"], ["two"]])
def test_a_unit_is_translated_only_if_all_its_segments_are(tmp_path, drafts):
    marks = '<mrk mtype="seg" mid="1">one</mrk> <mrk mtype="seg" mid="2">two</mrk>'
    unit = f"<trans-unit><source>one two</source><seg-source>{marks}</seg-source></trans-unit>"
    written = filled(opened(tmp_path / "a.xlf", xliff_of(unit), accept_matches=True), drafts)
    state = etree.fromstring(written.encode()).find(".//{*}target").get("state")
    assert state == ("needs-review-translation" if drafts else "translated")


def test_segments_know_their_dialect(tmp_path):
    flags = ["c-format", "no-c-format", "fuzzy, python-brace-format", "java-format", "no-wrap"]
    text = "".join(f'#, {flag}\nmsgid "{flag}"\nmsgstr ""\n\n' for flag in flags)
    segments = opened(tmp_path / "a.po", po_of(text)).segments
    assert [segment.dialect for segment in segments] == ["c", "", "python-brace", "java", ""]
    text = xliff_of(unit_of("It's {0}") + unit_of("It's late"))
    for datatype, dialect in (("javapropertyresourcebundle", "java"), ("javascript", "")):
        segments = opened(tmp_path / "a.xlf", text.replace("plaintext", datatype)).segments
        assert [segment.dialect for segment in segments] == [dialect, ""]


@pytest.mark.parametrize(
    ("language", "forms"),
    [("ru", 3), ("ar", 6), ("sr@latin", 3), ("pt_PT", 2), ("hsb", 4), ("smn", 3), ("yue", 1)],
)
def test_plural_slots_and_their_sample_counts_agree_with_cldr(tmp_path, language, forms):
    document = opened(tmp_path / "a.pot", po_of(PLURAL, ""), language)
    header = pypo.pofile.parsestring(filled(document).encode()).parseheader()["Plural-Forms"]
    slot_of = gettext.c2py(header.partition("plural=")[2].rstrip(";"))
    assert [slot_of(segment.sample_count) for segment in document.segments] == list(range(forms))
    category_of = Locale.parse(language.partition("@")[0]).plural_form
    assert len({(slot_of(number), category_of(number)) for number in range(200)}) == forms


@pytest.mark.parametrize(
    ("language", "counts"),
    [("de", [1, 7]), ("tr", [7]), ("cs", [1, 2, 7]), ("lv", [1, 7, 0]), ("ga", [1, 2, 7])],
)
def test_qt_s_forms_have_sample_counts_in_qt_s_order(tmp_path, language, counts):
    message = f'<message numerus="yes"><source>%n key(s)</source>{UNFINISHED}</message>'
    document = opened(tmp_path / "a.ts", qt_of(message).replace("de_DE", language), language)
    assert [segment.sample_count for segment in document.segments] == counts


def test_an_unknown_language_does_not_get_the_english_plural_rule(tmp_path):
    with pytest.raises(UserError, match="no plural rule is known for tlh"):
        opened(tmp_path / "a.pot", po_of(PLURAL, ""), "tlh")
    message = '<message numerus="yes"><source>%n</source><translation>{}</translation></message>'
    text = qt_of(message).replace("de_DE", "tlh")
    assert len(opened(tmp_path / "a.ts", text.format("<numerusform/>" * 3), "tlh").segments) == 3
    with pytest.raises(UserError, match="no plural rule is known for tlh"):
        opened(tmp_path / "a.ts", text.format(""), "tlh")


def test_a_mo_file_of_a_later_revision_is_read(tmp_path):
    content = mo([("Open", "Öffnen")])
    path = saved(tmp_path / "de.mo", content[:4] + bytes([1, 0, 1, 0]) + content[8:])
    assert read_corpus("memory", path, Reading("en", "de")).pairs() == [Pair("Open", "Öffnen")]
