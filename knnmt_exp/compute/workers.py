"""Spreading batches over the cores."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def map_batches(
    work: Callable[[T], R], batches: Sequence[T], device: torch.device
) -> Iterator[tuple[T, R]]:
    """Yield each batch with `work(batch)`, in order and without gradients.

    On a CPU each core takes whole batches. That beats sharing every small operation among the
    cores, and torch's and faiss's thread pools cannot fight.
    """
    work = torch.inference_mode()(work)
    threads = torch.get_num_threads()
    workers = min(threads, len(batches)) if device.type == "cpu" else 1
    if workers <= 1:
        yield from ((batch, work(batch)) for batch in batches)
        return
    pool = ThreadPoolExecutor(workers, "batch", torch.set_num_threads, (threads // workers,))
    pending: deque[tuple[T, Future[R]]] = deque()
    try:
        for batch in batches:
            pending.append((batch, pool.submit(work, batch)))
            if len(pending) > 4 * workers:  # bounds the results held in memory
                oldest, result = pending.popleft()
                yield oldest, result.result()
        yield from ((batch, result.result()) for batch, result in pending)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
