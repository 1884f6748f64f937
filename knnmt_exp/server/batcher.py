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
PATIENCE = 0.05  # the share of a batch's time for which its callers are expected back


class _Line(NamedTuple):
    text: str
    translation: Future[Translation]


@dataclass(eq=False)
class _Call:
    translator: Translator
    lines: deque[_Line]  # those that no batch has taken
    abandoned: threading.Event


class Batcher:
    """Each core decodes one batch after another, to which the waiting calls give a line in turn."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._changed = runtime, threading.Condition()
        self._calls: deque[_Call] = deque()
        self._unfinished, self._closed = 0, False  # lines that wait or are being decoded
        cores = 1 if runtime.on_gpu else runtime.threads
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(cores)]

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()
        torch.set_num_threads(self._runtime.threads)  # new threads get the last count that was set

    def decode(
        self, translator: Translator, texts: Sequence[str], abandoned: threading.Event
    ) -> list[Translation]:
        """Blocks until all are translated. Once `abandoned` is set, it raises CancelledError."""
        lines = [_Line(text, Future()) for text in texts]
        by_length = deque(sorted(lines, key=lambda line: len(line.text)))
        with self._changed:
            if self._closed:
                raise CancelledError
            self._calls.append(_Call(translator, by_length, abandoned))
            self._unfinished += len(lines)
            self._changed.notify_all()
        return [line.translation.result() for line in lines]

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
                threads = max(1, self._runtime.threads // max(1, self._unfinished))
            started = time.monotonic()
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            self._translate(translator, batch)
            patience = PATIENCE * (time.monotonic() - started) if callers > 1 else 0.0

    def _has_calls(self, count: int) -> bool:
        return len(self._calls) >= count

    def _next_batch(self) -> tuple[Translator, list[_Line], int]:
        """For the translator that has waited longest. Also the count of calls that it ends."""
        translator, batch, ended = self._calls[0].translator, list[_Line](), 0
        turns = deque(call for call in self._calls if call.translator == translator)
        others = [call for call in self._calls if call.translator != translator]
        share = math.ceil(self._unfinished / len(self._workers))
        room = GPU_BATCH if self._runtime.on_gpu else CPU_BATCH
        while turns and len(batch) < share and room > 0:
            call = turns.popleft()
            while call.lines and call.abandoned.is_set():
                call.lines.pop().translation.cancel()
                self._unfinished -= 1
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
            found = decode_now(translator, [line.text for line in batch]) if batch else []
        except Exception as error:  # its callers get it, and the worker lives on
            for line in batch:
                line.translation.set_exception(error)
            found = []
        with self._changed:
            self._unfinished -= len(batch)
        for line, translation in zip(batch, found, strict=False):
            line.translation.set_result(translation)
