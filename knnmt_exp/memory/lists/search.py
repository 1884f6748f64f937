"""Searching the lists."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.artifacts.files import Folder
from knnmt_exp.compute.cpu.products import Int8Linear, pack
from knnmt_exp.compute.cpu.vectors import LANES
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.exact import nearest_among
from knnmt_exp.memory.lists import kernels
from knnmt_exp.memory.lists.layout import BLOCK, LISTS

# How far a search looks grows with the number of lists that it may probe.
REACH_A_PROBE = 1 / 60


class Projection:
    def __init__(self, mean: np.ndarray, axes: np.ndarray) -> None:
        self._mean, self._onto_axes = mean, Int8Linear(axes)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        return self._onto_axes(keys - self._mean)


class Centres:
    def __init__(self, centres: np.ndarray) -> None:
        self._packed = pack(centres, -np.square(centres).sum(1) / 2)

    def nearest(self, projected: np.ndarray, n: int) -> np.ndarray:
        return kernels.nearest_centres(projected, *self._packed, n)


class ListIndex:
    """Keeps the k truly nearest of `rescore` x k candidates; 0 trusts the codes' distances."""

    def __init__(self, folder: Path, entries: Entries, probes: int, rescore: int) -> None:
        files = Folder(folder, in_ram=isinstance(entries, Folder) and entries.in_ram)
        centres, starts = np.array(files.array("centres")), np.array(files.array("starts"))
        self._lists, self._entries = (centres, starts, files.array(LISTS)), entries
        shape = starts[-1], centres.shape[1] // 8 + 3, BLOCK
        in_order = len(starts) == len(centres) + 1 and (np.diff(starts, prepend=0) >= 0).all()
        if self._lists[2].shape != shape or not in_order:  # the kernels would read anywhere
            raise ValueError("its index's files do not fit one another")
        self._project = Projection(files.array("mean"), np.array(files.array("axes")))
        self._centres = Centres(centres)
        self._probes, self._reach = min(probes, len(centres)), probes * REACH_A_PROBE
        self._rescore = rescore

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        on_host = queries.cpu().contiguous().numpy()
        projected, candidates = self._project(on_host), k * max(1, self._rescore)
        probed = self._centres.nearest(projected, self._probes)
        found = kernels.scan(projected, probed, *self._lists, candidates, self._reach)
        if self._rescore and self._entries.width % LANES == 0:
            found = kernels.measure(on_host, found[1], self._entries.keys.view(np.uint16), k)
        elif self._rescore:
            return nearest_among(
                queries, torch.from_numpy(found[1]).to(queries.device), self.keys, k
            )
        distances, rows = (torch.from_numpy(each).to(queries.device) for each in found)
        return distances, rows

    def keys(self, ids: Tensor) -> Tensor:
        return self._entries.keys_at(ids.cpu().numpy()).to(ids.device)
