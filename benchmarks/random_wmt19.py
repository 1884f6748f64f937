"""A random model of WMT19's size and random text for it, which need no download."""

import json
from pathlib import Path

import numpy as np
import torch
import transformers

from knnmt_exp.artifacts.files import new_folder
from knnmt_exp.pipeline import Settings

VOCABULARY = 42_024
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
WORDS = [chr(code) for code in range(0x4E00, 0x4E00 + 20_000)]  # one character, so one token


def settings_for(cache_dir: Path, pairs: int) -> Settings:
    folder = cache_dir / f"random-wmt19-{pairs}"
    if not folder.exists():
        with new_folder(folder) as draft:
            _write_model(draft / "model")
            _write_text(draft / "random", pairs)
    return Settings.from_dict(
        {
            "cache_dir": cache_dir,
            "downstream": "random",
            "model": {"name": str(folder / "model"), "key_layer": "decoder_output"},
            "data": {"root": folder, "src": "de", "tgt": "en"},
            # Random weights never end a sentence, so the limit stands in for its length.
            "search": {"max_length_ratio": 1, "max_length_extra": 1},
        }
    )


def _write_model(folder: Path) -> None:
    torch.manual_seed(0)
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
        lengths = random.integers(10, 40, count)
        for language in ("de", "en"):
            lines = (
                " ".join(WORDS[i] for i in random.integers(len(WORDS), size=n)) for n in lengths
            )
            (folder / f"{split}.{language}").write_text("\n".join(lines), "utf-8")
