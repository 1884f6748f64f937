"""Keeping clients from flooding the log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A client can make each of these speak as often as it likes.
LOGGERS = (
    *("asyncio", "uvicorn.error", "python_multipart.multipart"),
    *("knnmt_exp.server.connections", "knnmt_exp.server.guard"),
)
PERIOD_SECONDS = 60
MAX_MESSAGES = 20  # different ones in a period


class _OncePerPeriod(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._logged: set[str] = set()
        self._period_end = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if time.monotonic() > self._period_end:
            self._logged, self._period_end = set(), time.monotonic() + PERIOD_SECONDS
        message = record.getMessage()
        if message in self._logged or len(self._logged) >= MAX_MESSAGES:
            return False
        self._logged.add(message)
        return True


@contextmanager
def without_repeats() -> Iterator[None]:
    """Let each message about a request or a connection into the log once a minute."""
    filters = {logging.getLogger(name): _OncePerPeriod() for name in LOGGERS}
    for logger, once in filters.items():
        logger.addFilter(once)
    try:
        yield
    finally:
        for logger, once in filters.items():
            logger.removeFilter(once)
