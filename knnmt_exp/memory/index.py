"""Choosing an index from a store's size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.memory import approximate
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.lists import layout
from knnmt_exp.schema import settings

EXACT, LISTS = "exact", "lists"
# Up to this many bytes of keys, exact search on a CPU costs little beside the model.
CPU_EXACT_BYTES = 2**22
GPU_CODE_BYTES = (64, 56, 48, 40, 32, 28, 24, 20, 16, 12, 8, 4, 3, 2, 1)


class Index(Protocol):
    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """[queries, k] squared distances and rows, nearest first. A missing one is row -1."""

    def keys(self, ids: Tensor) -> Tensor:
        """The fp32 keys in these rows."""


@settings
class IndexSettings:
    factory: str = "auto"
    probes: PositiveInt = 24
    rescore: NonNegativeInt = 3


@dataclass(frozen=True)
class IndexPlan:
    """`gpu_bytes` is the room for keys on the GPU; 0 on a CPU."""

    factory: str
    gpu_bytes: int = 0

    @classmethod
    def on(cls, device: torch.device, factory: str) -> "IndexPlan":
        if device.type == "cpu" or factory != "auto":
            return cls(factory)
        return cls(factory, torch.cuda.get_device_properties(device).total_memory // 2)

    def factory_for(self, keys: int, width: int) -> str:
        if self.factory != "auto":
            return self.factory
        if 2 * keys * width <= (self.gpu_bytes or CPU_EXACT_BYTES):
            return EXACT
        if not self.gpu_bytes:
            return LISTS
        lists = layout.lists_for(keys)
        if keys * width <= self.gpu_bytes:
            return f"IVF{lists},SQ8"
        return f"IVF{lists},PQ{next(size for size in GPU_CODE_BYTES if width % size == 0)}np"

    def cost(self, keys: int, width: int, on_gpu: bool) -> Cost:
        factory = self.factory_for(keys, width)
        if factory == EXACT:
            return Cost(ram=0 if on_gpu else 6 * keys * width)  # in fp16, and packed in fp32
        if factory == LISTS:
            dimensions = layout.dimensions_for(width)
            codes = (keys + layout.BLOCK * layout.lists_for(keys)) * (dimensions // 2 + 20)
            return Cost(
                disk=codes, ram=max(8 * dimensions * layout.sample_size(keys), codes + 32 * keys)
            )
        index = approximate.empty_index(factory, width)
        codes = keys * approximate.code_bytes(index)
        sample = 10 * width * min(keys, approximate.training_keys(index))
        return Cost(disk=codes, ram=max(sample, 2 * codes))  # lists grow by doubling

    def write(self, folder: Path, entries: Entries) -> None:
        factory = self.factory_for(len(entries), entries.width)
        if factory == LISTS:
            from knnmt_exp.memory.lists.building import write_lists  # numba is slow to import

            write_lists(folder, entries)
        elif factory != EXACT:
            approximate.write_index(folder, entries, factory)
        write_json(folder / "index.json", {"factory": factory})


def factory_in(folder: Path) -> str:
    return str(read_json(folder / "index.json")["factory"])


def open_index(
    folder: Path, entries: Entries, wanted: IndexSettings, device: torch.device
) -> Index:
    """Open what `IndexPlan.write` left in `folder`."""
    factory = factory_in(folder)
    # The lists are searched on the host, which a GPU with room for the keys need not wait for.
    on_gpu = device.type == "cuda" and IndexPlan.on(device, "auto").factory_for(*entries.keys.shape)
    if factory == EXACT or (factory == LISTS and on_gpu == EXACT):
        return ExactIndex(entries.keys, device)
    if factory == LISTS:
        from knnmt_exp.memory.lists.search import ListIndex

        return ListIndex(folder, entries, wanted.probes, wanted.rescore)
    return approximate.FaissIndex(folder, factory, entries, wanted.probes, wanted.rescore, device)


def erasure_in_index(folder: Path, rows: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By file, where to write what so that the index holds nothing of these rows."""
    if factory_in(folder) == EXACT or len(rows) == 0:
        return {}
    return {layout.LISTS: layout.erasure(folder, rows)}
