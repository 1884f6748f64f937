"""The default: a small network that reads the source, the prefix and the model's confidence."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import FilePath, PositiveFloat, PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from knnmt_exp.artifacts.digest import file_digest
from knnmt_exp.combiners.base import TEMPERATURE_SHARE, Evidence, Knn
from knnmt_exp.combiners.gated import trail
from knnmt_exp.combiners.learned import Features, Learned
from knnmt_exp.combiners.veto import Contrast, contrast, veto
from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import SHIFT
from knnmt_exp.memory.neighbours import masked_softmax
from knnmt_exp.memory.store import Store

SHIPPED = Path(__file__).with_suffix(".safetensors")
HIDDEN = 64
PREFIX = 6  # tokens that are compared with those before a stored one
FLOOR = -15.0  # of a log-probability
LARGEST = 200_000  # tokens; no store in training had more
BLIND_SHARE = 0.03  # of training's queries, which see rows without source and confidence


class Faithful(Learned):
    """No feature depends on a model's units or a language, so one network serves all stores."""

    default_lambda = 1.0
    lambda_from_empty = 1.0
    default_k = 16
    needs_dev = False
    anneals = True

    tolerance: PositiveFloat = 2.0
    weights: FilePath | None = None
    fit: bool = False
    epochs: PositiveInt = 6
    lr: PositiveFloat = 2e-3
    batch_size: PositiveInt = 256

    @property
    def needs_training(self) -> bool:
        return self.fit

    def to_train(self) -> Self:
        return self.model_copy(update={"fit": True})

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"weights": file_digest(self.weights or SHIPPED)}

    def network(self, knn: Knn, width: int) -> nn.Module:
        """Fitting starts from the given weights."""
        return _judge((self.weights or SHIPPED).read_bytes())

    def for_store(self, store: Store, knn: Knn) -> Self:
        if self.fit or not store.shards:
            return self
        weights = (self.weights or SHIPPED).read_bytes()
        return self.with_network(_frozen(weights, store.shards[0].device))

    def features(self, evidence: Evidence) -> Features:
        return _features(evidence, contrast(evidence))

    def perturbed(self, network: nn.Module, batch: Features, progress: float) -> Features:
        seeing = torch.rand_like(batch["of_pair"][:, :1, :1]) > BLIND_SHARE
        return batch | {"of_pair": batch["of_pair"] * seeing}

    def shares(self, evidence: Evidence) -> Tensor:
        seen = contrast(evidence)
        shares = evidence.knn.lambda_ * self._trained(_features(evidence, seen))
        return shares * veto(evidence.neighbours.tokens, seen, self.tolerance)


def _features(evidence: Evidence, seen: Contrast) -> Features:
    knn, found, sources = evidence.knn, evidence.neighbours, seen.sources
    tokens, distances = found.tokens, found.distances / knn.scale
    step, length = evidence.prefix.shape[1] + 1, (evidence.source >= 0).sum(1, keepdim=True)
    here, there = seen.here.clamp_min(FLOOR), seen.there.clamp_min(FLOOR)
    best_there = found.column("best").long()
    recent = nn.functional.pad(evidence.prefix, (PREFIX, 0), value=-1)[:, None, -PREFIX:]
    log_distances, (_, mean) = (distances + 0.02).log(), trail(evidence)
    of_query = [
        log_distances[:, :1],
        (mean + 0.02).log(),
        seen.best_here.exp(),
        torch.full_like(mean, 1 / step),
        (step / length).clamp_max(3),
        sources.best_in_ours[:, :1],
        torch.full_like(mean, math.log(min(found.store.token_count, LARGEST)) / 4 - 2),
    ]
    of_neighbour = [
        log_distances,
        (distances - distances[:, :1]).clamp(0, 2),
        found.by_token(found.softmax(TEMPERATURE_SHARE * knn.scale)),
        tokens == evidence.model.tokenizer.eos,
        here / 5,
        here.exp(),
        tokens == seen.best,
        (found.prefixes(PREFIX) == recent).flip(2).cumprod(2).sum(2) / PREFIX,
        sources.token_in_ours,
    ]
    of_pair = [
        torch.ones_like(there),
        there / 5,
        there.exp(),
        (there - here).clamp(-5, 5) / 2,
        found.column("best_confidence").exp(),
        tokens == best_there,
        best_there == seen.best,
        evidence.prediction.log_probs(best_there).exp(),
        sources.of_ours,
        sources.of_theirs,
        ((sources.length + 1) / (length + 1)).log(),
        sources.token_in_theirs * (1 - sources.token_in_ours),
        sources.best_in_ours * (1 - sources.best_in_theirs),
    ]
    features = {
        "of_query": torch.cat(of_query, 1),
        "of_neighbour": torch.stack(of_neighbour, 2),
        # A post-editor's file of format 1 has neither sources nor confidence.
        "of_pair": torch.stack(of_pair, 2).masked_fill(there.isnan()[:, :, None], 0),
        "scores": found.weighted(-found.distances / knn.temperature),
        "tokens": tokens,
        "valid": found.valid,
    }
    if found.store.has(SHIFT):
        shifts = found.column(SHIFT).nan_to_num(0.0)
        # A copy of a stored state lies as far from its key as that has moved.
        beyond = ((distances - shifts).clamp_min(0) + 0.02).log()
        features["of_shift"] = torch.stack([shifts > 0, shifts.sqrt(), beyond], 2)
    return features


class Judge(nn.Module):
    """Weighs the neighbours against each other, then decides how much of its weight each keeps."""

    def __init__(self) -> None:
        super().__init__()
        self.of_query, self.of_neighbour = nn.Linear(7, HIDDEN), nn.Linear(22, HIDDEN, bias=False)
        self.second, self.score = nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, 2)
        self.trust = nn.Sequential(nn.Linear(2 * HIDDEN, 32), nn.ReLU(), nn.Linear(32, 1))
        # Added only for a moved key, so that original keys are judged by the rest alone.
        self.of_moved = nn.Linear(7 + 22 + 3, HIDDEN, bias=False)
        nn.init.zeros_(self.of_moved.weight)

    def forward(self, features: Features) -> Tensor:
        valid, of_query = features["valid"], features["of_query"][:, None]
        seen = torch.cat([features["of_neighbour"], features["of_pair"]], 2)
        hidden = self.of_neighbour(seen).add_(self.of_query(of_query))
        if (of_shift := features.get("of_shift")) is not None:
            seen = torch.cat([of_query.expand(*valid.shape, -1), seen, of_shift], 2)
            hidden = hidden.add_(self.of_moved(seen * of_shift[:, :, :1]))
        hidden = self.second(hidden.relu_()).relu_()
        score, keep = self.score(hidden).unbind(2)
        weights = masked_softmax(features["scores"] + score, valid)
        plain = valid / valid.sum(1, keepdim=True).clamp_min(1)
        pooled = (torch.stack([weights, plain], 1) @ hidden).flatten(1)
        return weights * (self.trust(pooled) + keep).sigmoid()


def _judge(weights: bytes) -> Judge:
    judge = Judge()
    try:
        judge.load_state_dict(load(weights))
    except (SafetensorError, RuntimeError):
        raise UserError(
            "combiner.weights does not hold the weights of combiner=faithful. "
            "Name the combiner.safetensors that stage=train_combiner made for it."
        ) from None
    return judge


@lru_cache(4)
def _frozen(weights: bytes, device: torch.device) -> Judge:
    return _judge(weights).requires_grad_(False).to(device)
