"""Keeping a near-copy from overruling the source just where the two differ."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from knnmt_exp.combiners.base import Evidence
from knnmt_exp.language.negation import negation_in
from knnmt_exp.memory.entries import BUCKETS
from knnmt_exp.memory.overlap import Overlap, overlap
from knnmt_exp.nmt.tokenizer import Tokenizer

# Sources that share this much or less are unlike; from the second share on, they are near-copies.
UNLIKE, NEAR = 0.5, 0.8
SHARPNESS = 4


class Contrast(NamedTuple):
    """Each neighbour's sentence against the one that is being translated."""

    here: Tensor  # the model's log-probability of the neighbour's token
    there: Tensor  # and that where it was stored; NaN if unknown
    best: Tensor  # the model's likeliest token here
    best_here: Tensor  # and its log-probability
    sources: Overlap


def contrast(evidence: Evidence) -> Contrast:
    found, model = evidence.neighbours, evidence.model
    best_here, best = evidence.prediction.best(1)
    negations = _negations(model.tokenizer, model.direction.src, best.device)
    sources = overlap(found, evidence.source, best, negations)
    here = evidence.prediction.log_probs(found.tokens)
    return Contrast(here, found.column("confidence"), best, best_here, sources)


def veto(tokens: Tensor, seen: Contrast, tolerance: float) -> Tensor:
    """The factor, from 0 to 1, for the share of each neighbour with these tokens."""
    sources = seen.sources
    near = ((sources.of_ours.minimum(sources.of_theirs) - UNLIKE) / (NEAR - UNLIKE)).clamp(0, 1)
    copied = sources.token_in_theirs * (1 - sources.token_in_ours)
    # A token that the model expected there and not here came from the old source. One that it
    # never expected is the domain's wording, and passes.
    surprise = (seen.there - seen.here - math.log(tolerance)).nan_to_num(0.0).clamp_min(0)
    expected = (-SHARPNESS * near.maximum(copied) * surprise).exp()
    wanted = sources.best_in_ours * (1 - sources.best_in_theirs) * seen.best_here.exp()
    # No token is safe under another negation: a loose translation can carry it anywhere.
    wrong = copied.maximum(wanted * (tokens != seen.best)).maximum(sources.more_marked != 0)
    return expected * (1 - near * wrong)


@lru_cache(8)
def _negations(tokenizer: Tokenizer, language: str, device: torch.device) -> Tensor:
    """Which source tokens are a negating word of the language."""
    marked, negation = torch.zeros(BUCKETS, dtype=torch.bool), negation_in(language)
    words = negation.words.split() if negation else []
    words += [word.capitalize() for word in words]
    for before in ("", "a "):  # some vocabularies spell a first word otherwise
        frame, *encoded = tokenizer.encode_sources([before.strip(), *(before + w for w in words)])
        added = (set(ids) - set(frame) for ids in encoded if len(ids) == len(frame) + 1)
        marked[[token % BUCKETS for tokens in added for token in tokens]] = True
    return marked.to(device)
