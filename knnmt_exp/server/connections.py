"""Keeping idle and slow clients from using up the server's file descriptors."""

import asyncio
import logging
import resource
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 512
ACCEPTED_AT_ONCE = 16
log = logging.getLogger(__name__)


def connection_limit() -> int:
    """Return how many connections may be open, leaving half of the descriptors for the stores."""
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    closing = 4 * ACCEPTED_AT_ONCE  # the event loop accepts a few times before it closes any
    return max(ACCEPTED_AT_ONCE, min(MAX_CONNECTIONS, descriptors // 2 - closing))


class Connections:
    """The open connections, with the one that has waited longest for its client first."""

    def __init__(self, idle_seconds: float) -> None:
        self.idle_seconds, self._limit = idle_seconds, connection_limit()
        self._open: dict[Connection, None] = {}

    def admit(self, connection: "Connection") -> None:
        """Past the limit, close the oldest that waits for its client, which may be this one."""
        self._open[connection] = None
        if len(self._open) > self._limit:
            log.warning("%d connections are open, so the oldest idle ones are closed.", self._limit)
            next(other for other in self._open if other.waits_for_client).abort()

    def renew(self, connection: "Connection") -> None:
        if connection in self._open:
            self._open[connection] = self._open.pop(connection)

    def forget(self, connection: "Connection") -> None:
        self._open.pop(connection, None)

    def abort_all(self) -> None:
        for connection in list(self._open):
            connection.abort()


class Connection(H11Protocol):
    """uvicorn's HTTP connection, with a deadline for sending a request's head and taking a reply.

    uvicorn's own timer starts only after a reply, and any byte stops it.
    """

    def __init__(self, connections: Connections, **options: Any) -> None:
        super().__init__(**options)
        self._all = connections
        self._deadline: asyncio.TimerHandle | None = None

    @property
    def waits_for_client(self) -> bool:
        """Whether the server has no whole request to work on."""
        return self._is_idle or self.cycle.more_body

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete or self.flow.write_paused

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_deadline()
        self._all.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._all.forget(self)
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._restart_deadline()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._restart_deadline()
        super().pause_writing()

    def abort(self) -> None:
        """Close it now. A plain close would wait for the client to read what is left."""
        self._all.forget(self)
        self.transport.abort()

    def _restart_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._all.renew(self)
        self._deadline = self.loop.call_later(self._all.idle_seconds, self._abort_if_idle)

    def _abort_if_idle(self) -> None:
        if self._is_idle:
            self.abort()
