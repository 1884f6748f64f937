"""Random models of WMT19's and opus-mt's sizes, with random text. They need no download."""

import io
import json
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import transformers

from knnmt_exp.artifacts.files import new_folder
from knnmt_exp.pipeline import Settings

VOCABULARY, MARIAN_VOCABULARY = 42_024, 58_101
OUTPUT_TOKENS = 30
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
WORDS = [chr(code) for code in range(0x4E00, 0x4E00 + 20_000)]  # one character, so one token


def settings_for(name: str, cache_dir: Path, pairs: int) -> Settings:
    folder = cache_dir / f"random-{name}-{pairs}"
    if not folder.exists():
        with new_folder(folder) as draft:
            torch.manual_seed(0)
            {"wmt19": _write_wmt19, "marian": _write_marian}[name](draft / "model")
            _write_text(draft / "random", pairs)
    return Settings.from_dict(
        {
            "cache_dir": cache_dir,
            "downstream": "random",
            "model": {"name": str(folder / "model"), "key_layer": "decoder_output"},
            "data": {"root": folder, "src": "de", "tgt": "en"},
            # Random weights never end a sentence, so every output is as long as the limit.
            "search": {"max_length_ratio": 0, "max_length_extra": OUTPUT_TOKENS},
        }
    )


def _write_marian(folder: Path) -> None:
    shape = {"d_model": 512, "activation_function": "swish", "scale_embedding": True}
    for stack in ("encoder", "decoder"):
        shape |= {f"{stack}_layers": 6, f"{stack}_attention_heads": 8, f"{stack}_ffn_dim": 2_048}
    config = transformers.MarianConfig(
        vocab_size=MARIAN_VOCABULARY, max_position_embeddings=512, **shape
    )
    network = transformers.MarianMTModel(config)
    network.final_logits_bias[0, config.eos_token_id] = -30
    network.generation_config.bad_words_ids = [[config.pad_token_id]]
    network.save_pretrained(folder)
    splitter, pieces, vocabulary = io.BytesIO(), folder / "words.spm", folder / "vocab.json"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(WORDS),
        model_writer=splitter,
        model_type="word",
        vocab_size=len(WORDS) + 3,
        character_coverage=1.0,
        minloglevel=2,
    )
    pieces.write_bytes(splitter.getvalue())
    tokens = ["</s>", "<unk>", *(f"▁{word}" for word in WORDS)]
    tokens += [*(f"▁unused{i}" for i in range(MARIAN_VOCABULARY - len(tokens) - 1)), "<pad>"]
    vocabulary.write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    files = map(str, (pieces, pieces, vocabulary))
    transformers.MarianTokenizer(*files, source_lang="de", target_lang="en").save_pretrained(folder)


def _write_wmt19(folder: Path) -> None:
    config = transformers.FSMTConfig(
        langs=["de", "en"],
        src_vocab_size=VOCABULARY,
        tgt_vocab_size=VOCABULARY,
        encoder_layers=6,
        decoder_layers=6,
        encoder_ffn_dim=8_192,
        tie_word_embeddings=True,
    )
    transformers.FSMTForConditionalGeneration(config).save_pretrained(folder)
    tokens = SPECIAL + [f"{word}</w>" for word in WORDS]
    tokens += [f"unused{i}</w>" for i in range(VOCABULARY - len(tokens))]
    vocabulary, merges = folder / "vocab-src.json", folder / "merges.txt"
    vocabulary.write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    merges.touch()
    files = map(str, (vocabulary, vocabulary, merges))
    transformers.FSMTTokenizer(["de", "en"], *files).save_pretrained(folder)


def _write_text(folder: Path, pairs: int) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for split, count in (("train", pairs), ("dev", 200), ("test", 2_000)):
        # A stored end would cut an output short, so the targets go on past the limit.
        for language, shortest in (("de", 10), ("en", OUTPUT_TOKENS + 10)):
            lengths = random.integers(shortest, shortest + 30, count)
            lines = (
                " ".join(WORDS[i] for i in random.integers(len(WORDS), size=n)) for n in lengths
            )
            (folder / f"{split}.{language}").write_text("\n".join(lines), "utf-8")
