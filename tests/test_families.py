"""Every model family against transformers' own forward pass and `generate`, in fp32."""

import shutil
import socket
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.families.t5 import T5
from knnmt_exp.nmt.forced import forced_states, logits, make_batch
from knnmt_exp.nmt.languages import Direction, closest_code, required_code
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.tokenizer import Tokenizer
from tests import tiny

EN_DE = Direction("en", "de")
SOURCES, TARGETS = zip(*tiny.pairs(6, seed=7), strict=True)
LANGUAGE_TOKENS = {"m2m100": "__de__", "nllb": "deu_Latn", "mbart": "de_DE", "mbart50": "de_DE"}
each_family = pytest.mark.parametrize("family", tiny.FAMILIES)


def load(folder):
    return Model(find_checkpoint(str(folder)), EN_DE, Runtime())


@each_family
@torch.inference_mode()
def test_stepwise_states_equal_teacher_forced_ones(family, model_folder):
    model = load(model_folder(family))
    tokenizer, decoder = model.tokenizer, model.decoder
    sources, targets = tokenizer.encode_sources(SOURCES), tokenizer.encode_targets(TARGETS)
    batch = make_batch(sources, targets, tokenizer.prompt, tokenizer.pad)
    inputs = batch.decoder_input[:, len(tokenizer.prompt) - 1 :]
    session = decoder.start(sources, beams=1, max_length=inputs.shape[1])
    steps = [session.step(column[:, None]) for column in inputs.T]
    for layer in ("ffn_input", "decoder_output"):
        stepwise = torch.stack([step.state(layer) for step in steps], 1)
        real = torch.cat([row[: len(ids)] for row, ids in zip(stepwise, targets, strict=True)])
        torch.testing.assert_close(
            real, forced_states(model.network, batch)[layer], atol=2e-4, rtol=2e-4
        )
    whole = model.network(
        input_ids=batch.source,
        attention_mask=batch.source_mask,
        decoder_input_ids=batch.decoder_input,
        use_cache=False,
    ).logits.flatten(0, 1)
    torch.testing.assert_close(logits(model.network, real), whole[batch.places], atol=1e-3, rtol=0)
    found = dict(model.force([*sources, sources[0]], [*targets, []], "decoder_output"))
    assert sorted(found) == list(range(len(targets)))
    keys, confidence, best, best_confidence = map(
        torch.cat, zip(*(found[i] for i in sorted(found)), strict=True)
    )
    scores = whole[batch.places]
    if family == "marian":
        scores[:, tokenizer.pad] = -torch.inf
    expected = scores.log_softmax(1)
    torch.testing.assert_close(keys.float(), real, atol=1e-2, rtol=1e-2)
    of_labels = expected.gather(1, batch.labels[:, None])[:, 0]
    torch.testing.assert_close(confidence, of_labels, atol=1e-3, rtol=0)
    torch.testing.assert_close(best_confidence, expected.amax(1), atol=1e-3, rtol=0)
    assert best.tolist() == expected.argmax(1).tolist()


@each_family
@pytest.mark.parametrize(("beam", "penalty"), [(1, 1.0), (4, 1.0), (3, 0.6)])
def test_lambda_zero_gives_the_output_of_generate(family, beam, penalty, model_folder, configure):
    translator = pipeline.translator(
        configure(
            model={"name": str(model_folder(family))},
            knn={"lambda": 0},
            search={"beam": beam, "length_penalty": penalty, "max_length_ratio": 0.5},
        )
    )
    tokenizer = translator.model.tokenizer
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model_folder(family))
    sources, (start, *forced) = tokenizer.encode_sources(SOURCES), tokenizer.prompt
    expected = [
        network.generate(
            input_ids=torch.tensor([source]),
            attention_mask=torch.ones(1, len(source), dtype=torch.long),
            num_beams=beam,
            length_penalty=penalty if beam > 1 else 1.0,
            early_stopping=False,
            max_new_tokens=translator.limit(source) + len(forced),
            decoder_start_token_id=start,
            forced_bos_token_id=forced[0] if forced else None,
            forced_eos_token_id=None,
        )[0, len(tokenizer.prompt) :].tolist()
        for source in sources
    ]
    assert translator.generate(sources) == expected
    assert len({tuple(ids) for ids in expected}) > 1


@each_family
@pytest.mark.parametrize("layer", ["ffn_input", "decoder_output"])
def test_lambda_one_returns_the_stored_target(family, layer, model_folder, configure):
    sources, targets = zip(*tiny.pairs(8, seed=0), strict=True)  # the start of it/train
    translator = pipeline.translator(
        configure(
            model={"name": str(model_folder(family)), "key_layer": layer},
            **tiny.MEMORY_ALONE,
            search={"beam": 4, "max_length_ratio": 2},
        )
    )
    assert tuple(line.text for line in translator.translate(sources)) == targets


@pytest.mark.parametrize("family", LANGUAGE_TOKENS)
def test_the_language_token_is_forced_and_never_stored(family, model_folder, configure):
    settings = configure(model={"name": str(model_folder(family))}, **tiny.MEMORY_ALONE)
    tokenizer = pipeline.translator(settings).model.tokenizer
    language = tokenizer.raw.convert_tokens_to_ids(LANGUAGE_TOKENS[family])
    assert tokenizer.prompt == ([language] if family == "mbart" else [tokenizer.eos, language])
    assert language not in pipeline.datastore(settings).values
    source = tokenizer.raw.convert_ids_to_tokens(tokenizer.encode_sources(["the"])[0])
    assert {"__en__", "eng_Latn", "en_XX"} & set(source)


@each_family
def test_a_fine_tuned_model_is_an_ordinary_folder(family, model_folder, configure):
    base = model_folder(family)
    folder = pipeline.finetune(configure(model={"name": str(base)}, finetune={"dropout": True}))
    _, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"]
    before, after = load(base), load(folder)
    assert after.fingerprint != before.fingerprint
    assert after.tokenizer.encode_targets(TARGETS) == before.tokenizer.encode_targets(TARGETS)


@each_family
def test_a_typed_end_token_does_not_end_a_target(family, model_folder):
    tokenizer = Tokenizer(find_checkpoint(str(model_folder(family))), EN_DE)
    (ids,) = tokenizer.encode_targets(["das </s> haus"])
    assert ids.index(tokenizer.eos) == len(ids) - 1


@each_family
def test_a_second_start_needs_no_network_from_transformers(
    family, model_folder, monkeypatch, tmp_path
):
    monkeypatch.setenv("KNNMT_NOTES_DIR", str(tmp_path))
    first = load(model_folder(family))
    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", None)
    second, raw = load(model_folder(family)), first.tokenizer.raw
    texts = [*SOURCES, "  a </s> € b. "]
    sources = second.tokenizer.encode_sources(texts)
    assert sources == raw([second.tokenizer.prefix + text for text in texts])["input_ids"]
    assert second.fingerprint == first.fingerprint
    before, after = (dict(model.force(sources, sources, "ffn_input")) for model in (first, second))
    torch.testing.assert_close(before, after, atol=0, rtol=0)


def test_a_cached_model_starts_with_no_request(model_folder, monkeypatch, tmp_path):
    repository, commit, calls = tmp_path / "models--tiny--t5", "a" * 40, []
    shutil.copytree(model_folder("t5"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *call, **_: pytest.fail(f"looked up {call}"))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: calls.append(address))
    model = load("tiny/t5")
    assert (model.checkpoint.id, calls) == (commit, [])
    assert model.fingerprint == load(model_folder("t5")).fingerprint


def test_an_encoder_is_refused_with_the_architectures_that_work(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"'bert'.*T5, Marian, FSMT, M2M100 and NLLB, mBART"):
        find_checkpoint(str(tmp_path))


@pytest.mark.parametrize(
    ("family", "message"),
    [("marian", "translates en to de"), ("fsmt", "translates en to de"), ("t5", "model.prefix")],
)
def test_the_wrong_direction_is_refused(family, message, model_folder):
    with pytest.raises(UserError, match=message):
        Tokenizer(find_checkpoint(str(model_folder(family))), Direction("de", "en"))


@pytest.mark.parametrize(
    ("language", "codes", "expected"),
    [
        ("de", ["en_XX", "de_DE"], "de_DE"),
        ("en", ["en_XX", "de_DE"], "en_XX"),
        ("DE", ["deu_Latn", "nld_Latn"], "deu_Latn"),
        ("zh", ["zho_Hant", "zho_Hans"], "zho_Hans"),
        ("no", ["nob_Latn", "dan_Latn"], "nob_Latn"),
        ("sv", ["nob_Latn", "dan_Latn"], None),
    ],
)
def test_language_codes_find_the_models_spelling(language, codes, expected):
    assert closest_code(language, codes) == expected


@pytest.mark.parametrize("family", ["t5", "fsmt"])
def test_each_token_knows_its_word(family, model_folder):
    tokenizer = Tokenizer(find_checkpoint(str(model_folder(family))), EN_DE)
    ids = tokenizer.encode_targets(["das haus."])[0]
    assert tokenizer.words(ids) == ["das"] * 3 + ["haus"] * 4 + ["", ""]


@pytest.mark.parametrize(
    ("language", "nllb", "mbart", "m2m100", "madlad"),
    [
        ("pt-BR", "por_Latn", "pt_XX", "pt", "pt"),
        ("fr_CA", "fra_Latn", "fr_XX", "fr", "fr_CA"),
        ("ko-KR", "kor_Hang", "ko_KR", "ko", "ko"),
        ("ps", "pbt_Arab", "ps_AF", "ps", "ps"),
        ("ar", "arb_Arab", "ar_AR", "ar", "ar"),
        ("fa", "pes_Arab", "fa_IR", "fa", "fa"),
        ("nb", "nob_Latn", None, "no", "no"),
        ("nn", "nno_Latn", None, None, None),
        ("ms", "zsm_Latn", None, "ms", "ms"),  # mBART has only Indonesian
        ("bs", "bos_Latn", None, "bs", None),  # and Croatian
        ("zh-TW", "zho_Hant", None, None, "zh_Hant"),
        ("sr@latin", None, None, None, None),
        ("pa-PK", None, None, None, None),  # which is written in Arabic letters
    ],
)
def test_a_model_s_code_has_the_language_and_script(language, nllb, mbart, m2m100, madlad):
    from transformers.models.m2m_100 import tokenization_m2m_100
    from transformers.models.mbart50 import tokenization_mbart50
    from transformers.models.nllb import tokenization_nllb

    some_of_madlad = "ar fa fr fr_CA hr id ko ms ms_Arab no pa ps pt sr zh zh_Hant zh_Latn"
    for expected, codes in (
        (nllb, tokenization_nllb.FAIRSEQ_LANGUAGE_CODES),
        (mbart, tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES),
        (m2m100, tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES["m2m100"]),
        (madlad, some_of_madlad.split()),
    ):
        if expected:
            assert required_code(language, codes) == expected
        else:
            with pytest.raises(UserError, match="has no language"):
                required_code(language, codes)


def test_t5_has_no_prefix_for_a_neighbour_of_its_languages():
    tasks = {"translation_en_to_de": {"prefix": "translate English to German: "}}
    config = SimpleNamespace(task_specific_params=tasks)
    assert "German" in T5().source_prefix(config, None, Direction("en-GB", "de_AT"))
    for language in ("lb", "gsw"):
        with pytest.raises(UserError, match=f"no task for en to {language}"):
            T5().source_prefix(config, None, Direction("en", language))
