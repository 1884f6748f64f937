"""Listening: the socket, the routes, and a prompt stop."""

import asyncio
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import cast

import uvicorn
from fastapi import FastAPI
from starlette.exceptions import HTTPException

from knnmt_exp.engine.engine import Engine
from knnmt_exp.errors import UserError
from knnmt_exp.server import apertium, libretranslate, logs
from knnmt_exp.server.batcher import Batcher
from knnmt_exp.server.connections import ACCEPTED_AT_ONCE, Connection, Connections
from knnmt_exp.server.guard import Guard, reply_to
from knnmt_exp.server.service import Service
from knnmt_exp.server.settings import ServeSettings

SPARE_HEAD = 2**20  # bytes, so that a query string past the limit still gets our own answer
LAST_REPLY_SECONDS = 0.5  # for the refusals of a stopping server to reach their clients
log = logging.getLogger(__name__)


def bound_socket(settings: ServeSettings) -> socket.socket:
    """Return a socket at the address. It refuses connections until a server runs on it."""
    host, port = settings.host, settings.port
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(f"serve.host={host} is no address. Try 127.0.0.1.") from None
    family, kind, protocol, _, address = min(addresses)  # IPv4, if the name has both
    if _is_public(str(address[0])) and not settings.api_key:
        raise UserError(
            f"Other machines could reach serve.host={host}, so it needs a key. "
            "Set serve.api_key, or KNNMT_API_KEY in the environment."
        )
    listener = socket.socket(family, kind, protocol)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another serve.port or serve.host."
        ) from None
    return listener


class Server:
    """Serves each engine under its name, and all of them at the root."""

    def __init__(
        self, engines: Mapping[str, Engine], settings: ServeSettings, listener: socket.socket
    ) -> None:
        self._engines, self._listener = engines, listener
        self._batcher = Batcher(next(iter(engines.values())).model.runtime)
        self.service = Service(engines, self._batcher, settings)
        address, port, *_ = listener.getsockname()
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._uvicorn = _Uvicorn(self.service, _is_public(address))

    @property
    def is_busy(self) -> bool:
        """Whether a thread still works on a request. After `run`, nobody waits for its answer."""
        return self.service.is_busy or self._batcher.is_busy

    def run(self) -> None:
        """Serve until `stop`, SIGTERM or Ctrl-C."""
        for engine in self._engines.values():  # loads the kernels and the index
            engine.translate(["The first request does not wait."])
        with self._batcher, self._stopped_by_signals(), logs.without_repeats():
            self._listener.listen()
            for store in self.service.stores(None):
                notice = "" if store.keeps_corrections else " It takes no corrections."
                log.info("/%s: %s to %s.%s", store.name, store.source, store.target, notice)
            log.info("Listening on %s", self.url)
            self._uvicorn.run([self._listener])

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        """uvicorn raises the signal again when it has finished, which would kill the job."""
        is_main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGTERM, signal.SIGINT) if is_main else ()
        before = {number: signal.signal(number, lambda *_: self.stop()) for number in signals}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class _Uvicorn(uvicorn.Server):
    """uvicorn, with limits on connections and on the time that stopping takes."""

    def __init__(self, service: Service, is_public: bool) -> None:
        self._settings = settings = service.settings
        self._connections, self._out_of_time = Connections(settings.idle_seconds), asyncio.Event()
        config = uvicorn.Config(
            _app(service, is_public, self._out_of_time),
            loop="asyncio",
            http=cast(type[asyncio.Protocol], partial(Connection, self._connections)),
            ws="none",
            lifespan="off",
            backlog=ACCEPTED_AT_ONCE,
            log_config=None,
            access_log=False,  # query strings hold sentences and keys
            proxy_headers=False,
            h11_max_incomplete_event_size=settings.max_body + SPARE_HEAD,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:  # asyncio has made the system's queue as short as `backlog`
            listener.listen(socket.SOMAXCONN)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        loop, seconds = asyncio.get_running_loop(), self._settings.stop_seconds
        loop.call_later(seconds, self._out_of_time.set)
        loop.call_later(seconds + LAST_REPLY_SECONDS, self._connections.abort_all)
        await super().shutdown(sockets)


def _app(service: Service, is_public: bool, out_of_time: asyncio.Event) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.service = service
    for prefix in ("", "/{store}"):
        app.include_router(libretranslate.router, prefix=prefix)
        app.include_router(apertium.router, prefix=prefix)
    app.add_exception_handler(HTTPException, reply_to)
    app.add_middleware(
        Guard, settings=service.settings, is_public=is_public, out_of_time=out_of_time
    )
    return app


def _is_public(address: str) -> bool:
    return not ipaddress.ip_address(address).is_loopback
