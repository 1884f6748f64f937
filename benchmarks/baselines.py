"""The plain ways to do each job, as their libraries' manuals give them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.harness import seconds
from knnmt_exp.artifacts.files import new_folder
from knnmt_exp.decoding.translator import SearchSettings
from knnmt_exp.nmt.checkpoint import Checkpoint, pretrained
from knnmt_exp.nmt.forced import Batch, Ids, padded
from knnmt_exp.nmt.model import Model

Batches = Sequence[tuple[Ids, int]]  # sources, and their longest length limit


def timed(
    work: Callable[..., None], checkpoint: Checkpoint, device: torch.device, *job: Any
) -> float:
    """Seconds of `work(network, *job)` in fp32, without the loading."""
    network = pretrained("AutoModelForSeq2SeqLM", checkpoint, dtype=torch.float32)
    return seconds(partial(work, network.to(device), *job))


def generate(
    checkpoint: Checkpoint, device: torch.device, batches: Batches, search: SearchSettings
) -> tuple[float, Ids]:
    """The seconds of transformers' `generate` in fp32, and what it wrote."""
    network = pretrained("AutoModelForSeq2SeqLM", checkpoint, dtype=torch.float32).to(device)
    written = []

    def run() -> None:
        for sources, limit in batches:
            ids, mask = padded(sources, network.config.pad_token_id)
            found = network.generate(
                input_ids=ids.to(device),
                attention_mask=mask.long().to(device),
                num_beams=search.beam,
                length_penalty=search.length_penalty,
                early_stopping=False,
                max_new_tokens=limit,
            )
            written.extend(row[row != network.config.pad_token_id].tolist() for row in found[:, 1:])

    return seconds(run), written


def ctranslate2_run(
    model: Model, kind: str, batches: Batches, search: SearchSettings, folder: Path
) -> Callable[[], Ids]:
    """CTranslate2 with one worker a core, as ours has. Its model is kept under `folder`."""
    import ctranslate2

    tokenizer, runtime = model.tokenizer.raw, model.runtime
    converted = folder / f"ctranslate2-{model.checkpoint.id}"
    if not converted.exists():
        with new_folder(converted) as draft:
            converter = ctranslate2.converters.TransformersConverter(str(model.checkpoint.folder))
            converter.convert(str(draft), force=True)
    threads = {} if runtime.on_gpu else {"inter_threads": runtime.threads, "intra_threads": 1}
    engine = ctranslate2.Translator(
        str(converted), runtime.device.type, compute_type=kind, **threads
    )
    torch.set_num_threads(runtime.threads)  # CTranslate2 has set this thread's count to its own
    pieces = [([*map(tokenizer.convert_ids_to_tokens, ids)], limit) for ids, limit in batches]

    def run() -> Ids:
        pending = [
            engine.translate_batch(
                sources,
                beam_size=search.beam,
                length_penalty=search.length_penalty,
                max_decoding_length=limit,
                return_end_token=True,
                asynchronous=True,
            )
            for sources, limit in pieces
        ]
        best = (sentence.result().hypotheses[0] for batch in pending for sentence in batch)
        return [*map(tokenizer.convert_tokens_to_ids, best)]

    return run


def _logits(network: Any, batch: Batch) -> torch.Tensor:
    return network(
        input_ids=batch.source,
        attention_mask=batch.source_mask,
        decoder_input_ids=batch.decoder_input,
        use_cache=False,
    ).logits.flatten(0, 1)


def forward_pass(network: Any, batches: Sequence[Batch]) -> None:
    with torch.inference_mode():
        for batch in batches:
            _logits(network, batch.to(network.device))


def training_epoch(network: Any, batches: Sequence[Batch], dropout: bool) -> None:
    optimizer = torch.optim.Adam(network.train(dropout).parameters(), 1e-4)
    for batch in (batch.to(network.device) for batch in batches):
        labels = torch.full_like(batch.decoder_input, -100).flatten()
        labels[batch.places] = batch.labels
        loss = torch.nn.functional.cross_entropy(
            _logits(network, batch), labels, label_smoothing=0.1
        )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
