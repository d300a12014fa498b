"""Limits on a request's line and headers, which uvicorn's fast parser leaves unbounded."""

import asyncio

from pydantic_core import to_json
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from store_agent.http.options import MAX_HEAD_BYTES, MAX_REQUEST_SECONDS
from store_agent.http.replies import Problem

_PIECE = 4096


class BoundedConnection(HttpToolsProtocol):
    _unparsed = 0
    """Bytes since the parser last finished a head or gave some body. Counts chunked trailers too."""
    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            self._unparsed += len(piece)
            if self._unparsed > MAX_HEAD_BYTES:
                self._refuse(431, f"A URL and headers may have {MAX_HEAD_BYTES:,} bytes. POST longer lists.")
            if self.transport.is_closing():
                return
            super().data_received(piece)

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        self._timer.cancel()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        if not self.pipeline and not self.transport.is_closing():
            self._await_head()
        super().on_response_complete()

    def _await_head(self) -> None:
        self._timer = self.loop.call_later(MAX_REQUEST_SECONDS, self.transport.close)

    def _refuse(self, status: int, message: str) -> None:
        body = to_json(Problem(message))
        head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[status] + head % len(body) + body)
        self.transport.close()
