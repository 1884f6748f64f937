"""Robust kNN-MT (Jiang et al. 2022)."""

import math
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from knnmt_exp.combiners.base import PUBLISHED_TEMPERATURE, Knn
from knnmt_exp.combiners.learned import HIDDEN, TOP, Evidence, Learned, LearnedSettings, two_layers
from knnmt_exp.compute.kernels import top_k
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.schema import settings

PUBLISHED_SIGMA = 0.01
FLOOR = -20.0  # log-probabilities below this say nothing more, and a banned token's is infinite


@settings
class RobustSettings(LearnedSettings):
    name: Literal["robust"] = "robust"


class Robust(Learned):
    """The model's confidence, now and when each entry was stored, sets the weights and lambda.

    `confidence` holds the stored log-probability of each row. Perturbation fades over `fade` steps.
    """

    confidence: Tensor

    def __init__(self, knn: Knn, confidence: Tensor, width: int, fade: float = 1_000) -> None:
        super().__init__(knn)
        self.width, self.fade = width, fade
        self.register_buffer("confidence", confidence, persistent=False)
        self.of_retrieval = two_layers(2 * knn.k, HIDDEN, 2)
        self.of_neighbour = two_layers(2, 4, 1)
        self.of_model = nn.Linear(TOP + 2 * knn.k, 1)
        nn.init.zeros_(self.of_model.weight)  # its inputs are large enough to saturate lambda

    def forward(self, neighbours: Neighbours, log_probs: Tensor) -> Tensor:
        now, then = log_probs.gather(1, neighbours.tokens), self.confidence[neighbours.ids]
        return self.weigh(Evidence(neighbours, now, then, top_k(log_probs, TOP)[0]))

    def weigh(self, evidence: Evidence) -> Tensor:
        neighbours = evidence.neighbours
        then, now = (x.clamp_min(FLOOR) * neighbours.valid for x in (evidence.then, evidence.now))
        trust, sharpness = self.of_retrieval(self.look(neighbours)).split(1, 1)
        bias = self.of_neighbour(torch.stack([then, now], 2))[:, :, 0]
        # Starts near the default temperature, a tenth of the sharpest that it can reach.
        sharpness = (sharpness - math.log(PUBLISHED_TEMPERATURE - 1)).sigmoid()
        costs = sharpness * self.knn.as_published(neighbours.distances) - bias
        model_trust = self.of_model(torch.cat([evidence.top.clamp_min(FLOOR), then, now], 1))
        lambda_: Tensor = (trust - model_trust).sigmoid()
        return lambda_ * replace(neighbours, distances=costs).softmax(1.0)

    def perturbed(
        self, evidence: Evidence, labels: Tensor, log_probs: Tensor, step: int
    ) -> Evidence:
        """Shake the keys, and plant the label where it is missing, each with a fading chance."""
        found = evidence.neighbours
        shake, plant = torch.rand(2, len(labels), 1, device=labels.device) < math.exp(
            -step / self.fade
        )
        # Noise on a key moves its distance like this, so the keys themselves are not needed.
        sigma = PUBLISHED_SIGMA / math.sqrt(self.knn.as_published(1.0))
        along = sigma * torch.randn_like(found.distances)
        shaken = (found.distances.sqrt() + along).square() + sigma**2 * (self.width - 1)
        distances = torch.where(shake, shaken, found.distances)
        absent = ~((found.tokens == labels[:, None]) & found.valid).any(1, keepdim=True)
        planted = (
            plant & absent & (torch.arange(self.knn.k, device=labels.device) == self.knn.k - 1)
        )
        distances, valid = (
            distances.masked_fill(planted, sigma**2 * self.width),
            found.valid | planted,
        )
        order = distances.masked_fill(~valid, torch.inf).argsort(dim=1, stable=True)

        def arranged(values: Tensor, of_planted: Tensor) -> Tensor:
            return torch.where(planted, of_planted[:, None], values).gather(1, order)

        neighbours = replace(
            found,
            distances=(distances * valid).gather(1, order),
            tokens=arranged(found.tokens, labels),
            valid=valid.gather(1, order),
        )
        now, then = arranged(evidence.now, log_probs), arranged(evidence.then, log_probs)
        return Evidence(neighbours, now, then, evidence.top)
