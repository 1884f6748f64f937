"""Following known translations, to see what a combiner would see at each token."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch
from torch import Tensor

from knnmt_exp.combiners.base import Evidence
from knnmt_exp.combiners.learned import Features, Learned
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.corpus.tokens import length_batches
from knnmt_exp.decoding.retrieval import Hypotheses, Retrieval
from knnmt_exp.nmt.forced import padded
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.progress import progress

T = TypeVar("T")
BATCH_TOKENS = 8_192


def follow(
    model: Model,
    retrieval: Retrieval,
    sources: Ids,
    targets: Ids,
    look: Callable[[Evidence, Tensor], T],
) -> Iterator[tuple[list[int], T]]:
    """For each step, its sentences and `look(evidence, labels)`, with a row for each of them."""
    device = model.runtime.device

    def run(batch: list[int]) -> list[tuple[list[int], T]]:
        batch = sorted(batch, key=lambda i: -len(targets[i]))  # so those that end are the last
        these = [sources[i] for i in batch]
        labels, real = padded([targets[i] for i in batch], 0)
        session = model.decoder.start(these, 1, labels.shape[1])
        hypotheses = Hypotheses(retrieval, model, these)
        tokens, seen = torch.full((len(batch), 1), model.tokenizer.prompt[-1], device=device), []
        for column, count in zip(labels.T.to(device), real.sum(0).tolist(), strict=True):
            if count < len(tokens):
                tokens = tokens[:count]
                session.keep(torch.arange(count, device=device))
                hypotheses.keep(torch.arange(count, device=device))
            evidence = hypotheses.evidence(tokens, session.step(tokens))
            seen.append((batch[:count], look(evidence, column[:count])))
            session.reorder(torch.zeros_like(tokens))
            tokens = column[:count, None]
        return seen

    lengths = (
        max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)
    )
    with progress("reading", len(sources), "pairs") as bar:
        for batch, seen in map_batches(run, length_batches(lengths, BATCH_TOKENS), model.runtime):
            yield from seen
            bar.update(len(batch))


def collect_features(model: Model, retrieval: Retrieval, sources: Ids, targets: Ids) -> Features:
    """What a learned combiner reads at each target token, with the token and its sentence."""
    combiner = retrieval.ready
    assert isinstance(combiner, Learned)

    def look(evidence: Evidence, labels: Tensor) -> Features:
        of_labels = evidence.prediction.log_probs(labels[:, None])[:, 0]
        features = combiner.features(evidence) | {"labels": labels, "label_log_probs": of_labels}
        return {name: values.cpu() for name, values in features.items()}

    steps = [
        features | {"sentences": torch.tensor(sentences)}
        for sentences, features in follow(model, retrieval, sources, targets, look)
    ]
    return {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
