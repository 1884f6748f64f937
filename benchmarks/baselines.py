"""The plain ways to do each job, as their libraries' manuals give them."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import transformers

from knnmt_exp.corpus.tokens import Tokens
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.nmt.checkpoint import Checkpoint
from knnmt_exp.nmt.forced import Ids, make_batch, padded
from knnmt_exp.nmt.tokenizer import Tokenizer, pretrained


def fp32_network(checkpoint: Checkpoint, device: torch.device) -> Any:
    return pretrained(transformers.AutoModelForSeq2SeqLM, checkpoint, dtype=torch.float32).to(
        device
    )


def _batches(like: Translator, sources: Ids) -> list[tuple[Ids, int]]:
    """The translator's own batches, each with its longest length limit."""
    batches = [[sources[i] for i in batch] for batch in like.batches(sources)]
    return [(batch, max(map(like.limit, batch))) for batch in batches]


def generate(network: Any, like: Translator, sources: Ids) -> None:
    for batch, limit in _batches(like, sources):
        ids, mask = padded(batch, like.model.tokenizer.pad)
        network.generate(
            input_ids=ids.to(network.device),
            attention_mask=mask.long().to(network.device),
            num_beams=like.search.beam,
            length_penalty=like.search.length_penalty,
            early_stopping=False,
            max_new_tokens=limit,
        )


def ctranslate2_runs(
    checkpoint: Checkpoint, like: Translator, sources: Ids
) -> dict[str, Callable[[], object]]:
    """CTranslate2 with one worker a core, as ours has."""
    import ctranslate2

    to_pieces = like.model.tokenizer.raw.convert_ids_to_tokens
    device, workers = like.model.runtime.device.type, torch.get_num_threads()
    threads = {"inter_threads": workers, "intra_threads": 1} if device == "cpu" else {}

    def run(engine: Any) -> list[Any]:
        pending = [
            engine.translate_batch(
                [to_pieces(ids) for ids in batch],
                beam_size=like.search.beam,
                length_penalty=like.search.length_penalty,
                max_decoding_length=limit,
                asynchronous=True,
            )
            for batch, limit in _batches(like, sources)
        ]
        return [sentence.result() for batch in pending for sentence in batch]

    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(checkpoint.location)
        converter.convert(folder, force=True)
        return {
            f"CTranslate2 {kind}": partial(
                run, ctranslate2.Translator(folder, device, compute_type=kind, **threads)
            )
            for kind in ("float32", "int8")
        }


def _forward(network: Any, tokenizer: Tokenizer, tokens: Tokens, sentences: Sequence[int]) -> Any:
    sources, targets = ([side[i] for i in sentences] for side in (tokens.sources, tokens.targets))
    batch = make_batch(sources, targets, tokenizer.prompt, tokenizer.pad).to(network.device)
    labels = torch.full_like(batch.decoder_input, -100)
    labels.view(-1)[batch.places] = batch.labels
    logits = network(
        input_ids=batch.source,
        attention_mask=batch.source_mask,
        decoder_input_ids=batch.decoder_input,
        use_cache=False,
    ).logits
    return logits, labels


@torch.inference_mode()
def forward_pass(network: Any, tokenizer: Tokenizer, tokens: Tokens, batch_tokens: int) -> None:
    for sentences in tokens.batches(batch_tokens):
        _forward(network, tokenizer, tokens, sentences)


def training_epoch(network: Any, tokenizer: Tokenizer, tokens: Tokens, batch_tokens: int) -> None:
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    for sentences in tokens.batches(batch_tokens):
        logits, labels = _forward(network, tokenizer, tokens, sentences)
        torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), label_smoothing=0.1
        ).backward()
        optimizer.step()
        optimizer.zero_grad()
