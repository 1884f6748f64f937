import json
from pathlib import Path

import pytest

from knnmt_exp import pipeline
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.scoring.documents import Layout
from tests import tiny
from tests.test_report import table_rows

PAIRS = tiny.pairs(9, seed=20)
METHODS = {
    "fixed": {"knn": {"lambda": 0.7}, "combiner": {"name": "fixed"}},
    "gated": {},
    "kmeans": {"knn": {"lambda": 0.7}, "combiner": {"name": "kmeans"}},
    "kok": {"combiner": {"name": "kok"}},
    "tuning": {"system": "finetuned", "online": {"lr": 0.003}},
}


@pytest.fixture
def post_edit(configure, tmp_path_factory):
    def run(*documents, **settings):
        folder = tmp_path_factory.mktemp("documents")
        for number, pairs in enumerate(documents):
            tiny.write_pairs(folder / f"report{number}", pairs)
        pipeline.online(
            configure(data={"test": str(folder)}, output_dir=str(folder / "out"), **settings)
        )
        return (folder / "out" / "hypotheses.txt").read_text().splitlines()

    return run


@pytest.mark.parametrize("method", METHODS)
def test_a_reference_affects_only_later_sentences(method, post_edit):
    source, target = PAIRS[2]
    before, after = (
        post_edit(PAIRS[:2] + [(source, reference)] * 5, **METHODS[method])
        for reference in (target, "pony jux vom cirq")
    )
    assert before[:3] == after[:3]
    assert before[3:] != after[3:]


@pytest.mark.parametrize("method", METHODS)
def test_documents_decoded_together_equal_documents_decoded_alone(method, post_edit):
    documents = [PAIRS[:3], [PAIRS[3], ("", ""), *PAIRS[4:7]]]
    alone = [line for pairs in documents for line in post_edit(pairs, **METHODS[method])]
    assert post_edit(*documents, **METHODS[method]) == alone


@pytest.mark.parametrize("method", ["fixed", "gated", "kok"])
def test_the_simulation_equals_an_editor_used_one_sentence_at_a_time(method, post_edit, configure):
    document, editor, expected = (
        [*PAIRS[:4], *((f"{source} day", target) for source, target in PAIRS[:4])],
        pipeline.post_editor(configure(**METHODS[method])),
        [],
    )
    for source, reference in document:
        expected.append(editor.translator.translate([source])[0].text)
        editor.accept(source, reference)
    simulated = post_edit(document, **METHODS[method])
    assert simulated == expected


def test_kok_leaves_the_first_two_sentences_to_the_model(post_edit):
    document = [PAIRS[0]] * 3
    kok, plain = post_edit(document, **METHODS["kok"]), post_edit(document, system="nmt")
    assert kok[:2] == plain[:2]
    assert kok[2] != plain[2]


@pytest.mark.parametrize("method", ["fixed", "kok"])
def test_a_saved_and_reloaded_memory_translates_the_same(method, configure, tmp_path):
    editor, reloaded = (pipeline.post_editor(configure(**METHODS[method])) for _ in range(2))
    sources = [source for source, _ in PAIRS[2:6]]
    untaught = reloaded.translator.translate(sources)
    assert all(editor.accept(*pair) for pair in PAIRS[:4])
    assert not editor.accept("the", " ")
    editor.save(tmp_path / "memory")
    reloaded.load(tmp_path / "memory")
    assert (
        reloaded.translator.translate(sources) == editor.translator.translate(sources) != untaught
    )
    assert reloaded.translate(sources[0]) == PAIRS[2][1]
    assert reloaded.accept(*PAIRS[5])


def test_a_memory_is_refused_by_another_model_and_a_wrong_file_is_named(
    configure, model_folder, tmp_path
):
    pipeline.post_editor(configure()).save(tmp_path / "memory")
    other = pipeline.post_editor(configure(model={"name": str(model_folder("t5", seed=1))}))
    with pytest.raises(UserError, match="belongs to"):
        other.load(tmp_path / "memory")
    with pytest.raises(UserError, match="not a memory"):
        other.load(model_folder("t5") / "model.safetensors")


def test_an_editor_writes_a_character_that_only_a_correction_taught_it(configure, tmp_path):
    settings = configure(**tiny.MEMORY_ALONE)
    editor, reloaded = pipeline.post_editor(settings), pipeline.post_editor(settings)
    editor.accept("the oil", "das Öl")
    editor.save(tmp_path / "memory")
    reloaded.load(tmp_path / "memory")
    assert reloaded.translate("the oil.") == "das Öl."


def test_an_editor_can_start_from_a_store(configure):
    exact = tiny.MEMORY_ALONE | {"search": {"max_length_ratio": 2}}
    editor = pipeline.post_editor(configure(online={"from_store": True}, **exact))
    stored = tiny.pairs(1, seed=0)[0]
    editor.accept("a day", "ein tag")
    assert (editor.translate(stored[0]), editor.translate("a day")) == (stored[1], "ein tag")


def test_documents_fall_into_the_papers_buckets():
    layout = Layout([Corpus.of("", ["a b"] * n, ["c"] * n) for n in (51, 50, 10, 1001)])
    assert layout.statistics() == {
        "0-50": {"documents": 2, "sentences": 30, "words": 60},
        "50-100": {"documents": 1, "sentences": 51, "words": 102},
        "1000+": {"documents": 1, "sentences": 1001, "words": 2002},
    }
    assert layout.by_length["50-100"] == list(range(51))
    assert len(layout.by_position["0-10"]) == 40


def test_real_t5_small_follows_a_correction_as_the_readme_shows(tmp_path):
    editor = pipeline.post_editor(pipeline.Settings(cache_dir=tmp_path))
    assert "Ordner" in editor.translate("Save the table in the folder.")
    editor.accept("Save the report in the folder.", "Sichere den Bericht im Ablagefach.")
    assert editor.translate("Save the table in the folder.") == "Sichere die Tabelle im Ablagefach."


def test_the_online_sweep_gives_the_papers_tables_with_one_true_row_a_system(cli, root):
    documents = f"data.test={root}/law/test,{root}/it/dev"
    status, out, err = cli(
        "sweep=online",
        documents,
        "knn.lambda=0.3",
        "online.cuts=[2,3]",
        "data.root=null",
        "downstream=null",
    )
    assert status == 0, err
    assert "0-50" in out
    result = json.loads(next(Path("multirun").glob("*/*/3/result.json")).read_text())
    assert (list(result["systems"]), result["downstream"]) == (["nmt", "knn", "kmeans"], "dev")
    assert result["documents"]["0-50"]["documents"] == 3  # of 2, 3 and 1 sentences
    assert cli("stage=report", "output_dir=report")[0] == 0
    rows = table_rows(Path("report/tables/online.md"), "it/dev: BLEU by the document")
    assert [row[0] for row in rows] == ["Pre-trained", "Online tuning", "kNN-MT", "kNN-KMeans-MT"]
    assert rows[-1][-1].strip("*") == f"{result['bleu']:.2f}"  # the average of one bucket
    assert table_rows(Path("report/tables/online.md"), "law/test: the documents")[0] == [
        "documents",
        "3",
    ]
    assert Path("report/figures/online-position.svg").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["combiner=kok"], "needs stage=online"),
        (["stage=online", "combiner=robust"], "starts empty"),
        (["stage=online", "system=revised"], "online.from_store=true"),
        (["stage=online", "data.test=data"], "holds no document"),
        (["stage=train_combiner", "combiner=gated"], "needs no training"),
        (["stage=tune", "combiner=adaptive"], "learns its own lambda"),
    ],
)
def test_a_method_in_the_wrong_place_is_refused(cli, overrides, message, builds):
    status, _, err = cli(*overrides)
    assert (status, builds) == (1, {})
    assert message in err
