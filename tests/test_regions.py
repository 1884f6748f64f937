"""A memory gives only the wanted language, script and region, in every format."""

import json

import pytest

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading
from knnmt_exp.formats.languages import languages_in
from knnmt_exp.language.codes import closest_code, same_language
from tests.memories import po_of, qt_of, saved, saved_tree, table, tmx_of, tmx_unit, xliff_of


def catalog(code, target, source="Bike"):
    return po_of(f'msgid "{source}"\nmsgstr "{target}"\n', code)


def targets(named, tgt):
    return read_corpus("memory", named, Reading("en", tgt)).targets


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    "spellings",
    [
        ("sr", "sr_RS.UTF-8", "srp_Cyrl", "sr-Cyrl-RS"),
        ("sr@latin", "sr@Latn", "b+sr+Latn", "sr-SP-Latn", "sr-Latn-RS", "sh"),
        ("zh-TW", "zh-rTW", "zh-Hant", "zh_HK", "zho_Hant", "zh-CHT"),
        ("no", "nb_NO", "nob_Latn"),
        ("he", "iw", "HE-01"),
    ],
)
def test_spellings_of_one_language_match_each_other_and_no_neighbour(spellings):
    assert all(same_language(one, other) for one in spellings for other in spellings)
    neighbours = ("hr", "bs", "zh", "yue", "nn", "da", "yi", "", "C")
    assert not any(same_language(one, other) for one in spellings for other in neighbours)


@pytest.mark.parametrize(
    ("wanted", "codes", "closest"),
    [
        ("de", ["de-AT", "de-DE"], "de-DE"),
        ("de-AT", ["de-CH", "de"], "de"),
        ("es-MX", ["es-ES", "es", "es-419"], "es-419"),
        ("en-AU", ["en-US", "en-GB"], "en-GB"),
        ("ca-ES", ["ca@valencia", "ca"], "ca"),
        ("tw", ["aka_Latn", "twi_Latn"], "twi_Latn"),
    ],
)
def test_the_closest_code_does_not_depend_on_the_order(wanted, codes, closest):
    assert closest_code(wanted, codes) == closest_code(wanted, codes[::-1]) == closest


def test_a_newer_unit_of_another_region_is_left_out(tmp_path, caplog):
    swiss = tmx_unit(en="Bike", de_CH="Velo").replace("<tu>", '<tu changedate="20240101T000000Z">')
    units = tmx_unit(en="Bike", de_DE="Fahrrad") + swiss + tmx_unit(en="Tram", de_CH="Tram 2")
    path = saved(tmp_path / "a.tmx", tmx_of(units))
    corpus = read_corpus("memory", path, Reading("en", "de-DE"))
    assert (corpus.targets, corpus.dropped) == (["Fahrrad"], {"other_regions": 2})
    assert targets(path, "de") == ["Fahrrad"]
    assert targets(path, "de_CH") == ["Velo", "Tram 2"]
    assert not warnings(caplog)


FORMATS = {
    "{}.po": catalog,
    "{}/LC_MESSAGES/app.po": lambda code, text: catalog("", text),
    "app_{}.ts": lambda code, text: qt_of(
        f"<message><source>Bike</source><translation>{text}</translation></message>"
    ).replace("de_DE", code),
    "{}.xlf": lambda code, text: xliff_of(
        f"<trans-unit><source>Bike</source><target>{text}</target></trans-unit>", code
    ),
    "{}.tmx": lambda code, text: tmx_of(tmx_unit(**{"en": "Bike", code: text})),
    "{}.csv": lambda code, text: table([("Bike", text)], header=("en", code)),
    "{}.jsonl": lambda code, text: json.dumps({"translation": {"en": "Bike", code: text}}),
    "{}.json": lambda code, text: json.dumps({"bike": text}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_folder_gives_one_language_script_and_region(tmp_path, name, caplog):
    codes = ("bs", "hr", "sr", "sr@latin", "pt", "pt_BR", "pt_PT", "zh_CN", "zh_TW")
    files = {name.format(code): FORMATS[name](code, f"in {code}") for code in codes}
    saved_tree(tmp_path, files | {"en.json": '{"bike": "Bike"}'})
    for code in ("hr", "sr", "sr@latin", "pt", "pt_BR", "zh_TW"):
        assert targets(tmp_path, code) == [f"in {code}"]
    assert not warnings(caplog)
    assert targets(tmp_path, "zh-HK") == ["in zh_TW"]
    assert "holds nothing for zh-HK" in warnings(caplog)[0]
    with pytest.raises(UserError, match="holds no"):
        targets(tmp_path, "sl")


def test_a_file_s_name_adds_the_script_that_its_header_leaves_out(tmp_path):
    saved_tree(tmp_path, {"sr.po": catalog("sr", "Бицикл"), "sr@latin.po": catalog("sr", "Bicikl")})
    assert (targets(tmp_path, "sr"), targets(tmp_path, "sr-Latn")) == (["Бицикл"], ["Bicikl"])


def test_a_region_falls_back_on_its_language_and_unlabelled_pairs_always_count(tmp_path):
    files = {
        "a.po": catalog("de", "Fahrrad") + '\nmsgid "Door"\nmsgstr "Tür"\n',
        "b.po": catalog("de_CH", "Velo"),
        "c.po": catalog("de_DE", "Haus", "House"),
        "tm.tsv": "Wall\tWand\n",
    }
    saved_tree(tmp_path, files)
    assert targets(tmp_path, "de-CH") == ["Tür", "Velo", "Wand"]
    assert targets(tmp_path, "de-DE") == ["Fahrrad", "Tür", "Haus", "Wand"]


@pytest.mark.parametrize(
    ("heading", "code"),
    [
        ("Chinese (Traditional)", "zh-Hant"),
        ("Serbian (Latin)", "sr-Latn"),
        ("Brazilian Portuguese", "pt-BR"),
        ("Deutsch (Schweiz)", "de-CH"),
        ("Spanish (Latin America)", "es-419"),
        ("Norwegian Nynorsk", "nn"),
        ("English (UK)", "en-GB"),
        ("German (MT)", "de"),
        ("title_pt_BR", "pt_BR"),
        ("Target (de-CH)", "de-CH"),
        ("srp_Latn", "srp_Latn"),
    ],
)
def test_a_heading_names_its_script_and_region(heading, code):
    assert languages_in(heading) == [code]


def test_a_table_with_a_column_for_each_region(tmp_path):
    header = ("English", "Portuguese (Portugal)", "Portuguese (Brazil)")
    path = saved(tmp_path / "a.csv", table([("Train", "Comboio", "Trem")], header=header))
    assert (targets(path, "pt-PT"), targets(path, "pt-BR")) == (["Comboio"], ["Trem"])
