"""The plain ways to do each job, as their libraries' manuals give them."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from benchmarks.harness import seconds
from knnmt_exp.decoding.translator import SearchSettings
from knnmt_exp.nmt.checkpoint import Checkpoint, pretrained
from knnmt_exp.nmt.forced import Batch, Ids, padded

Batches = Sequence[tuple[Ids, int]]  # sources, and their longest length limit


def timed(
    work: Callable[..., None], checkpoint: Checkpoint, device: torch.device, *job: Any
) -> float:
    """Seconds of `work(network, *job)` in fp32, without the loading."""
    network = pretrained("AutoModelForSeq2SeqLM", checkpoint, dtype=torch.float32)
    return seconds(partial(work, network.to(device), *job))


def generate(network: Any, batches: Batches, search: SearchSettings) -> None:
    for sources, limit in batches:
        ids, mask = padded(sources, network.config.pad_token_id)
        network.generate(
            input_ids=ids.to(network.device),
            attention_mask=mask.long().to(network.device),
            num_beams=search.beam,
            length_penalty=search.length_penalty,
            early_stopping=False,
            max_new_tokens=limit,
        )


def ctranslate2_runs(
    checkpoint: Checkpoint, device: torch.device, batches: Batches, search: SearchSettings
) -> dict[str, Callable[[], object]]:
    """CTranslate2 with one worker a core, as ours has."""
    import ctranslate2

    to_pieces = pretrained("AutoTokenizer", checkpoint).convert_ids_to_tokens
    cores = torch.get_num_threads()
    threads = {"inter_threads": cores, "intra_threads": 1} if device.type == "cpu" else {}

    def run(engine: Any) -> list[Any]:
        pending = [
            engine.translate_batch(
                [to_pieces(ids) for ids in sources],
                beam_size=search.beam,
                length_penalty=search.length_penalty,
                max_decoding_length=limit,
                asynchronous=True,
            )
            for sources, limit in batches
        ]
        return [sentence.result() for batch in pending for sentence in batch]

    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(checkpoint.location).convert(
            folder, force=True
        )
        engines = {
            kind: ctranslate2.Translator(folder, device.type, compute_type=kind, **threads)
            for kind in ("float32", "int8")
        }
    torch.set_num_threads(cores)  # CTranslate2 has set this thread's count to its own
    return {f"CTranslate2 {kind}": partial(run, engine) for kind, engine in engines.items()}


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
