"""Any index that faiss can make, its candidates re-scored against the true keys."""

import logging
import platform
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.exact import nearest_among
from knnmt_exp.progress import progress

TRAINING_KEYS_A_LIST = 40
MIN_TRAINING_KEYS = 20_000
GPU_MAX_RESULTS = 2_048  # faiss's limit on both k and probes
FILE = "index.faiss"
log = logging.getLogger(__name__)


def _faiss() -> Any:
    found = find_spec("faiss") if platform.system() == "Darwin" else None
    if (
        found
        and found.origin
        and Path(found.origin).with_name(".dylibs").joinpath("libomp.dylib").exists()
    ):
        raise UserError(
            "On macOS, pip's faiss and torch each bring an OpenMP, and together they crash. Use "
            "index.factory=auto, which needs no faiss, or install both from conda-forge."
        )
    try:
        import faiss
    except ImportError:
        raise UserError(
            'This index needs faiss. Install one of `pip install ".[cpu]"` and '
            '`pip install ".[gpu]"`, or set index.factory=lists.'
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
    with (folder / FILE).open("wb") as file:  # through Python, so that a full disk is an OSError
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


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
        if inverted := faiss.try_extract_index_ivf(self._index):
            inverted.nprobe = min(probes, inverted.nlist, GPU_MAX_RESULTS)
        self._on_gpu = device.type == "cuda" and self._move_to(device)
        if self._on_gpu and factory.endswith(("SQ8", "SQfp16", "Flat")):
            self._rescore = 0  # they are near exact, and the GPU need not wait for the host's keys

    def _move_to(self, device: torch.device) -> bool:
        """Whether the index then takes queries on the GPU."""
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
        # An index with a transform, such as OPQ, keeps that on the host, so queries go there.
        return hasattr(self._index, "getDevice")

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        wanted = min(k * max(1, self._rescore), GPU_MAX_RESULTS)
        if self._on_gpu:
            distances, ids = self._index.search(queries.contiguous(), wanted)
        else:
            _faiss().omp_set_num_threads(torch.get_num_threads())  # it is per calling thread
            found = self._index.search(queries.cpu().numpy(), wanted)
            distances, ids = (torch.from_numpy(array).to(queries.device) for array in found)
        if self._rescore:
            return nearest_among(queries, ids, self.keys, k)
        return distances.masked_fill(ids < 0, torch.inf).clamp_min(0), ids

    def keys(self, ids: Tensor) -> Tensor:
        return self._store.keys_at(ids.cpu().numpy()).to(ids.device)
