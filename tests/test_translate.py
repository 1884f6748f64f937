import io
import json
import shutil
import subprocess
import sys

import pytest
from translate.storage.pypo import pofile

from knnmt_exp import pipeline
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.decoding.translator import Translation
from knnmt_exp.formats import Outcome, Reading, Segment
from tests import memories, tiny
from tests.memories import po_of, saved

REAL = (
    "model.name=google-t5/t5-small",
    "search.max_length_ratio=2",
    "data.root=null",
    "downstream=null",
)
(SOURCE, TARGET), (OTHER, ITS_TARGET) = tiny.pairs(30, seed=0)[:2]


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


def test_a_folder_is_one_job_that_keeps_the_work_in_its_outputs(cli, tmp_path):
    for folder in ("in/app", "out"):
        (tmp_path / folder).mkdir(parents=True)
    entries = 'msgid "{}"\nmsgstr "{}"\n\n'.format
    saved(tmp_path / "in" / "a.pot", po_of(entries(SOURCE, "") + entries(OTHER, "")))
    saved(tmp_path / "in" / "app" / "b.json", json.dumps({"key": SOURCE}))
    saved(tmp_path / "in" / "c.yaml", "key: text")
    catalog = saved(tmp_path / "out" / "a.po", po_of(entries(SOURCE, "Meins")))
    catalog.chmod(0o600)
    status, _, err = cli("stage=translate", "input=in", "output=out", "output_dir=run")
    mine, filled = pofile.parsefile(str(catalog)).units[1:]
    assert (status, mine.target, filled.target) == (0, "Meins", ITS_TARGET)
    assert (filled.getnotes(), catalog.stat().st_mode & 0o777) == (
        "knnmt: Exact match, 100%.",
        0o600,
    )
    assert json.loads((tmp_path / "out" / "app" / "b.json").read_text()) == {"key": TARGET}
    assert "b.json, key key: Exact" in (tmp_path / "run" / "provenance.txt").read_text()
    assert "c.yaml is left out" in err and "1 kept as translated" in err


def test_an_output_of_another_format_is_not_replaced(cli, tmp_path):
    saved(tmp_path / "in.txt", SOURCE)
    catalog = saved(tmp_path / "de.po", memories.po([("a", "Meins")]))
    status, _, err = cli("stage=translate", "input=in.txt", "output=de.po")
    assert status == 1 and "would be lost" in err and "Meins" in catalog.read_text()


def test_each_memory_and_the_input_have_their_own_encoding(cli, tmp_path):
    saved(tmp_path / "a.csv", memories.table([("the café", "das Café")]).encode("cp1252"))
    saved(tmp_path / "b ö.tmx", memories.tmx([(SOURCE, TARGET)]))
    saved(tmp_path / "in.txt", f"the café\n{SOURCE}\n")
    memory = "data.train=[a.csv,b ö.tmx]", "data.encoding=windows-1252"
    assert cli("stage=translate", *memory, "input=in.txt")[1] == f"das Café\n{TARGET}\n"


def test_removing_an_addition_spares_what_the_store_held_before(cli, configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "ours")))
    saved(tmp_path / "new.tsv", memories.table([(SOURCE, TARGET), ("a %s b", "c d")], "\t"))

    def change(stage):
        _, out, err = cli(f"stage={stage}", "store=ours", "input=new.tsv", "output_dir=run")
        return json.loads((tmp_path / "run" / "result.json").read_text())["pairs"], out + err

    counts, said = change("add")
    held = counts["stored"] - 1
    assert (counts["added"], counts["repeated"]) == (1, 1) and "Pair 2 of the input" in said
    counts, said = change("remove")
    assert counts == {"removed": 1, "held_before": 1, "stored": held} and SOURCE in said
    assert not any(
        SOURCE.encode() in file.read_bytes()
        for file in (tmp_path / "run").glob("*.*")
        if file.is_file()
    )
    assert change("remove")[0] == {"removed": 1, "not_found": 1, "stored": held - 1}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    pairs = [
        ("Set the oven to 180 °C.", "Ofen auf 180 °C stellen."),
        ("Move the lever to the left.", "Hebel nach links schieben."),
        ("The ticket is valid for 2 hours.", "Die Karte gilt 2 Stunden."),
    ]
    memory = saved(folder / "memory.csv", memories.table(pairs))
    glossary = saved(folder / "terms.csv", memories.table([("folder", "Ablage")]))
    settings = {"data": {"train": memory}, "glossary": glossary, "cache_dir": folder / "cache"}
    return pipeline.engine(pipeline.Settings.from_dict(settings))


def test_real_t5_small_keeps_what_the_source_says_however_near_the_memory(real):
    wanted = {
        "Set the oven to 220 °C.": "220 °C",
        "Move the lever to the right.": "rechts",
        "The ticket is valid for 2 days.": "2 Tage",
        "Add --read-only, or see https://example.com/new-file?lang=en.": "--read-only",
        "Well done 👍 You can leave now.": "👍 Sie können",
        "The garden has 80 m² of grass.": "80 m²",
        "The changes are lost.": "Änderungen",
        "Copy the letter into a folder.": "eine Ablage",
        "{n, plural, one {# day} other {# days}}": "one {# Tag} other {# Tage}",
    }
    for outcome, part in zip(real.translate(list(wanted)), wanted.values(), strict=True):
        assert outcome.origin == "model" and part in outcome.text


def test_a_stored_translation_is_not_passed_off_for_an_unlike_source(real):
    def decode(translator, lines):
        draft = "Hebel nach links schieben." if translator.retrieval else "Zieh fest am Seil."
        return [Translation(draft, False)] * len(lines)

    assert real.outcomes([Segment("Pull hard on a rope.")], decode)[0].text == "Zieh fest am Seil."


def test_a_draft_s_note_has_the_nearest_stored_pair(real):
    segment = Segment("Set the oven to 200 °C.")
    assert real.note(segment, Outcome("", "model", "why")) == (  # 2 edits in 23 characters
        "Draft. Nearest stored pair, 91%: “Set the oven to 180 °C.” → “Ofen auf 180 °C stellen.” "
        "Check: why."
    )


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


@pytest.mark.parametrize(
    ("settings", "is_said"),
    [
        (["stage=translate"], True),
        (["stage=explain"], True),
        (["stage=translate", "system=nmt"], False),
        (["stage=translate", "data.train=memory.tmx"], False),
    ],
)
def test_a_job_with_no_memory_says_that_it_uses_the_demo_s(cli, tmp_path, settings, is_said):
    saved(tmp_path / "memory.tmx", memories.tmx([(SOURCE, TARGET)]))
    saved(tmp_path / "in.txt", "the dog\n")
    no_domain = "data.root=null", "downstream=null", "data.max_train=10"
    status, _, err = cli(*settings, *no_domain, "input=in.txt")
    assert (status, "uses the demo's" in err) == (0, is_said)


def test_building_and_translating_name_a_memory_s_doubtful_pairs(cli, tmp_path):
    pairs = [(SOURCE, TARGET), ("Send 5 copies.", "Senden Sie 50 Kopien.")]
    saved(tmp_path / "memory.csv", memories.table(pairs))
    saved(tmp_path / "in.txt", SOURCE)
    for job in (["stage=datastore"], ["stage=translate", "input=in.txt"]):
        err = cli(*job, "data.train=memory.csv", "output_dir=run")[2]
        (named,) = json.loads((tmp_path / "run" / "result.json").read_text())["doubtful"]
        assert named in err and "Send 5 copies." in named and "a number changed" in named


def test_a_context_match_is_accepted_on_request_and_no_other_match_is(cli, tmp_path):
    entry = 'msgctxt "{}"\nmsgid "{}"\nmsgstr "{}"\n\n'.format
    saved(tmp_path / "memory.po", po_of(entry("a", "Go", "Los") + entry("a", "Stop", "Halt")))
    saved(tmp_path / "in.pot", po_of(entry("a", "Go", "") + entry("b", "Stop", "")))
    out = cli("stage=translate", "data.train=memory.po", "input=in.pot", "accept_matches=true")[1]
    same, other = pofile.parsestring(out.encode()).units[1:]
    assert (same.target, same.isfuzzy(), other.isfuzzy()) == ("Los", False, True)
    assert "another context" in other.getnotes()


def test_our_own_drafts_and_outdated_values_are_no_part_of_a_memory(cli, tmp_path):
    def memory():
        corpus = read_corpus("memory", tmp_path / "de.json", Reading("en", "de"))
        return [pair.target for pair in corpus.pairs()], dict(corpus.dropped)

    saved(tmp_path / "en.json", json.dumps({"a": SOURCE, "b": "keep it", "c": "open it"}))
    saved(tmp_path / "de.json", json.dumps({"b": "behalten", "c": "öffnen"}))
    assert cli("stage=translate", "input=en.json", "output=de.json")[0] == 0
    saved(tmp_path / "en.json", json.dumps({"a": SOURCE, "b": "delete it", "c": "open it"}))
    assert memory() == (["öffnen"], {"fuzzy": 1, "outdated": 1})


def test_real_t5_small_keeps_values_counts_and_what_it_cannot_write(real):
    wanted = {
        "The bill comes to $2,480.75.": "480,75",
        "The library closes at 7 pm.": "19",
        "You can&apos;t move this page.": "nicht",
        "{{count}} files": "{{count}} Dateien",
        "The token expired :hours hours ago.": ":hours Stunden",
        "Read the [short guide](https://example.org/a_b) first.": "](https://example.org/a_b)",
        "Our pilot 🧑‍✈️ lands in 20\u00a0minutes.": "🧑‍✈️ landet in 20\u00a0Minuten",
        "We fly to Austria.": "Österreich",
    }
    for outcome, part in zip(real.translate(list(wanted)), wanted.values(), strict=True):
        assert outcome[1:] == ("model", "") and part in outcome.text
