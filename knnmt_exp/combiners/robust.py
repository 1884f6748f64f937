"""Robust kNN-MT (Jiang et al. 2022)."""

import math

import torch
from torch import Tensor, nn

from knnmt_exp.combiners.base import PUBLISHED_TEMPERATURE, Evidence, Knn
from knnmt_exp.combiners.learned import HIDDEN, Features, Learned, distances_and_counts, two_layers
from knnmt_exp.memory.neighbours import masked_softmax

TOP = 8
PUBLISHED_SIGMA = 0.01
FADE = 0.2  # the perturbation's chance falls to 1/e over this share of the training
FLOOR = -20.0  # log-probabilities below this say nothing more, and a banned token's is infinite


class Robust(Learned):
    """The model's confidence, now and when each row was stored, sets the weights and lambda."""

    def network(self, knn: Knn, width: int) -> nn.Module:
        return Calibration(knn, width)

    def features(self, evidence: Evidence) -> Features:
        neighbours, prediction = evidence.neighbours, evidence.prediction
        return super().features(evidence) | {
            "confidence": prediction.log_probs(neighbours.tokens),
            "stored_confidence": neighbours.column("confidence").nan_to_num(FLOOR),
            "top": prediction.best(TOP)[0],
        }

    def perturbed(self, network: nn.Module, batch: Features, progress: float) -> Features:
        """Shake the keys, and plant the label where it is missing, each with a fading chance."""
        assert isinstance(network, Calibration)
        knn, width, labels = network.knn, network.width, batch["labels"]
        chances = torch.rand(2, len(labels), 1, device=labels.device)
        shake, plant = chances < math.exp(-progress / FADE)
        # Noise on a key moves its distance like this, so the keys themselves are not needed.
        sigma = PUBLISHED_SIGMA / math.sqrt(knn.as_published(1.0))
        along = sigma * torch.randn_like(batch["distances"])
        shaken = (batch["distances"].sqrt() + along).square() + sigma**2 * (width - 1)
        absent = ~((batch["tokens"] == labels[:, None]) & batch["valid"]).any(1, keepdim=True)
        planted = plant & absent & (torch.arange(knn.k, device=labels.device) == knn.k - 1)
        distances = shaken.where(shake, batch["distances"]).masked_fill(planted, sigma**2 * width)
        valid = batch["valid"] | planted
        order = distances.masked_fill(~valid, torch.inf).argsort(dim=1, stable=True)
        of_planted = dict.fromkeys(["confidence", "stored_confidence"], batch["label_log_probs"])
        changed = {"distances": distances * valid, "valid": valid} | {
            name: torch.where(planted, value[:, None], batch[name])
            for name, value in (of_planted | {"tokens": labels}).items()
        }
        return batch | {name: values.gather(1, order) for name, values in changed.items()}


class Calibration(nn.Module):
    def __init__(self, knn: Knn, width: int) -> None:
        super().__init__()
        self.knn, self.width = knn, width
        self.of_retrieval = two_layers(2 * knn.k, HIDDEN, 2)
        self.of_neighbour = two_layers(2, 4, 1)
        self.of_model = nn.Linear(TOP + 2 * knn.k, 1)
        nn.init.zeros_(self.of_model.weight)  # its inputs are large enough to saturate lambda

    def forward(self, features: Features) -> Tensor:
        valid, top = features["valid"], features["top"].clamp_min(FLOOR)
        both = [features[n].clamp_min(FLOOR) * valid for n in ("stored_confidence", "confidence")]
        trust, sharpness = self.of_retrieval(distances_and_counts(features, self.knn)).split(1, 1)
        bias = self.of_neighbour(torch.stack(both, 2))[:, :, 0]
        # Starts near the default temperature, a tenth of the sharpest that it can reach.
        sharpness = (sharpness - math.log(PUBLISHED_TEMPERATURE - 1)).sigmoid()
        scores = bias - sharpness * self.knn.as_published(features["distances"])
        lambda_: Tensor = (trust - self.of_model(torch.cat([top, *both], 1))).sigmoid()
        return lambda_ * masked_softmax(scores, valid)
