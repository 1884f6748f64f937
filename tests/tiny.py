"""Tiny random models of every supported class, each with its real tokenizer, and text for them."""

import io
import json
import random
import string

import sentencepiece
import tokenizers
import torch
import transformers as hf

WIDTH = 32
LETTERS = string.ascii_lowercase + "."
PIECES = ["▁", *LETTERS, *(f"▁{letter}" for letter in "abdefghklmnst")]
FAMILIES = ["t5", "flan", "marian", "fsmt", "m2m100", "nllb", "mbart", "mbart50"]
DECODER_ONLY = ["llama", "qwen3", "gemma2", "gpt2"]
PLAIN = [*DECODER_ONLY, "mt5", "bart"]  # they run on transformers' own network
LEXICON = {
    "the": "das", "house": "haus", "is": "ist", "small": "klein", "old": "alt", "and": "und",
    "dog": "hund", "sees": "sieht", "water": "wasser", "not": "nicht", "good": "gut", "day": "tag",
}  # fmt: skip
MEMORY_ALONE = {"combiner": {"name": "fixed"}, "knn": {"lambda": 1, "k": 1}}
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
CHAT = (
    "{{ bos_token }}{% for turn in messages %}<{{ turn.role }}>\n{{ turn.content }}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<assistant>\n{% endif %}"
)


def pairs(count, seed):
    """Word-for-word translations with distinct sources."""
    chance, found = random.Random(seed), {}
    while len(found) < count:
        words = chance.choices(list(LEXICON), k=chance.randint(2, 6))
        found[" ".join(words)] = " ".join(LEXICON[word] for word in words)
    return list(found.items())


def write_pairs(stem, pairs):
    stem.parent.mkdir(parents=True, exist_ok=True)
    for language, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        stem.with_name(f"{stem.name}.{language}").write_text("\n".join(lines) + "\n", "utf-8")
    return stem


def write_domain(folder, seed, train=30, held_out=6):
    found = pairs(train + 2 * held_out, seed)
    write_pairs(folder / "train", found[:train])
    write_pairs(folder / "dev", found[train:-held_out])
    write_pairs(folder / "test", found[-held_out:])


def _json(path, tokens):
    path.write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return str(path)


def _sentencepiece(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*LEXICON, *LEXICON.values(), LETTERS]),
        model_writer=model,
        model_type="char",
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (folder / "letters.spm").write_bytes(model.getvalue())
    return str(folder / "letters.spm")


def _unigram(tokens):
    return [(token, -1.0) for token in tokens]


def _chat_tokenizer(family):
    """Gemma's spells spaces as sentencepiece does, the others' as bytes. GPT-2's cannot chat."""
    spaces = tokenizers.pre_tokenizers, tokenizers.decoders
    if family == "gemma2":
        pieces, merges = ["▁", *string.printable.replace(" ", ""), "▁d"], [("▁", "d")]
        spaces = [each.Metaspace(prepend_scheme="first") for each in spaces]
    else:
        pieces, merges = [*string.printable[:94], "Ġ", "Ċ", "Ġd"], [("Ġ", "d")]
        spaces = [spaces[0].ByteLevel(add_prefix_space=False), spaces[1].ByteLevel()]
    vocabulary = {token: i for i, token in enumerate(SPECIAL + pieces)}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer, backend.decoder = spaces
    backend.add_special_tokens(["<user>", "<assistant>", "<end>"])
    named = dict(zip(("bos_token", "pad_token", "eos_token"), SPECIAL, strict=False))
    chat = {} if family == "gpt2" else {"chat_template": CHAT}
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **named, **chat)


def _tokenizer(family, folder):
    if family in DECODER_ONLY:
        return _chat_tokenizer(family)
    if family in ("t5", "flan", "mt5", "bart"):
        return hf.T5Tokenizer(vocab=_unigram(["<pad>", "</s>", "<unk>", *PIECES]), extra_ids=0)
    if family == "marian":
        letters = _sentencepiece(folder)
        vocabulary = _json(folder / "v.json", ["</s>", "<unk>", *PIECES, "<pad>"])
        return hf.MarianTokenizer(letters, letters, vocabulary, source_lang="en", target_lang="de")
    if family == "fsmt":
        pieces = [*LETTERS, *(f"{letter}</w>" for letter in LETTERS)]
        (folder / "m.txt").touch()
        source = _json(folder / "s.json", SPECIAL + pieces)
        target = _json(folder / "t.json", SPECIAL + pieces[::-1])  # other ids than the source's
        return hf.FSMTTokenizer(["en", "de"], source, target, str(folder / "m.txt"))
    if family == "m2m100":
        vocabulary = _json(folder / "v.json", SPECIAL + PIECES)
        languages = [f"__{code}__" for code in "en ha is ja cs ru zh de".split()]  # noqa: SIM905
        return hf.M2M100Tokenizer(
            vocabulary,
            _sentencepiece(folder),
            language_codes="wmt21",
            additional_special_tokens=languages,
        )
    if family == "nllb":
        vocabulary = {token: i for i, token in enumerate([*SPECIAL, "▁", *LETTERS])}
        languages = ["fra_Latn", "eng_Latn", "deu_Latn"]
        return hf.NllbTokenizer(vocab=vocabulary, merges=[], extra_special_tokens=languages)
    kind = hf.MBartTokenizer if family == "mbart" else hf.MBart50Tokenizer
    return kind(vocab=_unigram(SPECIAL + PIECES))


def _config(family, tokenizer):
    size = max(tokenizer.get_vocab().values()) + 1
    if family in DECODER_ONLY:
        shape = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
        if family != "gpt2":
            shape |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
        if family == "gemma2":
            shape |= {"sliding_window": 24, "final_logit_softcapping": 5.0}
        ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
        return hf.AutoConfig.for_model(family, vocab_size=size, **ids, **shape)
    if family in ("t5", "flan", "mt5"):
        flan = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        return (hf.MT5Config if family == "mt5" else hf.T5Config)(
            vocab_size=size + 3,  # as in the real ones, there are more logits than tokens
            d_model=WIDTH,
            d_kv=6,
            d_ff=48,
            num_layers=2,
            num_heads=4,
            decoder_start_token_id=0,
            task_specific_params={"translation_en_to_de": {"prefix": "de. "}},
            **(flan if family == "flan" else {}),
        )
    shape = {"d_model": WIDTH, "max_position_embeddings": 128, "scale_embedding": True}
    for stack in ("encoder", "decoder"):
        shape |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 4, f"{stack}_ffn_dim": 48}
        shape |= {f"{stack}_layerdrop": 0.0}
    if family == "fsmt":
        return hf.FSMTConfig(langs=["en", "de"], src_vocab_size=size, tgt_vocab_size=size, **shape)
    if family == "marian":
        ids = {"pad_token_id": size - 1, "decoder_start_token_id": size - 1, "eos_token_id": 0}
        return hf.MarianConfig(vocab_size=size, **ids, **shape)
    if family == "bart":
        ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 1, "bos_token_id": 2}
        return hf.BartConfig(vocab_size=size, **ids, **shape)
    kind = hf.M2M100Config if family in ("m2m100", "nllb") else hf.MBartConfig
    return kind(vocab_size=size, **shape)


def loader(family):
    return hf.AutoModelForCausalLM if family in DECODER_ONLY else hf.AutoModelForSeq2SeqLM


def write_model(folder, family, seed=0):
    scratch = folder / "scratch"
    scratch.mkdir(parents=True)
    tokenizer = _tokenizer(family, scratch)
    torch.manual_seed(seed)
    network = loader(family).from_config(_config(family, tokenizer))
    _scramble(network, tokenizer)
    if family == "marian":
        network.generation_config.bad_words_ids = [[tokenizer.pad_token_id]]
        network.generation_config.renormalize_logits = True
    if family == "bart":
        network.generation_config.forced_bos_token_id = 2
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@torch.no_grad()
def _scramble(network, tokenizer):
    """Default weights repeat one token for ever, and hide a forgotten bias or norm."""
    for name, weight in network.named_parameters():
        if "embed_positions" in name and network.config.model_type != "mbart":
            continue
        weight.normal_(
            1.0 if ("norm" in name or "ln_" in name) and name.endswith("weight") else 0.0, 0.25
        )
        if weight.ndim == 2 and len(weight) >= len(tokenizer) and "positions" not in name:
            weight[tokenizer.pad_token_id] = 0
            weight[tokenizer.eos_token_id] *= 2
    if hasattr(network, "final_logits_bias"):
        network.final_logits_bias.normal_(0, 0.3)
