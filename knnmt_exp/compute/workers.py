"""Spreading batches over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import torch

from knnmt_exp.compute.runtime import Runtime

T = TypeVar("T")
R = TypeVar("R")


class _Workers:
    """The process's threads. Each runs torch on one core."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._executors: dict[int, ThreadPoolExecutor] = {}
        self._lock, self._thread = threading.Lock(), threading.local()

    @property
    def include_this_thread(self) -> bool:
        return hasattr(self._thread, "is_worker")

    def executor(self, threads: int) -> ThreadPoolExecutor:
        with self._lock:
            if threads not in self._executors:
                self._executors[threads] = self._start(threads)
            return self._executors[threads]

    def _start(self, threads: int) -> ThreadPoolExecutor:
        callers_threads, all_started = torch.get_num_threads(), threading.Barrier(threads)

        def become_worker() -> None:
            self._thread.is_worker = True
            torch.get_num_threads()  # a thread's first call would undo the next line
            torch.set_num_threads(1)
            all_started.wait()

        executor = ThreadPoolExecutor(threads, "batch")
        wait([executor.submit(become_worker) for _ in range(threads)])
        torch.set_num_threads(callers_threads)  # the last count set is the one new threads get
        return executor


_workers = _Workers()


def map_batches(
    work: Callable[[T], R], batches: Sequence[T], runtime: Runtime
) -> Iterator[tuple[T, R]]:
    """Yield each batch with `work(batch)`, in order and without gradients.

    On a CPU each core takes whole batches. That beats sharing every small operation among the
    cores, and torch's and faiss's thread pools cannot fight.
    """
    work = torch.inference_mode()(work)
    alone = runtime.device.type != "cpu" or _workers.include_this_thread
    if alone or min(runtime.threads, len(batches)) <= 1:
        yield from ((batch, work(batch)) for batch in batches)
        return
    executor = _workers.executor(runtime.threads)
    pending: deque[tuple[T, Future[R]]] = deque()
    try:
        for batch in batches:
            pending.append((batch, executor.submit(work, batch)))
            if len(pending) > 4 * runtime.threads:  # bounds the results held in memory
                oldest, result = pending.popleft()
                yield oldest, result.result()
        yield from ((batch, result.result()) for batch, result in pending)
    finally:
        wait([result for _, result in pending if not result.cancel()])
