"""Why each token was chosen: the model's and the memory's view of it (Cao et al., Figure 1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import jinja2
from torch import Tensor

from knnmt_exp.combiners.base import Evidence
from knnmt_exp.decoding.forcing import follow
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.nmt.tokenizer import Tokenizer

MAX_SENTENCES = 50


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
    translator: Translator, retrievals: Mapping[str, Retrieval], sources: Sequence[str]
) -> list[list[Token]]:
    """Translate, then show every store the states behind that one translation."""
    tokenizer = translator.model.tokenizer
    encoded = tokenizer.encode_sources(sources)
    if max(map(len, encoded)) > tokenizer.max_tokens // 2:
        raise UserError(
            f"stage=explain takes sentences of up to {tokenizer.max_tokens // 2} tokens. "
            "Put each on its own line."
        )
    targets = translator.generate(encoded)
    if not all(each.can_search for each in retrievals.values()):
        raise UserError("The store is empty, so there is nothing to explain. Add pairs to it.")
    explained: list[dict[int, Token]] = [{} for _ in sources]
    for name, retrieval in retrievals.items():
        look = partial(_tokens, tokenizer, name, retrieval)
        for sentences, (position, tokens) in follow(
            translator.model, retrieval, encoded, targets, look
        ):
            for sentence, token in zip(sentences, tokens, strict=True):
                explained[sentence].setdefault(position, token).views.update(token.views)
    return [list(tokens.values()) for tokens in explained]


def _tokens(
    tokenizer: Tokenizer, name: str, retrieval: Retrieval, evidence: Evidence, labels: Tensor
) -> tuple[int, list[Token]]:
    """One step's position, and its token in each sentence."""
    found, prediction = evidence.neighbours, evidence.prediction
    shares = retrieval.ready.shares(evidence)
    weights = shares / shares.sum(1, keepdim=True).clamp_min(1e-38)
    probabilities = prediction.log_probs(labels[:, None])[:, 0].exp().tolist()
    favourites = tokenizer.pieces(prediction.best(1)[1][:, 0].tolist())
    tokens = []
    for i, text in enumerate(tokenizer.pieces(labels.tolist())):
        neighbours = [
            Neighbour(
                *_in_context(tokenizer, *found.store.origin(int(found.ids[i, j]))),
                distance=float(found.distances[i, j]),
                weight=float(weights[i, j]),
                agrees=bool(found.tokens[i, j] == labels[i]),
            )
            for j in found.valid[i].nonzero()[:, 0].tolist()
        ]
        lambda_, retrieved = float(shares[i].sum()), sum(n.weight for n in neighbours if n.agrees)
        mixed = lambda_ * retrieved + (1 - lambda_) * probabilities[i]
        view = View(retrieved, lambda_, mixed, neighbours)
        tokens.append(Token(text, probabilities[i], favourites[i].strip(), {name: view}))
    return evidence.prefix.shape[1], tokens


def _in_context(tokenizer: Tokenizer, pair: Pair, position: int) -> tuple[str, str, str, str]:
    pieces = tokenizer.pieces(tokenizer.encode_targets([pair.target])[0])
    before, after = pieces[:position], pieces[position + 1 : -1]
    return pair.source, "".join(before), "".join(pieces[position : position + 1]), "".join(after)


def page(sources: Sequence[str], explained: Sequence[Sequence[Token]], caption: str) -> str:
    template = files(__package__).joinpath("explanation.html").read_text("utf-8")
    sentences = list(zip(sources, explained, strict=True))
    return jinja2.Template(template, autoescape=True).render(sentences=sentences, caption=caption)
