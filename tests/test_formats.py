import gzip
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp import pipeline
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.corpus.splits import DataSettings, Domain
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair, gist
from knnmt_exp.formats.text import MAX_SEGMENT, Reading
from tests import memories, tiny
from tests.memories import WRITERS, saved, table, tmx_of, tmx_unit

PAIRS = [("Size, in bytes", "Größe; in Bytes"), ('Say "yes" & go', "Sag „ja“ <jetzt>")]


def read(path, content, src="en", tgt="de", encoding="utf-8"):
    return read_corpus("memory", saved(path, content), Reading(src, tgt, encoding))


def pairs_of(corpus):
    return list(zip(corpus.sources, corpus.targets, strict=True))


@pytest.mark.parametrize("name", [*WRITERS, "memory.mo", "MEMORY.TMX.gz", "packed"])
def test_the_same_pairs_give_the_same_store(tmp_path, configure, name):
    pairs, path = sorted(tiny.pairs(5, seed=0)), tmp_path / name  # a MO file is sorted
    text = tiny.write_pairs(tmp_path / "text", pairs)
    if name == "packed":
        for side in ("en", "de"):
            saved(
                tmp_path / f"packed.{side}.gz", gzip.compress(Path(f"{text}.{side}").read_bytes())
            )
    elif name.endswith(".gz"):
        saved(path, gzip.compress(memories.tmx(pairs).encode()))
    else:
        saved(path, WRITERS.get(name, memories.mo)(pairs))
    ours, theirs = (
        pipeline.datastore(configure(data={"train": str(corpus)}, cache_dir=f"{corpus}-cache"))
        for corpus in (path, text)
    )
    assert ours.values.tolist() == theirs.values.tolist()
    assert (ours.keys == theirs.keys).all()


SEGMENTS = st.text("ab ö,;|\"'\\<&#\n\u2028\x85", min_size=1).map(lambda text: f"x{text}y")


@pytest.mark.parametrize("name", WRITERS)
@given(
    pairs=st.lists(st.tuples(SEGMENTS, SEGMENTS.map("z{}".format)), min_size=1, max_size=4),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    last_newline=st.booleans(),
)
def test_any_pairs_are_read_back_however_the_file_is_saved(name, pairs, encoding, last_newline):
    text = WRITERS[name](pairs)
    with tempfile.TemporaryDirectory() as folder:
        content = (text if last_newline else text.rstrip()).encode(encoding)
        assert pairs_of(read(Path(folder, name), content)) == pairs


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("lines", [-1, 2])
def test_crlf_on_all_lines_or_some_changes_nothing(tmp_path, name, lines):
    text = WRITERS[name](PAIRS).replace("\r\n", "\n").replace("\n", "\r\n", lines)
    assert pairs_of(read(tmp_path / name, text)) == PAIRS


@pytest.mark.parametrize("name", ["memory.csv", "memory.tsv", "memory.po"])
def test_a_form_feed_does_not_shift_the_alignment(tmp_path, name):
    pairs = [("a\fb", "c"), *PAIRS]
    assert pairs_of(read(tmp_path / name, WRITERS[name](pairs))) == pairs


@pytest.mark.parametrize(
    "text",
    [
        table(PAIRS, header=("EN-us", " DE_de ")),
        table(PAIRS, ";", ("English (US)", "Deutsch")),
        table(PAIRS, ";", ("Source", "TARGET")),
        table(PAIRS, ";", None),
        table(PAIRS, "\t", None),
        "Glossary, 2024;\n\n" + table(PAIRS, ";").replace("\r\n", "\n;\n\n"),
        "Exported;2024-05-01\n" + table(PAIRS, ";"),
        table([pair[::-1] for pair in PAIRS], header=("German translation", "en_text")),
        "sep=|\n" + table(PAIRS, "|"),
        table([(7, de, "", en) for en, de in PAIRS], header=("id", "Text (de)", "fr", "en")),
        "".join(f"{en}\t{de}\n" for en, de in PAIRS),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert pairs_of(read(tmp_path / "a.csv", text)) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        [("No", "Nein"), ('"Stop', '"Halt'), ('now," he said', 'jetzt", sagte er')],
        [('"Hello', "Hallo"), ('world"', "Welt")],
        [("Open", "Öffnen"), ("English", "Deutsch"), ("English, German", "Englisch, Deutsch")],
    ],
)
def test_quotes_and_language_names_in_plain_tab_separated_text_are_text(tmp_path, pairs):
    text = "".join(f"{en}\t{de}\n" for en, de in pairs)
    assert pairs_of(read(tmp_path / "a.tsv", text)) == pairs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "en,fr\nsize,taille\n", "which columns"),
        ("a.csv", "1,size,Größe\n", "which columns"),
        ("a.csv", "size, bytes;Größe\n", "which columns"),
        ("a.csv", "en,de\nsize, in bytes,Größe\n", "row 2: 3 cells"),
        ("a.csv", 'en,de\n"size,Größe\nday,Tag\n', "double quotes"),
        ("a.csv", table(PAIRS).encode("cp1252"), r"a\.csv is not utf-8.*data\.encoding"),
        ("a.csv", table(PAIRS[:0]).encode("utf-16-le"), r"data\.encoding=utf-16"),
        ("a.tmx", memories.tmx(PAIRS).encode("cp1252"), r"a\.tmx is not utf-8.*data\.encoding"),
        ("a.tmx", memories.tmx(PAIRS)[:-30], "cannot be read as XML"),
        ("a.tmx", tmx_of(tmx_unit(en="a", fr="b")), "1 left out: other_languages"),
        ("a.tmx", tmx_of(tmx_unit(en="<hi>" * 300 + "</hi>" * 300, de="b")), "256 levels"),
        ("a.tmx.gz", b"not packed", "gzip"),
        ("a.jsonl", '\n["a", "b"]', 'Line 2.*"en"'),
        ("a.jsonl", "[" * 100_000, "Line 1"),
        ("a.po", "size = Größe", "not a PO file"),
        ("a.po", memories.po_of('msgid "a"\nmsgstr "b"', "fr"), "catalog for fr"),
        ("a.mo", b"not a catalog", "not a MO file"),
        ("a.jsonl", memories.json_lines([("a" * (MAX_SEGMENT + 1), "b")]), "limit is 1,000,000"),
        ("a.tsv", "the tab@@ let\tdie Tab@@ lette\n", "BPE-split"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize("name", ["memory.tmx", "memory.po"])
def test_a_format_that_names_its_encoding_is_believed(tmp_path, name):
    content = WRITERS[name](PAIRS).replace("UTF-8", "windows-1252").encode("cp1252")
    assert pairs_of(read(tmp_path / name, content)) == PAIRS
    clean = WRITERS[name](PAIRS)
    assert pairs_of(read(tmp_path / name, clean, encoding="windows-1252")) == PAIRS


def test_an_external_entity_is_never_read(tmp_path):
    secret = saved(tmp_path / "secret.txt", "classified")
    doctype = f'<!DOCTYPE tmx [<!ENTITY leak SYSTEM "{secret.as_uri()}">]>'
    with pytest.raises(UserError, match="external entities") as raised:
        read(tmp_path / "a.tmx", tmx_of(tmx_unit(en="a &leak;", de="b"), doctype))
    assert "classified" not in str(raised.value)


def test_tmx_loses_its_inline_codes_and_counts_what_it_leaves_out(tmp_path):
    bold = '<bpt i="1">&lt;b></bpt>{}<ept i="1">&lt;/b></ept>'.format
    units = [
        tmx_unit(fr="x", de_AT="Jänner", de_DE=f"{bold('Januar')} <hi>da</hi>", en=bold("January")),
        tmx_unit(en="alone"),
        tmx_unit(en="empty", de=" "),
        tmx_unit(en="a", fr="b"),
    ]
    doctype = '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'
    corpus = read(tmp_path / "a.tmx", tmx_of("".join(units), doctype))
    assert pairs_of(corpus) == [("January", "Januar da")]
    assert corpus.dropped == {"untranslated": 2, "other_languages": 1}


def test_xliff_leaves_out_what_is_unconfirmed(tmp_path):
    units = """
    <trans-unit><source>a<x id="1"/></source><target state="final">b</target>
      <alt-trans><source>no</source><target>nein</target></alt-trans></trans-unit>
    <trans-unit><source>c</source><target state="needs-review-translation">d</target></trans-unit>
    <trans-unit><source>e</source><target state="new">e</target></trans-unit>
    <group translate="no"><trans-unit><source>f</source><target>f</target></trans-unit></group>"""
    corpus = read(tmp_path / "a.xlf", memories.xliff_of(units))
    assert pairs_of(corpus) == [("a", "b")]
    assert corpus.dropped == {"fuzzy": 1, "untranslated": 1, "not_for_translation": 1}


def test_xliff_pairs_the_marked_segments_of_a_unit(tmp_path):
    corpus = read(tmp_path / "a.sdlxliff", memories.xliff_of(memories.HALF_DONE))
    assert (pairs_of(corpus), corpus.dropped) == ([("One.", "Eins.")], {"untranslated": 1})


def test_po_gives_plurals_and_either_direction(tmp_path):
    text = memories.po_of(
        'msgctxt "noun"\nmsgid "file"\nmsgid_plural "files"\nmsgstr[0] "Datei"\n'
        'msgstr[1] "Dateien"\n\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n'
        'msgid "\\033[0m"\nmsgstr "\\033[0m"\n\n#~ msgid "d"\n#~ msgstr "e"\n',
        language="de_DE",
    )
    corpus = read(tmp_path / "a.po", text)
    assert pairs_of(corpus) == [("file", "Datei"), ("files", "Dateien")]
    assert corpus.dropped == {"fuzzy": 1, "untranslated": 1, "obsolete": 1, "rare_escape": 1}
    assert read(tmp_path / "a.po", text, "de", "en").sources == ["Datei", "Dateien"]


def test_moses_escapes_are_named(tmp_path, caplog):
    read(tmp_path / "a.tsv", "it &apos;s good\tes ist gut\n")
    assert "Moses-escaped" in caplog.text


def test_dropped_entries_reach_the_result(tmp_path, configure):
    path = saved(tmp_path / "a.csv", table([("the dog", "der hund"), ("the day", "")]))
    result = pipeline.run("datastore", configure(data={"train": str(path)}))
    assert [corpus["dropped"] for corpus in result["corpora"].values()] == [{"untranslated": 1}]


def test_a_pair_keeps_its_tags_numbered_as_in_the_source_and_its_date(tmp_path):
    one, two = '<ph x="1">%s</ph>', '<ph x="2">%d</ph>'
    unit = tmx_unit(en=f"{one} has {two} keys", de=f"{two} Tasten hat {one}")
    unit = unit.replace(
        "<tu>", '<tu creationdate="20100101T000000Z" changedate="20240229T081500Z">'
    )
    (pair,) = read(tmp_path / "a.tmx", tmx_of(unit)).pairs()
    assert pair[-3:] == ("2024-02-29T08:15:00Z", "⟦1⟧ has ⟦2⟧ keys", "⟦2⟧ Tasten hat ⟦1⟧")


def test_details_change_their_own_digest_and_not_the_text_s():
    plain, dated = (Corpus.of_pairs("a", [Pair("a", "b", date=date)] * 2) for date in ("", "2020"))
    assert plain == dated == Corpus.of("a", ["a"] * 2, ["b"] * 2)
    assert plain.details != dated.details
    assert dated.head(1).pairs() == [Pair("a", "b", date="2020")]


@pytest.mark.parametrize(
    "text",
    ["Sa&ve %s as…", "_SAVE  <b>{name}</b> as:", "Save [X5X] as", "Save ⟦1⟧%(n)s⟦2⟧ as (&A)..."],
)
def test_what_an_exact_match_ignores_is_not_in_the_gist(text):
    assert gist(text) == gist("Save as") != gist("Save 2 as")


def test_trados_segments_count_only_once_confirmed(tmp_path):
    marks = [
        'conf="RejectedSignOff"',
        'conf="Draft" percent="80"',
        'origin="mt"',
        'conf="Translated"',
    ]
    text = memories.trados_of(*(("Door", f"Tür {n}", each) for n, each in enumerate(marks)))
    corpus = read(tmp_path / "a.sdlxliff", text)
    assert (corpus.targets, corpus.dropped) == (["Tür 3"], {"fuzzy": 3})


def test_a_copied_source_is_a_translation_only_if_its_state_says_so(tmp_path):
    sides = "<source>{0}</source><target{1}>{0}</target>".format
    units = f"""<trans-unit>{sides("Door", "")}</trans-unit>
    <trans-unit>{sides("Radio", ' state="final"')}</trans-unit>"""
    assert read(tmp_path / "a.xlf", memories.xliff_of(units)).targets == ["Radio"]
    units = f"""<unit><segment>{sides("Door", "")}</segment>
    <segment state="final">{sides("Radio", "")}</segment></unit>"""
    assert read(tmp_path / "a.xlf", memories.xliff2_of(units)).targets == ["Radio"]


@pytest.mark.parametrize("control", ["&#x1F;", "&#11;", "\x02"])
def test_a_control_character_costs_only_its_unit(tmp_path, control):
    units = tmx_unit(en=f"a{control}b", de="c") + tmx_unit(EN_01="d&#10;d", DE_01="e")
    corpus = read(tmp_path / "a.tmx", tmx_of(units))
    assert (pairs_of(corpus), corpus.dropped) == ([("d\nd", "e")], {"control_character": 1})


def test_a_po_header_may_be_one_line_and_name_its_language_in_words(tmp_path):
    text = (
        'msgid ""\nmsgstr "Language: German\\nContent-Type: text/plain; charset=ISO-8859-1\\n"\n\n'
        'msgid "size"\nmsgstr "Größe"\n'
    )
    assert read(tmp_path / "a.po", text.encode("latin-1")).targets == ["Größe"]


@pytest.mark.parametrize(
    ("language", "singular", "sources"),
    [
        ("ru", "%d key", "spp"),
        ("ru", "One key", "ppp"),  # its first form also covers 21
        ("ar", "One key", "pspppp"),  # its first form is for zero
        ("ro", "One key", "spp"),
        ("fr", "One key", "sp"),
        ("ja", "%d key", "p"),
    ],
)
def test_plural_forms_are_paired_by_the_language_s_rule(tmp_path, language, singular, sources):
    forms = "".join(f'msgstr[{slot}] "form {slot}"\n' for slot in range(len(sources)))
    text = memories.po_of(f'msgid "{singular}"\nmsgid_plural "%d keys"\n{forms}', language)
    found = [
        (pair.source, pair.plural) for pair in read(tmp_path / "a.po", text, tgt=language).pairs()
    ]
    assert found == [({"s": singular, "p": "%d keys"}[s], n) for n, s in enumerate(sources)]


def test_qt_gives_its_finished_messages(tmp_path):
    messages = """<message><source>Open</source><comment>verb</comment>
    <translation>Öffnen</translation></message>
    <message><source>a</source><translation type="unfinished">b</translation></message>
    <message><source>c</source><translation type="vanished">d</translation></message>"""
    corpus = read(tmp_path / "a.ts", memories.qt_of(messages))
    assert corpus.pairs() == [Pair("Open", "Öffnen", "Main\nverb")]
    assert corpus.dropped == {"fuzzy": 1, "obsolete": 1}


def test_a_termbase_gives_its_preferred_term_first_and_no_banned_one(tmp_path):
    term = '<tig><term>{}</term><termNote type="administrativeStatus">{}</termNote></tig>'.format
    german = (
        term("Mappe", "admittedTerm")
        + term("Ordner", "deprecatedTerm")
        + term("Fach", "preferredTerm")
    )
    text = f"""<martif><termEntry><langSet xml:lang="de">{german}</langSet>
    <langSet xml:lang="en"><tig><term>folder</term></tig></langSet></termEntry></martif>"""
    assert read(tmp_path / "a.tbx", text).targets == ["Fach", "Mappe"]


def test_many_files_make_one_memory(tmp_path):
    (tmp_path / "tm" / "fr").mkdir(parents=True)
    first = saved(tmp_path / "tm" / "a.tmx", memories.tmx(PAIRS[:1]))
    second = saved(tmp_path / "tm" / "b.po", memories.po(PAIRS[1:]))
    saved(tmp_path / "tm" / "fr" / "c.po", memories.po_of('msgid "a"\nmsgstr "b"', "fr"))
    saved(tmp_path / "tm" / "en.po", memories.po_of('msgid "a"\nmsgstr "a"', "en"))
    saved(tmp_path / "tm" / "README.md", "Our memories")
    for named in (tmp_path / "tm", tmp_path / "tm" / "*", [first, second]):
        domain = Domain.downstream(DataSettings(train=named), None)
        assert pairs_of(domain["train"]) == PAIRS
        assert {first, second} <= set(domain.files())
