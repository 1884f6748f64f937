import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.splits import DataSettings, Domain
from knnmt_exp.corpus.tokens import length_batches
from knnmt_exp.decoding.segments import split_to_fit
from knnmt_exp.errors import UserError

GERMAN = "Größe\nzwei\n"


def read(folder, german, english=b"size\ntwo\n", **data):
    (folder / "text.en").write_bytes(english)
    (folder / "text.de").write_bytes(german)
    return Domain.downstream(DataSettings(train=folder / "text", **data), None)["train"]


@pytest.mark.parametrize(
    "saved",
    [
        GERMAN.rstrip().encode(),
        GERMAN.replace("\n", "\r\n").encode(),
        GERMAN.replace("\n", "\r").encode(),
        GERMAN.replace("\n", " \t\n").encode(),
        (GERMAN + "\n\n").encode(),
        GERMAN.encode("utf-8-sig"),
        GERMAN.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == Corpus.of("clean", ["size", "two"], ["Größe", "zwei"])


@pytest.mark.parametrize("separator", ["\u2028", "\x0c", "\x85", "\r"])
def test_an_odd_separator_inside_a_line_does_not_shift_the_alignment(tmp_path, separator):
    assert read(tmp_path, f"a{separator}b\nzwei\n".encode()).targets[1] == "zwei"


def test_other_encodings_are_named_not_guessed(tmp_path):
    with pytest.raises(UserError, match=r"text\.de is not utf-8.*data\.encoding"):
        read(tmp_path, GERMAN.encode("cp1252"))
    assert read(tmp_path, GERMAN.encode("cp1252"), encoding="windows-1252").targets[0] == "Größe"


def test_sides_of_different_lengths_are_refused_with_both_counts(tmp_path):
    with pytest.raises(UserError, match=r"text\.en has 2 lines and .*text\.de has 3"):
        read(tmp_path, b"a\nb\nc\n")


def test_an_empty_corpus_is_refused(tmp_path):
    with pytest.raises(UserError, match="no sentence pair"):
        read(tmp_path, b"", b"")


def test_blank_pairs_do_not_count_towards_a_limit(tmp_path):
    corpus = read(tmp_path, b"a\n\nb\nc\n", b"a\n\nb\nc\n", max_train=2)
    assert corpus.sources == ["a", "", "b"]


def test_named_corpora_replace_splits_and_never_mix_with_the_demo(root):
    data = DataSettings(root=root, test=root / "law" / "test.en")
    assert Domain.downstream(data, "it")["test"] == Domain.downstream(data, "law")["test"]
    alone = Domain.downstream(DataSettings(train=root / "it" / "train"), None)
    assert not alone.has("dev")
    with pytest.raises(UserError, match=r"data\.test="):
        alone["test"]


@pytest.mark.parametrize("name", [None, "lwa"])
def test_a_missing_domain_lists_those_there_are(root, name):
    with pytest.raises(UserError, match="it, law, medical"):
        Domain.downstream(DataSettings(root=root), name)


@pytest.mark.parametrize(("src", "tgt"), [("en", "de"), ("de", "en")])
def test_no_demo_source_is_in_two_splits(src, tgt):
    demo = Domain.downstream(DataSettings(src=src, tgt=tgt), None)
    sources = [source for split in ("train", "dev", "test") for source in demo[split].sources]
    assert len(sources) == len(set(sources)) > 2_000
    assert len(demo["test"]) == 300


@given(st.lists(st.integers(1, 50)), st.integers(1, 120))
def test_batches_hold_each_sentence_once_within_the_budget(lengths, budget):
    batches = length_batches(lengths, budget)
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * max(lengths[i] for i in b) <= budget for b in batches)


@given(st.text("ab .,\t。"), st.integers(1, 20))
def test_splitting_loses_no_text(text, room):
    pieces = split_to_fit(text, lambda piece: len(piece) <= room)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= room for piece in pieces)


def test_splitting_prefers_the_end_of_a_sentence():
    pieces = split_to_fit("One two. Three four, five six.", lambda piece: len(piece) <= 25)
    assert pieces == ["One two.", "Three four, five six."]
