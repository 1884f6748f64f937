"""The key reviser and its loss (Cao et al. 2023, equations 3 to 7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.errors import UserError
from knnmt_exp.memory.datastore import Datastore
from knnmt_exp.memory.entries import SHIFT, TAUGHT
from knnmt_exp.progress import progress
from knnmt_exp.transforms.base import Change
from knnmt_exp.transforms.revision.contrastive import MinedLinks

SAMPLE = 8_192
BATCH = 2_048
WEIGHTS = "reviser.safetensors"


@dataclass(frozen=True)
class Counterparts:
    """One corpus as the upstream model sees it, and as any other does. Their rows pair up."""

    stores: Sequence[Datastore]
    embeddings: Sequence[Tensor]

    @property
    def upstream(self) -> Datastore:
        return self.stores[0]

    def features(self, rows: np.ndarray | slice) -> Tensor:
        """[k; Emb(v)] for each row, or with a downstream model [k; k'; Emb(v); Emb'(v)]."""
        tokens = torch.tensor(self.upstream.values[rows])
        keys = [store.keys_at(rows) for store in self.stores]
        return torch.cat(keys + [table.index_select(0, tokens) for table in self.embeddings], 1)


class Reviser(nn.Module):
    """A two-layer network with a ReLU, from a row's features to the shift of its key."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int, hidden: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(inputs, hidden), nn.Linear(hidden, width)
        self.dropout = nn.Dropout(dropout)
        for parameter in self.down.parameters():
            nn.init.zeros_(parameter)  # so that training starts from the original keys
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("deviation", torch.ones(inputs))

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS).write_bytes(save(self.state_dict()))

    @classmethod
    def load(cls, folder: Path) -> "Reviser":
        weights = load_file(folder / WEIGHTS)
        reviser = cls(len(weights["mean"]), len(weights["up.bias"]), len(weights["down.bias"]))
        reviser.load_state_dict(weights)
        return reviser

    def standardise_for(self, data: Counterparts) -> None:
        """Embeddings and keys can differ a hundredfold in squared norm."""
        size, width = len(data.upstream), data.upstream.width
        sample = data.features(np.linspace(0, size - 1, min(SAMPLE, size)).astype(np.int64))
        deviation = sample.var(0, correction=0).view(-1, width).mean(1).sqrt().clamp_min(1e-6)
        self.mean, self.deviation = sample.mean(0), deviation.repeat_interleave(width)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.up((features - self.mean).div_(self.deviation)).relu_()
        # In the keys' units.
        shift: Tensor = self.down(self.dropout(hidden)).float() * self.deviation[0]
        return shift


def revision_loss(
    keys: Tensor, shifts: Tensor, mean_queries: Tensor, alpha: float, margins: Tensor | float = 0.0
) -> Tensor:
    """Semantic distance plus alpha times semantic consistency, averaged over the pairs."""
    distance = ((keys + shifts - mean_queries).square().sum(1) - margins).clamp_min(0)
    consistency = shifts.square().sum(1)
    return (distance + alpha * consistency).mean()


@dataclass(frozen=True)
class TrainedReviser:
    """Each key moves by `amount` times the network's shift, and no further than its limit."""

    network: Reviser
    data: Counterparts
    runtime: Runtime
    links: MinedLinks | None = None
    amount: float = 1.0
    scale: float | None = None  # of the revised store, if not its original's

    def change(self) -> Change:
        if self.amount == 0:
            return Change()
        if self.links is None:
            return Change(columns={"keys": self.keys()})
        store = self.data.upstream
        shifts, unit = np.empty(len(store), np.float32), store.header.scale or 1

        def measured() -> Iterator[np.ndarray]:
            for rows, keys in zip(store.chunks(BATCH), self.keys(), strict=True):
                moved = torch.from_numpy(keys) - store.keys_at(rows)
                shifts[rows] = moved.square().sum(1).numpy() / unit
                yield keys

        # Columns are written in order, so the shifts are known by their turn.
        taught = self.links.taught()
        return Change(columns={"keys": measured(), SHIFT: shifts, TAUGHT: taught}, scale=self.scale)

    def keys(self) -> Iterator[np.ndarray]:
        """The upstream store's revised keys, a chunk at a time."""
        store, runtime = self.data.upstream, self.runtime
        network = self.network.to(runtime.device).eval().requires_grad_(False)

        def revise(rows: slice) -> Tensor:
            features = self.data.features(rows).to(runtime.device)
            with runtime.autocast():
                shifts = self.amount * network(features)
            if self.links:
                limits = torch.tensor(self.links.limits[rows, None], device=runtime.device)
                shifts *= (limits / shifts.norm(dim=1, keepdim=True).clamp_min(1e-9)).clamp_max(1)
            return (features[:, : store.width] + shifts).half().cpu()

        with progress("revising", len(store), "keys") as bar:
            for _, keys in map_batches(revise, store.chunks(BATCH), runtime):
                if not keys.sum(dtype=torch.float32).isfinite():
                    raise UserError("The revised keys are not finite in fp16. Lower reviser.lr.")
                yield keys.numpy()
                bar.update(len(keys))
