"""Which states can be compared with a store's keys."""

import base64
import io
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.runtime import CPU
from knnmt_exp.errors import UserError
from knnmt_exp.nmt.checkpoint import Checkpoint, KeyLayer
from knnmt_exp.nmt.model import Model


@dataclass(frozen=True)
class KeySpace:
    """One layer of one model's weights, in one direction. `model` and `revision` find it."""

    model: str = field(compare=False)
    fingerprint: str
    layer: KeyLayer
    direction: str  # as in en>de
    prefix: str | None = None  # format 1 did not record it
    revision: str | None = field(default=None, compare=False)
    prefix_was_set: bool = field(default=False, compare=False)  # and is not just the model's own
    # A matrix from states to narrower keys, as a `.npy` file in base64.
    projection: str | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, model: Model, layer: KeyLayer) -> "KeySpace":
        direction, prefix = f"{model.direction.src}>{model.direction.tgt}", model.tokenizer.prefix
        was_set = model.direction.prefix is not None
        key_space = cls(model.name, model.fingerprint, layer, direction, prefix, None, was_set)
        return key_space.found_at(model.checkpoint)

    def found_at(self, checkpoint: Checkpoint) -> "KeySpace":
        folder = Path(checkpoint.name).expanduser()
        name = str(folder.resolve()) if folder.is_dir() else checkpoint.name
        return replace(self, model=name, revision=checkpoint.revision)

    def projected(self, matrix: np.ndarray) -> "KeySpace":
        """With its keys multiplied by this [width, narrower width] matrix."""
        if self.projection:
            matrix = _matrix(self.projection, CPU).numpy() @ matrix
        np.save(file := io.BytesIO(), np.ascontiguousarray(matrix, np.float32))
        return replace(self, projection=base64.b64encode(file.getvalue()).decode())

    def project(self, states: Tensor) -> Tensor:
        """The model's [rows, width] states, as keys or queries."""
        if self.projection is None:
            return states
        return (states.float() @ _matrix(self.projection, states.device)).to(states.dtype)

    def __str__(self) -> str:
        prefix = f", prefix {self.prefix!r}" if self.prefix else ""
        details = f"weights {self.fingerprint[:8]}, {self.direction}, {self.layer}{prefix}"
        return f"{self.model} ({details})"

    def require(self, model: Model) -> None:
        theirs = KeySpace.of(model, self.layer)
        if self.prefix is None:
            theirs = replace(theirs, prefix=None)
        if theirs != self:
            raise UserError(
                f"This store belongs to {self}, not to {theirs}. "
                "Use it with that model, or build a store with this one."
            )


@lru_cache(maxsize=8)
def _matrix(projection: str, device: torch.device) -> Tensor:
    return torch.tensor(np.load(io.BytesIO(base64.b64decode(projection))), device=device)
