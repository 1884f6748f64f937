"""What every protocol asks for: a store for a direction, translations, and corrections."""

import asyncio
import hmac
import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from fastapi import HTTPException

from knnmt_exp.engine.engine import Engine
from knnmt_exp.engine.icu import general_forms
from knnmt_exp.formats.pair import Outcome, Pair, Segment
from knnmt_exp.language.codes import same_language, standard_code
from knnmt_exp.memory.exported import MODEL, ExportedMemory
from knnmt_exp.placeholders.dialects import same_arguments
from knnmt_exp.server.batcher import Batcher
from knnmt_exp.server.settings import ServeSettings

MAX_CORRECTION = 10_000  # characters a side. A store's corrections wait for each other
T = TypeVar("T")
log = logging.getLogger(__name__)


class _Queue:
    """Blocking work, off the event loop. Past its length it refuses."""

    def __init__(self, length: int, threads: int) -> None:
        self._length = length
        self.unfinished: set[Future[Any]] = set()
        self._threads = ThreadPoolExecutor(threads)

    async def run(self, work: Callable[[], T]) -> T:
        if len(self.unfinished) >= self._length:
            raise HTTPException(
                429,
                f"{self._length} requests are waiting (serve.max_queue). Try again shortly.",
                {"Retry-After": "1"},
            )
        future = self._threads.submit(work)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return await asyncio.wrap_future(future)


class Served:
    """One store. Its corrections have a queue of their own, so they hold up no translation."""

    def __init__(self, name: str, engine: Engine, max_queue: int) -> None:
        direction = engine.model.direction
        self.name, self.engine = name, engine
        self.source, self.target = standard_code(direction.src), standard_code(direction.tgt)
        self.corrections = _Queue(max_queue, threads=1)
        if isinstance(memory := engine.memory, ExportedMemory):
            has_weights = (memory.path / MODEL).is_dir()
            if not memory.hold_in_ram() or has_weights:
                log.warning(
                    "Files of %s are memory-mapped, so copying over them could kill the server. "
                    "To restore the store, move it aside and move the copy to its place.",
                    memory.path,
                )

    @property
    def keeps_corrections(self) -> bool:
        memory = self.engine.memory
        return isinstance(memory, ExportedMemory) and memory.can_change

    def goes(self, source: str, target: str) -> bool:
        is_source = source == "auto" or same_language(self.source, source)
        return is_source and same_language(self.target, target)


class Service:
    def __init__(
        self, engines: Mapping[str, Engine], batcher: Batcher, settings: ServeSettings
    ) -> None:
        self.settings, self.counts = settings, Counter(translated=0, corrected=0)
        self._stores = [Served(*named, settings.max_queue) for named in engines.items()]
        self._batcher, self._translations = batcher, _Queue(settings.max_queue, settings.max_queue)

    @property
    def is_busy(self) -> bool:
        """Whether a thread is at work on a translation or a correction."""
        queues = [self._translations, *(store.corrections for store in self._stores)]
        return any(queue.unfinished for queue in queues)

    def require_key(self, given: object) -> None:
        key = self.settings.api_key
        if key and not hmac.compare_digest(
            str(given or "").encode(), key.get_secret_value().encode()
        ):
            # Dialect knows these two by their exact words.
            missing = "Please contact the server operator to obtain an API key"
            raise HTTPException(403, "Invalid API key" if given else missing)

    def stores(self, name: str | None) -> list[Served]:
        """Return the store of that name, or all for None."""
        if named := [store for store in self._stores if name in (None, store.name)]:
            return named
        names = ", ".join(f"/{store.name}" for store in self._stores)
        raise HTTPException(404, f"There is no such store. This server has {names}.")

    async def translate(
        self, store: Served, texts: Sequence[str], dialect: str = ""
    ) -> list[Outcome]:
        if len(texts) > (limit := self.settings.max_batch):
            raise HTTPException(
                400,
                f"The request ({len(texts)}) exceeds text limit ({limit}). "
                "Send fewer texts, or raise serve.max_batch.",
            )
        abandoned = threading.Event()

        def work() -> list[Outcome]:
            if isinstance(store.engine.memory, ExportedMemory):
                store.engine.memory.refresh()
            decode = partial(self._batcher.decode, abandoned=abandoned)
            return store.engine.outcomes([Segment(text, dialect=dialect) for text in texts], decode)

        try:
            outcomes = await self._translations.run(work)
        finally:
            abandoned.set()
        self.counts["translated"] += len(texts)
        return outcomes

    async def correct(self, store: Served, source: str, correction: str) -> None:
        """Add a correction that is dated now. It returns once the pair is on disk."""
        if not store.keeps_corrections:
            raise HTTPException(
                403, "Corrections need a store that can be written. Serve one with store=DIR."
            )
        pair = Pair(source.strip(), correction.strip())
        if not (pair.source and pair.target):
            raise HTTPException(400, "The text or its correction is blank.")
        if max(len(pair.source), len(pair.target)) > MAX_CORRECTION:
            raise HTTPException(
                413,
                f"A text or its correction may have {MAX_CORRECTION} characters. "
                "Correct one sentence or paragraph at a time.",
            )
        if not same_arguments(*general_forms(pair.source, pair.target)):
            raise HTTPException(400, "The correction must have the placeholders of its source.")
        await store.corrections.run(partial(store.engine.add, [pair], as_corrections=True))
        self.counts["corrected"] += 1


def store_for(stores: Sequence[Served], source: str, target: str) -> Served:
    """Return the first store that translates in this direction."""
    for store in stores:
        if store.goes(source, target):
            return store
    offered = ", ".join(dict.fromkeys(f"{store.source} to {store.target}" for store in stores))
    raise HTTPException(400, f"{source} to {target} is not supported. This server has {offered}.")


def warning_of(outcome: Outcome) -> str | None:
    fate = "Left untranslated" if outcome.origin == "untranslated" else "Check"
    return f"{fate}: {outcome.problem}." if outcome.problem else None
