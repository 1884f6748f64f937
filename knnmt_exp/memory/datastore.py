"""A datastore on disk: one fp16 key and one target token a row."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.artifacts.files import Folder, array_writer, read_versioned, write_json
from knnmt_exp.errors import UserError
from knnmt_exp.memory.scale import typical_distance

FORMAT = 1
CHUNK = 16_384


@dataclass(frozen=True)
class Owner:
    """The model whose states can be compared with a store's keys."""

    model: str = field(compare=False)
    fingerprint: str
    layer: Literal["ffn_input", "decoder_output"]
    direction: str

    def __str__(self) -> str:
        return f"{self.model} (weights {self.fingerprint[:8]}, {self.direction}, {self.layer})"

    def require(self, user: "Owner") -> None:
        if user != self:
            raise UserError(
                f"This store belongs to {self}, not to {user}. "
                "Use it with that model, or build a store with this one."
            )


class Datastore(Folder):
    """Everything is memory-mapped. Row = sentence offset + position, in corpus order.

    `scale` is the typical squared distance from a new sentence's state to its nearest key.
    """

    def __init__(self, path: Path | str) -> None:
        super().__init__(path)
        if not (self.path / "store.json").is_file():
            raise UserError(f"{path} is not a datastore: it has no store.json.")
        record = read_versioned(self.path / "store.json", FORMAT)
        self.owner = Owner(**record["owner"])
        self.scale: float = record["scale"]
        self.keys, self.values = self.array("keys"), self.array("values")
        self.offsets, self.lines = self.array("offsets"), self.array("lines")
        self.width: int = self.keys.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def origin(self, rows: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The corpus line and the target position behind each row, both counted from 0."""
        sentences = np.searchsorted(self.offsets, rows, side="right") - 1
        return self.lines[sentences], rows - self.offsets[sentences]

    def keys_at(self, rows: np.ndarray | slice) -> Tensor:
        """A fp32 copy of some keys."""
        return torch.from_numpy(np.require(self.keys[rows], requirements="W")).float()

    def chunks(self, size: int = CHUNK) -> list[slice]:
        return [slice(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    def stream(self) -> Iterator[Tensor]:
        return map(self.keys_at, self.chunks())


@dataclass(frozen=True)
class Rows:
    """What a store holds besides its keys."""

    values: np.ndarray
    offsets: np.ndarray  # [sentences + 1]
    lines: np.ndarray  # [sentences]


def write_datastore(
    folder: Path,
    owner: Owner,
    rows: Rows,
    width: int,
    keys: Iterable[tuple[int, Tensor]],
    scale: float | None = None,
) -> Datastore:
    """`keys` yields (first row, keys) in any order. The scale is measured unless it is given."""
    with array_writer(folder / "keys.npy", (len(rows.values), width), np.float16) as write:
        for first_row, block in keys:
            block = block.half()
            if not block.sum(dtype=torch.float32).isfinite():
                raise UserError(
                    f"{owner.model} gave keys that are not finite in fp16. If it was trained here, "
                    "lower the learning rate; otherwise try the other model.key_layer."
                )
            write(first_row, block.cpu().numpy())
    for name, array in vars(rows).items():
        np.save(folder / f"{name}.npy", array)
    if scale is None:
        scale = typical_distance(Folder(folder).array("keys"), rows.offsets)
    write_json(folder / "store.json", {"format": FORMAT, "owner": asdict(owner), "scale": scale})
    return Datastore(folder)
