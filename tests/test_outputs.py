"""What becomes of existing outputs over several runs of stage=translate, with a scripted engine."""

import json
import shutil
from pathlib import Path

import pytest
from lxml import etree
from translate.storage.pypo import pofile

from knnmt_exp import pipeline
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Outcome, Pair, Reading, read_document
from knnmt_exp.pipeline.stages import translate as stage
from knnmt_exp.pipeline.stages.translate import Translate
from tests.memories import po_of, qt_of, trados_of, xliff2_of, xliff_of


class Killed(BaseException):
    pass


class ScriptedEngine:
    """Its draft is the source in capitals, with a suffix that tells which run made it."""

    def __init__(self):
        self.calls, self.suffix, self.stored, self.failing = [], "", {}, set()
        self.meanwhile = lambda: None

    def translate(self, segments):
        self.meanwhile()
        self.calls.append([segment.text for segment in segments])
        return list(map(self._outcome, segments))

    def _outcome(self, segment):
        if segment.text in self.failing:
            return Outcome(segment.text, "untranslated", "it failed")
        if pair := self.stored.get(segment.text):
            return Outcome(pair.target, "memory").with_match(pair)
        return Outcome(segment.text.upper() + self.suffix, "model")

    def note(self, segment, outcome):
        return "Draft."


@pytest.fixture
def engine(monkeypatch):
    scripted = ScriptedEngine()
    monkeypatch.setattr(stage, "system_engine", lambda *_: scripted)
    return scripted


@pytest.fixture
def run(engine, configure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def translated(source, output, **settings):
        given = {"system": "nmt", "input": source, "output": output, "runtime.threads": 1}
        return pipeline.run("translate", configure(**given | settings))

    return translated


def write(name, content):
    """Text and bytes are written as they are, and anything else in the name's format."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = WRITERS[path.suffix](content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def android(values):
    def element(name, value):
        if isinstance(value, str):
            return f'<string name="{name}">{value}</string>'
        items = "".join(f"<item>{item}</item>" for item in value)
        return f'<string-array name="{name}">{items}</string-array>'

    return f"<resources>{''.join(map(element, values, values.values()))}</resources>"


WRITERS = {
    ".json": json.dumps,
    ".xml": android,
    ".strings": lambda values: "".join(f'"{k}" = "{v}";\n' for k, v in values.items()),
    ".properties": lambda values: "".join(f"{k}={v}\n" for k, v in values.items()),
}
READERS = {
    ".json": json.loads,
    ".xml": lambda text: {
        child.get("name"): [item.text for item in child] or child.text
        for child in etree.fromstring(text.encode())
    },
    ".strings": lambda text: dict(line.split('"')[1::2] for line in text.splitlines()),
    ".properties": lambda text: dict(line.split("=") for line in text.splitlines()),
}


def read(name):
    return READERS[Path(name).suffix](Path(name).read_text("utf-8"))


def edit(name, **changes):
    write(name, read(name) | changes)


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_changed_source_is_drafted_again_or_named_until_its_translator_acts(run, ending):
    source, output = f"en{ending}", f"de{ending}"
    write(source, {"a": "keep my notes", "b": "keep my songs", "c": "stay the same"})
    run(source, output)
    edit(output, b="Lieder behalten")
    edit(source, a="erase my notes", b="erase my songs")
    for _ in range(2):
        (named,) = run(source, output, redraft=True)["outdated"]
        assert f"{output}, key b " in named
        assert read(output) == {"a": "ERASE MY NOTES", "b": "Lieder behalten", "c": "STAY THE SAME"}
    edit(output, b="Lieder entfernen")
    assert run(source, output)["outdated"] == []
    before = snapshot()
    assert run(source, output)["passed_over"] == {"draft": 2, "translated": 1}
    assert snapshot() == before
    assert b"songs" not in before[Path(f".{output}.knnmt")].lower()


def test_a_change_in_a_source_s_markup_alone_is_a_change(run):
    for address in ("old", "new"):
        write("en.xml", {"a": f'see <a href="{address}">this</a>'})
        run("en.xml", "de.xml")
    assert 'SEE <a href="new">THIS</a>' in Path("de.xml").read_text()


def test_redraft_replaces_only_unedited_drafts(run, engine):
    engine.stored = {"c c": Pair("c c", "Treffer", "c"), "d d": Pair("d d", "Fremd", "elsewhere")}
    write("en.json", {key: f"{key} {key}" for key in "abcde"})
    run("en.json", "de.json", accept_matches=True)
    edit("de.json", b="Meins")
    engine.stored, engine.suffix, engine.failing = {}, "2", {"e e"}
    run("en.json", "de.json", redraft=True)
    assert read("de.json") == {"a": "A A2", "b": "Meins", "c": "Treffer", "d": "D D2", "e": "E E"}


def test_an_outdated_draft_gives_way_to_its_source_and_is_tried_again(run, engine):
    write("en.json", {"a": "Keep", "b": "Open"})
    run("en.json", "de.json")
    edit("en.json", a="Erase")
    engine.failing = {"Erase"}
    run("en.json", "de.json")
    assert read("de.json")["a"] == "Erase"
    engine.failing = set()
    run("en.json", "de.json")
    assert read("de.json")["a"] == "ERASE"


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        ({"a": "Night Shift", "b": "Photo Booth"}, {"a": "Night Shift", "b": "Photo Booth"}),
        ({"a": "Night Shift", "b": "shut it now"}, {"a": "NIGHT SHIFT", "b": "SHUT IT NOW"}),
        ({"a": "Save", "b": "Cancel"}, {"a": "SAVE", "b": "CANCEL"}),
    ],
)
def test_a_copy_of_the_source_is_a_starting_point_unless_it_holds_only_names(
    run, existing, expected
):
    write("en.json", existing)
    write("de.json", existing)
    for _ in range(2):
        run("en.json", "de.json", redraft=True)
        assert read("de.json") == expected


def test_a_draft_that_a_person_put_back_into_english_stays(run):
    write("en.json", {"slogan": "just play it", "b": "open the door"})
    run("en.json", "de.json")
    edit("de.json", slogan="just play it")
    run("en.json", "de.json", redraft=True)
    assert read("de.json")["slogan"] == "just play it"


def test_a_copied_arb_file_gets_the_target_s_code(run):
    for name in ("app_en.arb", "app_de.arb"):
        write(name, '{"@@locale": "en", "a": "open the door"}')
    run("app_en.arb", "app_de.arb")
    assert Path("app_de.arb").read_text() == '{"@@locale": "de", "a": "OPEN THE DOOR"}'


def test_a_copy_s_singular_is_not_taken_for_a_translation(run):
    write("en.json", {"f_one": "just one cat", "f_other": "{{count}} cats"})
    shutil.copy("en.json", "ru.json")
    run("en.json", "ru.json", **{"data.tgt": "ru", "model.prefix": ""})
    assert list(read("ru.json").values()) == ["{{COUNT}} CATS"] * 4


@pytest.mark.parametrize("ending", [".json", ".xml"])
def test_an_array_s_translations_follow_their_sources(run, ending):
    source, output = f"en{ending}", f"de{ending}"
    write(source, {"l": ["red", "green", "blue", "grey"]})
    run(source, output)
    write(output, {"l": ["Rot", "GREEN", "Blau", "GREY"]})
    write(source, {"l": ["pink", "blue", "red", "grey"]})
    assert run(source, output)["outdated"] == []
    assert read(output) == {"l": ["PINK", "Blau", "Rot", "GREY"]}
    write(source, {"l": ["pink", "red", "grey"]})
    for _ in range(2):
        assert len(run(source, output)["outdated"]) == 1
        assert read(output) == {"l": ["PINK", "Rot", "GREY", "Blau"]}


def test_items_of_several_texts_move_as_a_whole_and_by_id_where_they_have_one(run):
    first, second = ({"q": f"why {word}", "more": "read on"} for word in ("a", "b"))
    write("en.json", {"faq": [first], "ids": [{"id": "x", "t": "ex"}, {"id": "y", "t": "why"}]})
    write("de.json", {"faq": [{"q": "Wieso", "more": "Mehr"}], "ids": [{"id": "y", "t": "Warum"}]})
    run("en.json", "de.json")
    edit("en.json", faq=[second, first])
    run("en.json", "de.json")
    assert read("de.json") == {
        "faq": [{"q": "WHY B", "more": "READ ON"}, {"q": "Wieso", "more": "Mehr"}],
        "ids": [{"id": "x", "t": "EX"}, {"id": "y", "t": "Warum"}],
    }


@pytest.mark.parametrize("ending", [".json", ".xml"])
def test_an_unrecorded_array_of_another_length_is_named_and_not_guessed_at(run, ending):
    source, output = f"en{ending}", f"de{ending}"
    write(source, {"l": ["zero", "one", "two"]})
    write(output, {"l": ["eins", "zwei"]})
    (named,) = run(source, output)["outdated"]
    assert "array l has 2" in named and read(output) == {"l": ["eins", "zwei"]}
    write(output, {"l": ["", "eins", "zwei"]})
    assert run(source, output)["outdated"] == []
    assert read(output) == {"l": ["ZERO", "eins", "zwei"]}


def test_a_key_whose_place_is_taken_is_named(run):
    write("en.json", {"menu": {"open": "open it"}})
    write("de.json", {"menu": "Menü"})
    assert "key menu/open cannot be added" in run("en.json", "de.json")["outdated"][0]
    assert read("de.json") == {"menu": "Menü"}


@pytest.mark.parametrize("renames_before_the_kill", range(3))
@pytest.mark.parametrize("is_edited_after", [False, True])
def test_a_kill_between_output_and_record_loses_nothing(
    run, engine, monkeypatch, renames_before_the_kill, is_edited_after
):
    write("en.json", {"a": "old a", "b": "old b", "c": "old c"})
    run("en.json", "de.json")
    edit("de.json", b="Meins")
    edit("en.json", a="new a", c="new c")
    renames, replace = iter(range(renames_before_the_kill)), Path.replace

    def dying(draft, target):
        if next(renames, None) is None:
            raise Killed
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", dying)
        run("en.json", "de.json")
    if is_edited_after:  # a person types the very words that the killed job had drafted
        edit("de.json", c="NEW C", b="Noch meins")
    engine.suffix = "2"
    run("en.json", "de.json", redraft=True)
    values = read("de.json")
    if is_edited_after:
        assert (values["a"][:5], values["b"], values["c"]) == ("NEW A", "Noch meins", "NEW C")
    else:
        assert values == {"a": "NEW A2", "b": "Meins", "c": "NEW C2"}


@pytest.mark.parametrize(
    ("record", "message"), [("<<<<<<< HEAD", "damaged"), ('{"format": 2}', "Upgrade")]
)
def test_a_record_that_cannot_be_read_stops_the_job(run, record, message):
    write("en.json", {"a": "open it"})
    write("de.json", {"a": "Meins"})
    write(".de.json.knnmt", record)
    with pytest.raises(UserError, match=message):
        run("en.json", "de.json")


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("res/values/strings.xml", "res/values-fr/strings.xml"),
        ("res/values/strings.xml", "res/values-b+sr+Latn/strings.xml"),
        ("res/values/strings.xml", "res/values-it-rCH-night/strings.xml"),
        ("Base.lproj/a.strings", "zh-Hans.lproj/a.strings"),
        ("messages.properties", "messages_fr.properties"),
        ("messages.properties", "messages_it.properties"),
        ("a.json", "fr.json"),
        ("a.json", "pt-br.json"),
        ("a.json", "a.es_MX.json"),
        ("en.json", "id.json"),
        ("a.json", "locales/it/a.json"),
        ("en/a.json", "no/a.json"),
        ("a.json", "en.json"),
    ],
)
def test_an_output_whose_path_names_another_language_is_refused(run, source, output):
    write(source, {"a": "open it"})
    with pytest.raises(UserError, match=r"names the language .* data\.tgt is de"):
        run(source, output)
    assert not Path(output).exists()


@pytest.mark.parametrize(
    "output",
    [
        *("it/a.json", "id.json", "user_id.json", "to-do.json", "out/new.json", "en-de.json"),
        *(
            "fr/de.json",
            "de-AT/id.json",
            "values-night/a.json",
            "values-car/a.json",
            "a_en_de.json",
        ),
    ],
)
def test_a_name_that_only_looks_like_a_language_is_accepted(run, output):
    write("a.json", {"a": "open it"})
    run("a.json", output)
    assert read(output) == {"a": "OPEN IT"}


def test_an_output_whose_content_or_record_names_another_language_is_refused(run):
    write("a.json", {"a": "open it"})
    write("named.json", {"@@locale": "fr"})
    run("a.json", "recorded.json", **{"data.tgt": "fr"})
    for output in ("named.json", "recorded.json"):
        with pytest.raises(UserError, match="holds translations for fr"):
            run("a.json", output)


def test_an_existing_output_is_not_read_in_the_input_s_encoding(run):
    write("en.properties", "a=the café\nb=the door\n".encode("latin-1"))
    write("de.properties", "b=Tür\n")
    for _ in range(2):
        run("en.properties", "de.properties", input_encoding="iso-8859-1")
        assert Path("de.properties").read_text("utf-8") == "b=Tür\na=THE CAFÉ\n"
    write("de.properties", "b=Tür\n".encode("latin-1"))
    with pytest.raises(UserError, match="is not UTF-8"):
        run("en.properties", "de.properties", input_encoding="iso-8859-1")


def test_an_output_in_ascii_stays_in_ascii(run):
    write("en.properties", "a=the café\n")
    write("de.properties", "b=T\\u00FCr\n")
    run("en.properties", "de.properties")
    assert Path("de.properties").read_bytes() == b"b=T\\u00FCr\na=THE CAF\\u00C9\n"


def bilingual(ending, first):
    """A file whose first entry has this translation, and whose second has none."""
    entry, file = {
        ".po": ('msgid "{0}"\nmsgstr "{1}"\n\n', po_of),
        ".ts": ("<message><source>{0}</source><translation>{1}</translation></message>", qt_of),
        ".xlf": (
            '<trans-unit id="{0}"><source>{0}</source><target>{1}</target></trans-unit>',
            xliff_of,
        ),
    }[ending]
    return file(entry.format("open it", first) + entry.format("shut it", ""))


@pytest.mark.parametrize("ending", [".po", ".ts", ".xlf", *WRITERS])
@pytest.mark.parametrize("output", ["out", "in"])
def test_a_translation_that_is_saved_during_the_run_stays(run, engine, ending, output):
    def version(first):
        values = {"a": first or "open it", "b": "shut it"}
        return values if ending in WRITERS else bilingual(ending, first)

    write(f"in{ending}", version(""))
    engine.meanwhile = lambda: write(output + ending, version("Meins"))
    run(f"in{ending}", output + ending, overwrite=True)
    text = Path(output + ending).read_text()
    assert "Meins" in text and "SHUT IT" in text and "OPEN IT" not in text


def test_a_save_in_the_last_moment_stays_too(run, monkeypatch):
    write("in.po", bilingual(".po", ""))
    saves = [lambda: write("de.po", bilingual(".po", "Meins"))]
    monkeypatch.setattr("os.fsync", lambda _: saves and saves.pop()())
    run("in.po", "de.po")
    assert [unit.target for unit in pofile.parsefile("de.po").units[1:]] == ["Meins", "SHUT IT"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.properties", "a=the café\n"), ("a.txt", "a café\n")]
)
def test_a_file_that_was_translated_in_place_is_not_translated_twice(run, engine, name, text):
    write(name, text.encode("latin-1"))
    for engine.suffix in ("1", "2"):
        run(name, name, overwrite=True, input_encoding="iso-8859-1")
        assert Path(name).read_text("utf-8").endswith("CAFÉ1\n")


@pytest.mark.parametrize("ending", [".txt", ".md"])
def test_a_text_is_replaced_only_while_no_person_has_edited_it(run, engine, ending):
    source, output = f"a{ending}", Path(f"a.de{ending}")
    for text in ("first\n", "second\n"):
        write(source, text)
        run(source, output)
        assert output.read_text() == text.upper()
    Path(f".{output}.knnmt").unlink()
    run(source, output)  # without a record, the same text is known for the job's own
    for _ in ("with a record", "without one"):
        write(output, "Von mir\n")
        with pytest.raises(UserError, match="overwrite=true"):
            run(source, output)
        Path(f".{output}.knnmt").unlink(missing_ok=True)
        assert output.read_text() == "Von mir\n"
    run(source, output, overwrite=True)
    assert output.read_text() == "SECOND\n"
    write(source, "third\n")
    engine.meanwhile = lambda: write(output, "Gerade eben\n")
    with pytest.raises(UserError, match="stays as it is"):
        run(source, output, overwrite=True)
    assert output.read_text() == "Gerade eben\n"


def sentences(prefix, count):
    return {f"k{number}": f"{prefix} sentence number {number} of many" for number in range(count)}


def kill_at_call(engine, number):
    def meanwhile():
        if len(engine.calls) == number:
            engine.meanwhile = lambda: None
            raise Killed

    engine.meanwhile = meanwhile


def test_a_killed_folder_job_keeps_its_finished_files_and_carries_on(run, engine):
    files = {f"f{number:02}.json": sentences(number, 10) for number in range(30)}
    for name, values in files.items():
        write(f"in/{name}", values)
    kill_at_call(engine, 2)
    with pytest.raises(Killed):
        run("in", "out")
    translated = sum(map(len, engine.calls))
    assert len(engine.calls[0]) > 30  # several files share a call
    assert len(list(Path("out").glob("*.json"))) == translated // 10 > 0
    run("in", "out")
    assert sum(map(len, engine.calls)) == 300
    for name, values in files.items():
        assert read(f"out/{name}") == {key: text.upper() for key, text in values.items()}


@pytest.mark.parametrize(("change", "resumes"), [({}, True), ({"search.beam": 3}, False)])
def test_a_large_file_resumes_with_the_same_settings_only(
    run, engine, change, resumes, monkeypatch
):
    monkeypatch.setattr(Translate, "_largest_chunk", lambda _: 2_000)
    text = "".join(f"{line}\n" for line in sentences("a", 300).values())
    write("in.txt", text)
    kill_at_call(engine, 2)
    with pytest.raises(Killed):
        run("in.txt", "out.txt")
    assert not Path("out.txt").exists()
    (checkpoint,) = Path("cache").rglob("*.jsonl")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-5])  # its last segment is cut short
    run("in.txt", "out.txt", **change)
    assert Path("out.txt").read_text() == text.upper()
    assert (sum(map(len, engine.calls)) == 301) == resumes
    assert checkpoint.exists() != resumes


def test_a_bad_file_does_not_stop_the_others(engine, cli):
    write("in/a.strings", '"a" = "no end"')
    write("in/b.json", {"a": "open it"})
    write("in/c.json", {"a": "shut it"})
    write("in/values-fr/strings.xml", {"a": "Ouvrir"})
    write("out/c.json", "{half")
    status, _, err = cli(
        "stage=translate", "system=nmt", "input=in", "output=out", "output_dir=run"
    )
    assert (status, read("out/b.json")) == (1, {"a": "OPEN IT"})
    first, second = json.loads(Path("run/result.json").read_text())["failed"]
    assert "a.strings" in first and "out/c.json" in second
    assert "2 file(s) were not written" in err and "says that it is in fr" in err
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["b.json", "c.json"]


def test_a_memory_leaves_out_an_edit_that_may_be_older_than_its_source(run):
    def remembered():
        corpus = read_corpus("memory", Path("de.json"), Reading("en", "de"))
        return [pair[:2] for pair in corpus.pairs()]

    write("en.json", {"k": "Keep my files", "o": "Open it"})
    run("en.json", "de.json")
    edit("de.json", k="Meine Dateien behalten", o="Öffnen")
    edit("en.json", k="Delete my files")
    assert remembered() == [("Open it", "Öffnen")]
    run("en.json", "de.json")
    assert remembered() == [("Open it", "Öffnen")]
    edit("de.json", k="Meine Dateien löschen")
    assert ("Delete my files", "Meine Dateien löschen") in remembered()


@pytest.mark.parametrize("language", ["de", "ja"])
@pytest.mark.parametrize(
    "values",
    [
        {"step_one": "open it", "step_two": "shut {{count}} doors", "step_other": "else"},
        {"one": "open it", "few": "some", "other": "{{count}} doors"},
        {"step_one": "open it", "step_other": "else"},
    ],
)
def test_a_key_that_may_be_no_plural_form_stays(run, values, language):
    write("en.json", values)
    run("en.json", "out.json", **{"data.tgt": language, "model.prefix": ""})
    assert read("out.json") == {key: text.upper() for key, text in values.items()}


@pytest.mark.parametrize("ending", [".json", ".xml"])
def test_a_person_s_item_is_not_moved_onto_an_unrelated_source(run, ending):
    source, output = f"en{ending}", f"de{ending}"
    write(source, {"l": ["open it", "shut it"]})
    write(output, {"l": ["Öffnen", "Schließen"]})
    run(source, output)
    write(source, {"l": ["read it", "open it"]})
    (named,) = run(source, output)["outdated"]
    assert "source is gone" in named and read(output) == {"l": ["READ IT", "Öffnen", "Schließen"]}
    write(source, {"l": ["read it", "open it", "sell it"]})
    run(source, output)
    assert read(output) == {"l": ["READ IT", "Öffnen", "SELL IT", "Schließen"]}
    write(output, {"l": ["READ IT", "Öffnen", "Schließen"]})  # a person's own choice
    write(source, {"l": ["read it", "open it now", "sell it"]})
    assert len(run(source, output)["outdated"]) == 2
    assert read(output) == {"l": ["READ IT", "Öffnen", "Schließen"]}


@pytest.mark.parametrize("end", ["", "\n", "\r", "\r\n", "\n  "])
def test_a_dangling_continuation_does_not_swallow_the_next_key(run, end):
    write("en.properties", {"a": "human", "b": "open it"})
    write("de.properties", f"a=Mensch\\{end}")
    run("en.properties", "de.properties")
    values = read_document(Path("de.properties"), Reading("de", "en")).sources
    assert {value.key: value.text for value in values} == {"a": "Mensch", "b": "OPEN IT"}


@pytest.mark.parametrize(
    ("ending", "space"),
    [(".json", " "), (".strings", " "), (".xml", '" "'), (".properties", "\\ ")],
)
def test_a_person_s_space_is_a_translation(run, ending, space):
    write(f"en{ending}", {"a": "of the", "b": "open it"})
    write(f"de{ending}", {"a": space, "b": ""})
    for _ in range(2):
        run(f"en{ending}", f"de{ending}", redraft=True)
        assert read(f"de{ending}") == {"a": space, "b": "OPEN IT"}


def test_an_android_element_with_only_layout_in_it_is_empty(run):
    write("en.xml", {"a": "open it"})
    write("de.xml", {"a": "\n    "})
    run("en.xml", "de.xml")
    assert read("de.xml") == {"a": "OPEN IT"}


COMMENTED = {
    "a.xlf": (xliff_of, '<trans-unit id="1"><source>{}</source>{}</trans-unit>', "<note>{}</note>"),
    "b.xlf": (
        xliff2_of,
        '<unit id="1">{1}<segment><source>{0}</source></segment></unit>',
        "<notes><note>{}</note></notes>",
    ),
    "a.ts": (
        qt_of,
        '<message><source>{}</source>{}<translation type="unfinished"/></message>',
        "<translatorcomment>{}</translatorcomment>",
    ),
}


@pytest.mark.parametrize("name", COMMENTED)
@pytest.mark.parametrize("source", ["open it", "open it now"])
def test_a_note_on_an_untranslated_entry_stays(run, name, source):
    file, entry, note = COMMENTED[name]
    write(name, file(entry.format(source, "")))
    write(f"out/{name}", file(entry.format("open it", note.format("Anna: ask Bob"))))
    for _ in range(2):
        run(name, f"out/{name}")
        text = Path("out", name).read_text()
        assert text.count("Anna: ask Bob") == 1 and source.upper() in text


UNIT = '<trans-unit id="1" {}><source>open it</source></trans-unit>'.format


@pytest.mark.parametrize(
    ("source", "output"),
    [
        (xliff_of(UNIT("")), xliff_of(UNIT('translate="no"'))),
        (xliff_of(UNIT("")), xliff_of(f'<group translate="no">{UNIT("")}</group>')),
        (xliff_of(UNIT("")), xliff_of(UNIT('xmlns:mq="MQXliff" mq:locked="locked"'))),
        (trados_of(("open it", "", "")), trados_of(("open it", "", 'locked="true"'))),
    ],
    ids=["unit", "group", "memoQ", "Trados"],
)
def test_a_unit_that_the_output_locks_is_not_drafted(run, source, output):
    write("in.xlf", source)
    write("out.xlf", output)
    for _ in range(2):
        assert run("in.xlf", "out.xlf")["passed_over"] == {"locked": 1}
        assert "OPEN IT" not in Path("out.xlf").read_text()
