"""Why each token was chosen: the model's and the memory's view of it (Cao et al., Figure 1)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import NamedTuple

import jinja2
import torch

from knnmt_exp.decoding.stepper import Retrieval
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.part import Pair
from knnmt_exp.memory.trail import Trail
from knnmt_exp.nmt.forced import logits, make_batch, tap
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.progress import progress

MAX_SENTENCES = 50


class Memory(NamedTuple):
    retrieval: Retrieval
    origin: Callable[[int], tuple[Pair, int]]  # of an id: its pair, and its place in the target


@dataclass(frozen=True)
class Neighbour:
    source: str
    before: str
    token: str
    after: str
    distance: float
    weight: float
    agrees: bool


@dataclass(frozen=True)
class View:
    """What one memory makes of one token."""

    probability: float
    lambda_: float
    mixed: float
    neighbours: list[Neighbour]


@dataclass(frozen=True)
class Token:
    text: str
    probability: float  # the model's
    favourite: str  # the model's most probable token
    views: dict[str, View]


def explain(
    translator: Translator, memories: Mapping[str, Memory], sources: Sequence[str]
) -> list[list[Token]]:
    """Translate, then show every memory the states behind that one translation."""
    tokenizer = translator.model.tokenizer
    encoded = tokenizer.encode_sources(sources)
    if max(map(len, encoded)) > tokenizer.max_tokens // 2:
        raise UserError(
            f"stage=explain takes sentences of up to {tokenizer.max_tokens // 2} tokens. "
            "Put each on its own line."
        )
    explained = []
    with progress("explaining", len(sources), "sentences") as bar:
        for source, target in zip(encoded, translator.generate(encoded), strict=True):
            explained.append(_tokens(translator, memories, source, target))
            bar.update()
    return explained


@torch.inference_mode()
def _tokens(
    translator: Translator, memories: Mapping[str, Memory], source: list[int], target: list[int]
) -> list[Token]:
    model, tokenizer = translator.model, translator.model.tokenizer
    batch = make_batch([source], [target], tokenizer.prompt, tokenizer.pad).to(model.runtime.device)
    with tap(model.network, "decoder_output") as states:
        log_probs = logits(model.network, states(batch)).float().log_softmax(1)
    probabilities = log_probs.gather(1, batch.labels[:, None])[:, 0].exp().tolist()
    views: list[dict[str, View]] = [{} for _ in target]
    for name, (retrieval, origin) in memories.items():
        with tap(model.network, retrieval.owner.layer) as states:
            found = retrieval.memory.search(states(batch), retrieval.k)
        found = replace(found, trail=Trail.along(found.distances[:, :1]))
        shares = retrieval.combiner(found, log_probs)
        weights = shares / shares.sum(1, keepdim=True).clamp_min(1e-38)
        for i, token in enumerate(target):
            neighbours = [
                Neighbour(
                    *_in_context(tokenizer, *origin(int(found.ids[i, j]))),
                    distance=float(found.distances[i, j]),
                    weight=float(weights[i, j]),
                    agrees=int(found.tokens[i, j]) == token,
                )
                for j in found.valid[i].nonzero()[:, 0].tolist()
            ]
            lambda_, retrieved = (
                float(shares[i].sum()),
                sum(n.weight for n in neighbours if n.agrees),
            )
            mixed = lambda_ * retrieved + (1 - lambda_) * probabilities[i]
            views[i][name] = View(retrieved, lambda_, mixed, neighbours)
    favourites = map(str.strip, tokenizer.pieces(log_probs.argmax(1).tolist()))
    return list(map(Token, tokenizer.pieces(target), probabilities, favourites, views))


def _in_context(tokenizer: Tokenizer, pair: Pair, position: int) -> tuple[str, str, str, str]:
    pieces = tokenizer.pieces(tokenizer.encode_targets([pair.target])[0])
    before, after = pieces[:position], pieces[position + 1 : -1]
    return pair.source, "".join(before), pieces[position], "".join(after)


def page(sources: Sequence[str], explained: Sequence[Sequence[Token]], caption: str) -> str:
    template = files(__package__).joinpath("explanation.html").read_text("utf-8")
    sentences = list(zip(sources, explained, strict=True))
    return jinja2.Template(template, autoescape=True).render(sentences=sentences, caption=caption)
