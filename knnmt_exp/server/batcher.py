"""Decoding the sentences of many requests together, and fairly."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import torch

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.engine.drafting import decode_now

# Characters. A larger batch is hardly faster, and a newcomer waits for it to end.
CPU_BATCH, GPU_BATCH = 1_500, 20_000
SMALL_CALL = 500  # characters
PATIENCE = 0.05  # the share of a batch's time for which its callers are expected back
STOP_SECONDS = 0.5  # that stopping waits for the batches in progress


class _Line(NamedTuple):
    text: str
    translation: Future[Translation]


@dataclass(eq=False)
class _Call:
    translator: Translator
    lines: deque[_Line]  # those that no batch has taken
    abandoned: threading.Event


class Batcher:
    """Decodes the lines of many calls in shared batches.

    Small calls have threads of their own, so that they never wait for a large call's batch.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._small_calls, self._large_calls = _Queue(runtime), _Queue(runtime)
        self._workers = [*self._small_calls.workers, *self._large_calls.workers]

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._small_calls.close()
        self._large_calls.close()
        deadline = time.monotonic() + STOP_SECONDS
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))
        torch.set_num_threads(self._runtime.threads)  # new threads get the last count that was set

    @property
    def is_busy(self) -> bool:
        """Whether a line waits or is being decoded."""
        return bool(self._small_calls.unfinished or self._large_calls.unfinished)

    def decode(
        self, translator: Translator, texts: Sequence[str], abandoned: threading.Event
    ) -> list[Translation]:
        """Return the translations when all are done. Raises CancelledError once `abandoned`."""
        lines = [_Line(text, Future()) for text in texts]
        by_length = deque(sorted(lines, key=lambda line: len(line.text)))
        queue = self._small_calls if sum(map(len, texts)) <= SMALL_CALL else self._large_calls
        queue.put(_Call(translator, by_length, abandoned))
        return [line.translation.result() for line in lines]


class _Queue:
    """Each core decodes one batch after another, to which the calls give a line in turn."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._changed = runtime, threading.Condition()
        self._calls: deque[_Call] = deque()
        self._closed = False
        self.unfinished = 0  # lines that wait or are being decoded
        cores = 1 if runtime.on_gpu else runtime.threads
        self.workers = [threading.Thread(target=self._work) for _ in range(cores)]

    def put(self, call: _Call) -> None:
        with self._changed:
            if self._closed:
                raise CancelledError
            self._calls.append(call)
            self.unfinished += len(call.lines)
            self._changed.notify_all()

    def close(self) -> None:
        """Cancel the lines that wait. Each worker ends with its batch."""
        with self._changed:
            self._closed = True
            while self._calls:
                self._cancel(self._calls.pop())
            self._changed.notify_all()

    def _cancel(self, call: _Call) -> None:
        self.unfinished -= len(call.lines)
        while call.lines:
            call.lines.pop().translation.cancel()

    def _work(self) -> None:
        callers, patience = 0, 0.0
        while True:
            with self._changed:
                # Otherwise the first caller to come back would get a batch to itself.
                self._changed.wait_for(partial(self._has_calls, callers), patience)
                self._changed.wait_for(lambda: self._calls or self._closed)
                if not self._calls:
                    return
                translator, batch, callers = self._next_batch()
                threads = max(1, self._runtime.threads // max(1, self.unfinished))
            started = time.monotonic()
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            self._translate(translator, batch)
            patience = PATIENCE * (time.monotonic() - started) if callers > 1 else 0.0

    def _has_calls(self, count: int) -> bool:
        return len(self._calls) >= count or self._closed

    def _next_batch(self) -> tuple[Translator, list[_Line], int]:
        """Return the translator that has waited longest, its batch, and how many calls end."""
        translator, batch, ended = self._calls[0].translator, list[_Line](), 0
        turns = deque(call for call in self._calls if call.translator == translator)
        others = [call for call in self._calls if call.translator != translator]
        share = math.ceil(self.unfinished / len(self.workers))
        room = GPU_BATCH if self._runtime.on_gpu else CPU_BATCH
        while turns and len(batch) < share and room > 0:
            call = turns.popleft()
            if call.abandoned.is_set():
                self._cancel(call)
            if call.lines:
                batch.append(call.lines.popleft())
                room -= len(batch[-1].text)
            if call.lines:
                turns.append(call)
            else:
                ended += 1
        self._calls = deque([*others, *turns])
        return translator, batch, ended

    def _translate(self, translator: Translator, batch: list[_Line]) -> None:
        try:
            decoded = decode_now(translator, [line.text for line in batch]) if batch else []
        except Exception as error:  # its callers get it, and the worker lives on
            for line in batch:
                line.translation.set_exception(error)
            decoded = []
        with self._changed:
            self.unfinished -= len(batch)
        for line, translation in zip(batch, decoded, strict=False):
            line.translation.set_result(translation)
