"""What stands before every route: who may ask, how much, and the form that errors take."""

import asyncio
import ipaddress
import logging
import socket
import traceback
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knnmt_exp.errors import UserError
from knnmt_exp.server import apertium, libretranslate
from knnmt_exp.server.settings import ServeSettings

UPLOAD_SECONDS = 30
LINGER_SECONDS = 3
log = logging.getLogger(__name__)


class Guard:
    """Middleware that checks a request's origin and size, and answers for a route that fails."""

    def __init__(
        self, app: ASGIApp, settings: ServeSettings, is_public: bool, out_of_time: asyncio.Event
    ) -> None:
        """`out_of_time` is set when a stopping server waits no longer for its requests."""
        self._out_of_time = out_of_time
        self._app, self._max_body, self._is_public = app, settings.max_body, is_public
        own = [socket.gethostname()] if is_public else []
        self._names = set(map(_name_in, ("localhost", settings.host, *settings.names, *own)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replying = asyncio.Event()

        async def send_as_data(message: Message) -> None:
            if message["type"] == "http.response.start":
                replying.set()
                headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
                MutableHeaders(scope=message).update(headers)
            await send(message)

        request = Request(scope, receive)
        if reason := self._foreign(request):
            return await _refuse(libretranslate.error(403, reason), request, send_as_data)
        try:
            body = await self._body(request)
        except HTTPException as refusal:
            return await _refuse(await reply_to(request, refusal), request, send_as_data)
        except ClientDisconnect:
            return None
        # Work for a client that has left is dropped.
        answering = asyncio.create_task(self._answer(request, body, send_as_data))
        leaving = asyncio.ensure_future(receive())
        stopping = asyncio.create_task(self._out_of_time.wait())
        tasks = [answering, leaving, stopping]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        if self._out_of_time.is_set() and not replying.is_set():
            error = HTTPException(503, "The server is stopping. Send the request again later.")
            await (await reply_to(request, error))(scope, receive, send_as_data)

    def _foreign(self, request: Request) -> str:
        """Return why the request may come from another site's page, or "".

        A page can reach loopback through a browser, or by giving it a name of its own.
        """
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._goes_by(_name_in(host)):
            return "This server does not go by that Host. Add the name to serve.names."
        is_other_site = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_other_site or origin not in (None, f"http://{host}", f"https://{host}"):
            return "A web page of another origin may not use this server."
        return ""

    def _goes_by(self, name: str) -> bool:
        """No page can claim an address, and a public server may be behind any."""
        with suppress(ValueError):
            if ipaddress.ip_address(name).is_loopback or self._is_public:
                return True
        return name in self._names

    async def _body(self, request: Request) -> bytes:
        room, body = self._max_body - len(request.scope["query_string"]), bytearray()
        too_large = HTTPException(
            413,
            f"The request is larger than {self._max_body} bytes. "
            "Send less at once, or raise serve.max_body.",
        )
        if int(request.headers.get("content-length", 0)) > room:
            raise too_large
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > room:
                        raise too_large
        except TimeoutError:
            raise HTTPException(408, f"The body took over {UPLOAD_SECONDS} s to arrive.") from None
        return bytes(body)

    async def _answer(self, request: Request, body: bytes, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        try:
            await self._app(request.scope, replay, send)
        except Exception as error:
            response = await reply_to(request, error)
            await response(request.scope, replay, send)


async def reply_to(request: Request, error: Exception) -> Response:
    """Return the reply to an error, in the form of the request's protocol."""
    protocol = apertium if apertium.is_spoken_by(request) else libretranslate
    if isinstance(error, HTTPException):
        message = error.detail
        if message in ("Not Found", "Method Not Allowed"):
            message += ": ask GET /languages, POST /translate or POST /suggest."
        response = protocol.error(error.status_code, message)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, UserError | OSError):  # about the store or its disk
        log.error("A request failed: %s", error)
        return protocol.error(500, str(error))
    # Any other error's message could quote a sentence.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return protocol.error(500, "The server failed. Its log says where.")


async def _refuse(response: Response, request: Request, send: Send) -> None:
    """Answer at once, then read on: a client that is still sending would otherwise see a reset."""
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await request.receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})


def _name_in(host: str) -> str:
    """Without its port, or the brackets of an IPv6 address."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower().removesuffix(".")
