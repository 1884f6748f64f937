import io
import shutil
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from translate.storage.pypo import pofile

from knnmt_exp.decoding.translator import Translation
from knnmt_exp.engine.drafting import Drafter
from knnmt_exp.engine.placeholders import same_placeholders
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.formats import read_document
from knnmt_exp.formats.pair import Pair, Segment
from knnmt_exp.formats.text import Reading
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.tokenizer import UNKNOWN
from tests import memories
from tests.memories import saved

LACKING = "{}<§Ö"
REAL = (
    "model.name=google-t5/t5-small",
    "search.max_length_ratio=2",
    "data.root=null",
    "downstream=null",
)


@dataclass(frozen=True)
class Scripted:
    """In a translator's place: applies `rule` to what a tokenizer with gaps would let it see."""

    rule: Any
    retrieval: Any = True
    cut_short: bool = False
    model = SimpleNamespace(
        tokenizer=SimpleNamespace(cannot_read=LACKING.count, cannot_write=LACKING.count)
    )

    def translate(self, lines, mark_unknown):
        seen = (line.translate(dict.fromkeys(map(ord, LACKING), UNKNOWN)) for line in lines)
        return [Translation(self.rule(line), self.cut_short) for line in seen]


def german(text):
    return text.replace("file", "Datei").replace("Open", f"{UNKNOWN}ffne")


def drafter(translator, pairs):
    stored = [Pair(*pair) for pair in pairs]
    return Drafter(
        translator, lambda _: stored, Spelling(translator.model.tokenizer, map(Edited, stored))
    )


def outcome(source, rule=german, pairs=(("Open it", "Öffne es"),), **options):
    return drafter(Scripted(rule, **options), pairs).translate([Segment(source)])[0]


def filled(path, content, rule=german):
    document = read_document(saved(path, content), Reading("en", "de"))
    engine = drafter(Scripted(rule), [("Open it", "Öffne es")])
    return document.filled(engine.translate(document.segments))


@pytest.mark.parametrize(
    "source",
    [
        "%s file %(name)s %1$d %.2f%% %1",
        "{0} file {name:>3} {{x}} ${y} {}",
        '<b>file</b> in <a href="file.html">it</a>&nbsp;now',
        'a <a title="Read this. Then go"\n href = "file.html" hidden>file</a> IPv4%s $1',
        "file <input " + 'a="c" ' * 40 + "x! %" + "0" * 50_000 + " " * 50_000 + "file",
        "  file § 5\n\nfile\t",
    ],
    ids=lambda source: source[:20],
)
def test_placeholders_layout_and_unknown_characters_survive(source):
    assert outcome(source).text == source.replace("file", "Datei").replace("Datei.h", "file.h")


def test_a_model_that_drops_a_placeholder_is_shown_a_mark_instead():
    assert outcome("file %s", lambda text: german(text).replace("%s", "")).text == "Datei %s"


@pytest.mark.parametrize(
    ("source", "rule", "problem"),
    [
        ("file %s", lambda _: "Datei", "placeholder"),
        ("%s file %s", lambda text: " ".join(text.replace("%", "").split()[::-1]), "placeholder"),
        ("file", lambda _: f"{UNKNOWN}bersicht", "cannot write"),
        ("file", lambda _: "", "finish"),
        pytest.param("a file " * 50, lambda _: "Datei", "finish", id="abridged"),
        ("{n, plural, one {# file} other {# files}}", german, "ICU"),
    ],
)
def test_what_cannot_be_kept_is_left_untranslated(source, rule, problem):
    text, origin, found = outcome(source, rule)
    assert (text, origin) == (source, "untranslated")
    assert problem in found


def test_a_long_paragraph_reaches_the_model_a_sentence_at_a_time():
    paragraph = " ".join(f"This is file {n}." for n in range(100))
    first_sentence_only = outcome(paragraph, lambda text: german(text).partition(".")[0] + ".")
    assert first_sentence_only.text == german(paragraph)


def test_a_translation_that_was_cut_short_is_not_used():
    assert outcome("file", cut_short=True).origin == "untranslated"


def test_the_memory_spells_a_word_that_the_model_cannot():
    assert outcome("Open the file").text == "Öffne the Datei"


def test_an_exact_match_is_the_latest_that_keeps_the_placeholders():
    pairs = [("a file", "alt"), ("a  file", "neu"), ("file %s", "kaputt")]
    assert outcome(" a file\n", pairs=pairs)[:2] == (" neu\n", "memory")
    assert outcome("A file", pairs=pairs)[:2] == ("A Datei", "model")
    assert outcome("file %s", pairs=pairs)[:2] == ("Datei %s", "model")


@pytest.mark.parametrize(
    ("translation", "same"),
    [("{b} {a} %s %d 5%ige 9 % der", True), ("{a} {b} %d %s", False), ("{a} %s %d", False)],
)
def test_only_named_placeholders_may_move(translation, same):
    assert same_placeholders("%s {a} %d {b} 5% of", translation) == same


@given(st.lists(st.text("ab .A%s{}<>§\t\f\u2028\r-"), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_there_is_one_output_line_for_each_input_line(tmp_path_factory, lines, end):
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    content, _ = filled(path, "".join(line + end for line in lines), lambda text: text)
    written = content.decode().splitlines()
    assert [line.split() for line in written] == [line.split() for line in lines]


def test_standard_output_holds_only_the_translations(cli, root, monkeypatch):
    source, target = ((root / "it" / f"train.{s}").read_text().split("\n")[0] for s in ("en", "de"))
    lines = f"{source}\r\n\r\n \r\n-\r\n" + "x " * 300
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode("utf-16"))))
    status, out, err = cli("stage=translate")
    *short, long = out.splitlines()
    assert (status, short) == (0, [target, "", "", "-"])
    assert len(long) > 150
    assert "1 from the memory word for word" in err


def test_the_input_is_overwritten_only_when_asked(cli, tmp_path, builds):
    path = saved(tmp_path / "in.txt", "-\r\n")
    (tmp_path / "link.txt").symlink_to(path)
    status, _, err = cli("stage=translate", "input=in.txt", "output=link.txt")
    assert (status, path.read_bytes(), builds) == (1, b"-\r\n", {})
    assert "overwrite=true" in err
    assert cli("stage=translate", "input=in.txt", "output=in.txt", "overwrite=true")[0] == 0
    assert path.read_bytes() == b"-\n"


def test_real_t5_small_goes_from_a_tmx_to_a_po_file_that_gettext_accepts(cli, tmp_path):
    pairs = [("Open the report.", "Öffne den Bericht."), ("Open the list.", "Öffne die Liste.")]
    saved(tmp_path / "memory.tmx", memories.tmx(pairs))
    entries = [
        'msgid "Open the table."\nmsgstr ""',
        '#, python-brace-format\nmsgid "The file {name} has {0} pages."\nmsgstr ""',
        '#, c-format\nmsgid "Cannot write <b>%s</b> to disk.\\n"\nmsgstr ""',
    ]
    saved(tmp_path / "in.po", memories.po_of("\n\n".join(entries)))
    status, out, _ = cli(*REAL, "stage=translate", "data.train=memory.tmx", "input=in.po")
    table, pages, disk = (unit.target for unit in pofile.parsestring(out.encode()).units[1:])
    assert (status, table) == (0, "Öffne die Tabelle.")
    assert "{name}" in pages and "{0} Seiten" in pages
    assert "<b>%s</b>" in disk and "Cannot" not in disk
    if shutil.which("msgfmt"):
        check = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "out.mo", "-"]
        subprocess.run(check, input=out.encode(), check=True)


def test_real_t5_small_follows_a_correction_until_it_is_removed(cli, tmp_path):
    pairs = [
        ("Save the list.", "Speichere die Liste."),
        ("The folder is new.", "Der Ordner ist neu."),
    ]
    saved(tmp_path / "memory.csv", memories.table(pairs))
    saved(
        tmp_path / "fix.tsv", "Save the report in the folder.\tSichere den Bericht im Ablagefach."
    )
    saved(tmp_path / "in.txt", "Save the table in the folder.\n")

    def after(*change):
        assert cli(*REAL, *change)[0] == 0
        return cli(*REAL, "stage=translate", "store=ours", "input=in.txt")[1]

    before = after("stage=datastore", "data.train=memory.csv", "export=ours")
    assert "Ordner" in before
    assert "Ablagefach" in after("stage=add", "store=ours", "input=fix.tsv")
    assert after("stage=remove", "store=ours", "input=fix.tsv") == before
