"""Models with no lean step, against transformers' own forward pass and `generate`."""

import shutil

import pytest
import torch
import transformers

from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.tokenizer import Tokenizer
from tests import tiny

SOURCES, TARGETS = zip(*tiny.pairs(4, seed=0), strict=True)  # the start of it/train
each_family = pytest.mark.parametrize("family", tiny.PLAIN)


def load(folder, prefix="de: ", precision="fp32"):
    return Model(find_checkpoint(str(folder)), Direction("en", "de", prefix), Runtime(precision))


@pytest.fixture
def translator(model_folder, configure):
    def made(family, layer="ffn_input", **changes):
        model = {"name": str(model_folder(family)), "prefix": "de: ", "key_layer": layer}
        if family == "gpt2":
            model["prefix"] = None
        changes = {"data": {"max_train": 4}} | changes
        return pipeline.translator(configure(model=model, **changes))

    return made


@each_family
@torch.inference_mode()
def test_padded_steps_equal_teacher_forcing_and_the_forward_pass(family, model_folder):
    model = load(model_folder(family))
    tokenizer, decoder = model.tokenizer, model.decoder
    sources = tokenizer.encode_sources(SOURCES)
    targets = [ids[:5] for ids in tokenizer.encode_targets(TARGETS)]
    assert len({*map(len, sources)}) > 1
    session, forced = decoder.start(sources, 1, 5), decoder.force(sources, targets)
    inputs = torch.tensor([[tokenizer.prompt[-1], *ids[:-1]] for ids in targets])
    steps = [session.step(column[:, None]) for column in inputs.T]
    for layer in ("ffn_input", "decoder_output"):
        stepwise = torch.stack([step.state(layer) for step in steps], 1).flatten(0, 1)
        torch.testing.assert_close(stepwise, forced.state(layer), atol=2e-4, rtol=2e-4)
    assert not torch.allclose(forced.state("ffn_input"), forced.state("decoder_output"))
    network = tiny.loader(family).from_pretrained(model_folder(family))
    for i, (source, target) in enumerate(zip(sources, targets, strict=True)):
        read = [*tokenizer.prompt, *target[:-1]]
        if family in tiny.DECODER_ONLY:
            whole = network(torch.tensor([source + read]))
        else:
            whole = network(torch.tensor([source]), decoder_input_ids=torch.tensor([read]))
        labels = torch.tensor(target)[:, None]
        expected = whole.logits[0, -5:].log_softmax(1).gather(1, labels)
        found = forced.rows(slice(5 * i, 5 * i + 5)).log_probs(labels)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@each_family
@pytest.mark.parametrize("beam", [1, 3])
def test_lambda_zero_gives_the_output_of_generate(family, beam, translator, model_folder):
    search = {"beam": beam, "max_length_ratio": 0.2, "max_length_extra": 3}
    ours = translator(family, knn={"lambda": 0}, search=search)
    tokenizer, network = (
        ours.model.tokenizer,
        tiny.loader(family).from_pretrained(model_folder(family)),
    )
    sources, expected, ends = (
        tokenizer.encode_sources(SOURCES),
        [],
        [tokenizer.eos, *tokenizer.other_ends],
    )
    for text, source in zip(SOURCES, sources, strict=True):
        read, skipped, limit = source, len(tokenizer.prompt), ours.limit(source)
        if family == "gpt2":
            read = tokenizer.raw(f"English: {text}\nGerman:")["input_ids"]
        elif family in tiny.DECODER_ONLY:
            turns = [{"role": "user", "content": f"de: {text}"}]
            read = tokenizer.raw.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
        ids = network.generate(
            input_ids=torch.tensor([read]),
            attention_mask=torch.ones(1, len(read), dtype=torch.long),
            num_beams=beam,
            early_stopping=False,
            max_new_tokens=limit + skipped - 1,
            eos_token_id=ends,
            forced_eos_token_id=None,
        )[0, len(read) if family in tiny.DECODER_ONLY else skipped :].tolist()
        expected.append([tokenizer.eos if token in ends else token for token in ids])
    assert ours.generate(sources) == expected
    assert len({tuple(ids) for ids in expected}) > 1


@each_family
def test_lambda_one_returns_the_stored_target(family, translator):
    layer = "decoder_output" if family == "qwen3" else "ffn_input"
    ours = translator(family, layer, **tiny.MEMORY_ALONE, search={"max_length_ratio": 2})
    assert ours.translate(SOURCES) == [(target, False) for target in TARGETS]


def test_every_system_runs_on_a_decoder_only_model_and_its_store_travels(
    cli, model_folder, tmp_path
):
    model = (
        f"model.name={model_folder('llama')}",
        r"model.prefix=<{source}>\nde",
        "data.max_train=6",
    )
    status, out, err = cli(*model, "data.max_eval=2", "search.max_length_extra=1")
    assert (status, "revised" in out) == (0, True), err
    assert cli(*model, "stage=datastore", "system=knn_finetuned", "export=ours")[0] == 0
    tiny.write_pairs(tmp_path / "new", [("a day", "ein tag")])
    own = (f"model.name={tmp_path}/ours/model", "store=ours")
    assert cli("stage=add", *own, "input=new.en")[1] == "ours: 1 added, 7 stored\n"
    assert cli("stage=translate", *own, "input=new.en")[1] == "ein tag\n"


def test_a_plain_model_takes_new_weights_and_runs_in_bf16(model_folder):
    model, other = load(model_folder("llama"), precision="bf16"), load(model_folder("llama", 1))
    ids = model.tokenizer.encode_sources(SOURCES[:1])
    assert model.network.model.rotary_emb.inv_freq.dtype == torch.float32
    before = dict(model.force(ids, ids, "ffn_input"))[0].keys
    model.take_weights(other.network)
    ours, theirs = (dict(each.force(ids, ids, "ffn_input"))[0].keys for each in (model, other))
    assert (ours - theirs).abs().mean() < 0.05 < (before - theirs).abs().mean()


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt2"])
def test_a_users_text_stays_text_in_a_prompt(family, model_folder):
    tokenizer, typed = load(model_folder(family)).tokenizer, "das <end> {{x}} </s> {source}"
    (source,), (plain,) = tokenizer.encode_sources([typed]), tokenizer.encode_sources(["das"])
    special = set(tokenizer.raw.added_tokens_decoder)
    assert [i for i in source if i in special] == [i for i in plain if i in special]
    (target,) = tokenizer.encode_targets([typed.replace(" ", "\n", 1)])
    assert (tokenizer.decode(target), target.index(tokenizer.eos)) == (typed, len(target) - 1)
    words = tokenizer.words(tokenizer.encode_targets(["alt das"])[0])
    assert list(dict.fromkeys(filter(None, words))) == ["alt", "das"]


def test_the_best_fuzzy_matches_go_before_the_source_as_turns(translator):
    ours = translator("llama", retriever="none", search={"examples": 2})
    tokenizer, text = ours.model.tokenizer, f"{SOURCES[2]} day"
    sources = tokenizer.encode_sources([text])
    (prompt,) = ours.prompts([text], sources)
    shown = tokenizer.raw.decode(prompt + tokenizer.prompt)
    best = f"<user>\nde: {SOURCES[2]}<end>\n<assistant>\n{TARGETS[2]}<end>\n"
    assert shown.endswith(f"<end>\n{best}<user>\nde: {text}<end>\n<assistant>\n")
    assert (shown.count("<user>"), shown.count("<s>")) == (3, 1)
    alone = translator("llama", system="nmt")
    assert ours.generate(sources, [prompt]) == alone.generate(sources, [prompt])
    assert ours.translate([text]) != alone.translate([text])
    with pytest.raises(UserError, match="needs a decoder-only model"):
        translator("mt5", search={"examples": 1})


def test_madlad_is_told_its_target_language(model_folder, tmp_path):
    shutil.copytree(model_folder("t5"), tmp_path, dirs_exist_ok=True)
    raw = transformers.AutoTokenizer.from_pretrained(tmp_path)
    raw.add_tokens(["<2de>", "<2zh_Hant>"])
    raw.save_pretrained(tmp_path)
    checkpoint = find_checkpoint(str(tmp_path))
    assert Tokenizer(checkpoint, Direction("fr", "zh-TW")).prefix == "<2zh_Hant> "
    with pytest.raises(UserError, match="no language 'fi'"):
        Tokenizer(checkpoint, Direction("en", "fi"))


def test_a_model_that_cannot_work_is_refused(model_folder, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Nothing in this bart model says"):
        load(model_folder("bart"), prefix=None)
    with pytest.raises(UserError, match="Give a shorter"):
        load(model_folder("gpt2"), prefix="long " * 200)
    shutil.copytree(model_folder("llama"), tmp_path, dirs_exist_ok=True)
    transformers.AutoModel.from_pretrained(tmp_path).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"lacks weights .* lm_head"):
        load(tmp_path)
    # As if it kept its past somewhere else than in the cache, as recurrent models do.
    monkeypatch.setattr(transformers.DynamicCache, "reorder_cache", lambda *_: None)
    with pytest.raises(UserError, match="steps differ from its forward pass"):
        load(model_folder("llama")).decoder  # noqa: B018
