"""Run in COMET's environment: write a tiny random checkpoint, and print its Python API's scores."""

import json
import sys
from pathlib import Path

import pytorch_lightning
import tokenizers
import torch
import transformers
import yaml
from comet.models import RegressionMetric

folder, samples = Path(sys.argv[1]), json.load(sys.stdin)
encoder = folder / "encoder"
special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
pieces = [(piece, -1.0) for piece in [*special, "▁", *"abcdefghijklmnopqrstuvwxyz"]]
tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=3))
tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
transformers.XLMRobertaTokenizerFast(tokenizer_object=tokenizer).save_pretrained(encoder)
transformers.XLMRobertaConfig(
    vocab_size=len(pieces),
    hidden_size=16,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=32,
    max_position_embeddings=514,
).save_pretrained(encoder)

torch.manual_seed(0)
model = RegressionMetric(
    pretrained_model=str(encoder), hidden_sizes=[8], load_pretrained_weights=False
)
(folder / "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))
(folder / "checkpoints").mkdir()
checkpoint = {
    "state_dict": model.state_dict(),
    "hyper_parameters": dict(model.hparams),
    "pytorch-lightning_version": pytorch_lightning.__version__,
}
torch.save(checkpoint, folder / "checkpoints" / "model.ckpt")
print(json.dumps(model.predict(samples, gpus=0, num_workers=1, progress_bar=False).scores))
