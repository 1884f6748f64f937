"""Approximate search with faiss, its candidates re-scored against the true keys."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.kernels import frozen_linear
from knnmt_exp.errors import UserError
from knnmt_exp.memory import inverted_lists
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.exact import squared_distances
from knnmt_exp.progress import progress

TRAINING_KEYS_A_LIST = 40
MIN_TRAINING_KEYS = 20_000
RESCORE_ROWS = 16  # their candidates' keys stay in the processor's cache
GPU_MAX_RESULTS = 2_048  # faiss's limit on both k and probes
FILE = "index.faiss"
_FAST_SCAN = re.compile(r"PCAR\d+,IVF\d+,PQ\d+x4fs")
log = logging.getLogger(__name__)


def _faiss() -> Any:
    try:
        import faiss
    except ImportError:
        raise UserError(
            'A store of this size needs faiss. Install one of `pip install ".[cpu]"` and '
            '`pip install ".[gpu]"`, or set index.factory=exact.'
        ) from None
    return faiss


def empty_index(factory: str, width: int) -> Any:
    try:
        return _faiss().index_factory(width, factory)
    except RuntimeError as error:
        raise _unusable(factory, f"keys of width {width}", error) from None


def _unusable(factory: str, target: str, error: RuntimeError) -> UserError:
    reason = str(error).rpartition("failed: ")[2].strip()
    return UserError(f"index.factory={factory} does not suit {target}: {reason}. Try auto.")


def training_keys(index: Any) -> int:
    lists = getattr(_faiss().try_extract_index_ivf(index), "nlist", 0)
    return max(MIN_TRAINING_KEYS, TRAINING_KEYS_A_LIST * lists)


def code_bytes(index: Any) -> int:
    """What the index keeps for each key. Graphs do not say, and keep the whole key."""
    inverted = _faiss().try_extract_index_ivf(index)
    return int(inverted.code_size if inverted else getattr(index, "code_size", 5 * index.d)) + 8


def write_index(folder: Path, store: Entries, factory: str) -> None:
    """Train on a sample, then add the keys a chunk at a time."""
    faiss, index = _faiss(), empty_index(factory, store.width)
    faiss.omp_set_num_threads(torch.get_num_threads())
    if inverted := faiss.try_extract_index_ivf(index):
        inverted.cp.niter, inverted.cp.min_points_per_centroid = 10, 1
        if isinstance(quantised := faiss.downcast_index(inverted), faiss.IndexIVFPQ):
            quantised.do_polysemous_training = False  # slow, and serves a search we never use
    size = min(len(store), training_keys(index))
    sample = np.sort(np.random.default_rng(0).choice(len(store), size, replace=False))
    log.info("Training %s on %d keys", factory, size)
    try:
        index.train(store.keys_at(sample).numpy())
    except RuntimeError as error:
        raise _unusable(factory, f"a store of {len(store)} keys", error) from None
    with progress("indexing", len(store), "keys") as bar:
        for keys in map(store.keys_at, store.chunks()):
            index.add(keys.numpy())
            bar.update(len(keys))
    if _FAST_SCAN.fullmatch(factory):
        inverted_lists.write_lists(folder, faiss, faiss.downcast_index(inverted))
        index.reset()
    with (folder / FILE).open("wb") as file:  # through Python, so that a full disk is an OSError
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


def erasure(folder: Path, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the default CPU index, which is the only one that an exported store has."""
    index = _faiss().read_index(str(folder / FILE))
    return inverted_lists.erasure(folder, _faiss().downcast_index(index.index), rows)


class _FastScan:
    """The default CPU index, with its two dense products done by torch.

    They take three times as long in the BLAS that faiss ships, and grow with the store.
    """

    def __init__(self, index: Any) -> None:
        faiss = _faiss()
        self._owner, self._lists = index, faiss.downcast_index(index.index)
        rotation = faiss.downcast_VectorTransform(index.chain.at(0))
        matrix, bias = (torch.tensor(faiss.vector_to_array(v)) for v in (rotation.A, rotation.b))
        self._project = frozen_linear(matrix.view(-1, index.d), bias)
        centres = torch.tensor(self._lists.quantizer.reconstruct_n(0, self._lists.nlist))
        self._closeness = frozen_linear(centres, -centres.square().sum(1) / 2)

    def search(self, queries: np.ndarray, k: int) -> Any:
        projected = self._project(torch.from_numpy(queries))
        probes = self._lists.nprobe
        lists = np.argpartition(self._closeness(projected).numpy(), -probes)[:, -probes:]
        return self._lists.search_preassigned(projected.numpy(), k, lists, None)


class FaissIndex:
    """Keeps the k truly nearest of `rescore` x k candidates; 0 trusts faiss's own distances."""

    def __init__(
        self,
        folder: Path,
        factory: str,
        store: Entries,
        probes: int,
        rescore: int,
        device: torch.device,
    ) -> None:
        faiss = _faiss()
        self._store, self._rescore = store, rescore
        self._index = faiss.read_index(str(folder / FILE))
        if fast_scan := _FAST_SCAN.fullmatch(factory):
            inverted_lists.map_lists(folder, faiss, faiss.downcast_index(self._index.index))
        if inverted := faiss.try_extract_index_ivf(self._index):
            inverted.nprobe = min(probes, inverted.nlist, GPU_MAX_RESULTS)
        self._on_gpu = device.type == "cuda" and not fast_scan and self._move_to(device)
        if self._on_gpu and factory.endswith(("SQ8", "SQfp16", "Flat")):
            self._rescore = 0  # they are near exact, and the GPU need not wait for the host's keys
        if fast_scan:
            self._index = _FastScan(self._index)

    def _move_to(self, device: torch.device) -> bool:
        faiss = _faiss()
        if not faiss.get_num_gpus():
            log.warning("faiss has no GPU support here, so it searches on the CPU.")
            return False
        # Lets faiss read and write CUDA tensors on torch's stream, with no trip to the host.
        import faiss.contrib.torch_utils as _  # noqa: F401

        options = faiss.GpuClonerOptions()
        options.useFloat16 = True  # codes of 56 bytes or more need fp16 lookup tables
        self._resources = faiss.StandardGpuResources()
        try:
            self._index = faiss.index_cpu_to_gpu(
                self._resources, device.index, self._index, options
            )
        except RuntimeError as error:
            log.warning("faiss cannot put this index on a GPU, so it stays on the CPU: %s", error)
            return False
        return True

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        wanted = min(k * max(1, self._rescore), GPU_MAX_RESULTS)
        if self._on_gpu:
            distances, ids = self._index.search(queries.contiguous(), wanted)
        else:
            _faiss().omp_set_num_threads(torch.get_num_threads())  # it is per calling thread
            found = self._index.search(queries.cpu().numpy(), wanted)
            distances, ids = (torch.from_numpy(array).to(queries.device) for array in found)
        if self._rescore:
            rows = zip(
                queries.split(RESCORE_ROWS), ids.clamp_min(0).split(RESCORE_ROWS), strict=True
            )
            distances = torch.cat([squared_distances(q, self.keys(i)) for q, i in rows])
        nearest, places = distances.masked_fill(ids < 0, torch.inf).topk(k, largest=False)
        return nearest.clamp_min(0), ids.gather(1, places)

    def keys(self, ids: Tensor) -> Tensor:
        return self._store.keys_at(ids.cpu().numpy()).to(ids.device)
