"""Bounds what one connection can cost: the size of a head, requests sent ahead, and time without progress.

uvicorn's fast parser has no option for any of these, so a protocol of ours stands in front of it and
passes bytes on through asyncio's public interface.
"""

import asyncio
from contextlib import suppress
from typing import Any

import httptools
from pydantic_core import to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store_agent.http.options import MAX_AHEAD_BYTES, MAX_HEAD_BYTES, MAX_REQUEST_SECONDS
from store_agent.http.replies import Problem

_PIECE = 4096
_NEVER = float("inf")
_TOO_LARGE = to_json(Problem(f"A URL and headers may have {MAX_HEAD_BYTES:,} bytes. POST longer lists."))
_TOO_LARGE_REPLY = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\nconnection: close\r\n\r\n%b" % (len(_TOO_LARGE), _TOO_LARGE)
)


class BoundedConnection(asyncio.Protocol):
    """Wraps uvicorn's `protocol_class`. The application must be wrapped by `reporting`."""

    def __init__(self, protocol_class: Any, *, app_state: dict[str, Any], **arguments: Any) -> None:
        self._http: asyncio.Protocol = protocol_class(app_state=app_state | {"connection": self}, **arguments)
        self._parser = httptools.HttpRequestParser(self)  # only to see where heads end
        self._held = bytearray()
        self._head_bytes = self._unanswered = 0
        self._loop = asyncio.get_running_loop()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the clock for the first request."""
        self.transport = transport
        self._http.connection_made(transport)
        self.wait_for_client()
        self._check_deadline()

    def connection_lost(self, error: Exception | None) -> None:
        """Free what the connection held."""
        self._timer.cancel()
        self._held.clear()
        self._http.connection_lost(error)

    def pause_writing(self) -> None:
        """Tell uvicorn that the client is behind."""
        self._http.pause_writing()

    def resume_writing(self) -> None:
        """Tell uvicorn that the client has caught up."""
        self._http.resume_writing()

    def data_received(self, data: bytes) -> None:
        """Take bytes from the client, unless it is too far ahead."""
        self._held += data
        self._pass_on()
        if len(self._held) > MAX_AHEAD_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        """Count a request, when the parser has its whole head."""
        self._head_bytes = 0
        self._unanswered += 1

    def on_body(self, body: bytes) -> None:
        """Keep a body's bytes from counting as the next head's."""
        self._head_bytes = 0

    def wait_for_server(self) -> None:
        """Stop the clock while an answer is being prepared."""
        self._deadline = _NEVER

    def wait_for_client(self) -> None:
        """Give the client its time to take what is sent, or to send the next head."""
        self._deadline = self._loop.time() + MAX_REQUEST_SECONDS

    def answered(self) -> None:
        """Make room for the next pipelined request."""
        self._unanswered -= 1
        self._pass_on()

    def _pass_on(self) -> None:
        # Bytes wait here while a request is queued: parsed, they would take a hundred times the memory.
        while self._held and self._unanswered <= 1 and not self.transport.is_closing():
            piece = bytes(self._held[:_PIECE])
            del self._held[:_PIECE]
            self._head_bytes += len(piece)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.transport.write(_TOO_LARGE_REPLY)
                self.transport.close()
                return
            self._count_heads(piece)
            self._http.data_received(piece)

    def _count_heads(self, piece: bytes) -> None:
        try:
            with suppress(httptools.HttpParserError):  # uvicorn answers it with 400, and closes
                self._parser.feed_data(piece)
        except httptools.HttpParserUpgrade as upgrade:  # uvicorn declines it, and reads on
            self._count_heads(piece[upgrade.args[0] :])

    def _check_deadline(self) -> None:
        left = self._deadline - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(min(left, MAX_REQUEST_SECONDS), self._check_deadline)
        else:
            self.transport.abort()


def reporting(app: ASGIApp) -> ASGIApp:
    """Make `app` tell each `BoundedConnection` whether it now waits for the server or for the client."""

    async def reported(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        connection: BoundedConnection = scope["state"]["connection"]

        async def send_in_time(message: Message) -> None:
            connection.wait_for_client()
            try:
                await send(message)
            except RuntimeError:  # uvicorn tells only the last of pipelined requests that the client has gone
                if not connection.transport.is_closing():
                    raise

        connection.wait_for_server()
        try:
            await app(scope, receive, send_in_time)
        finally:
            connection.answered()

    return reported
