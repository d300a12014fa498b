"""The ASGI application: each route admits a request, reads it, and calls one Python function."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from shared.errors import InputError, StateError
from shared.runtime import events
from shared.storage.files import scratch_folder
from store_agent.http.guard import Guard
from store_agent.http.live import LiveModel
from store_agent.http.metrics import Metrics
from store_agent.http.openapi import document
from store_agent.http.parameters import Operation
from store_agent.http.replies import HEADERS, REFUSALS, Health, Problem, reply
from store_agent.http.routes import CUSTOMER_LISTS, EXPORTS, FORGET, QUESTIONS
from store_agent.recommending.answers import UnknownItemError

Handler = Callable[[Request], Awaitable[Response]]


def create_app(
    model: Path | str, *, token: str | None = None, rate_limit: int = 0, state: Path | str | None = None
) -> ASGIApp:
    """An application that serves the model file, and follows it as it is replaced.

    `state` is the agent's state directory. It turns on `/v1/forget`, and its erasures hold for every file.
    """
    guard = Guard(token, rate_limit)
    service = _Service(guard, LiveModel(Path(model), state), document(needs_token=token is not None))
    # Starlette's middleware and its search through the routes would add to every request's time.
    return Router(redirect_slashes=False, default=service.dispatch, lifespan=service.lifespan)


class _Service:
    def __init__(self, guard: Guard, live: LiveModel, openapi: object) -> None:
        self._guard, self._live, self._openapi = guard, live, openapi
        self._metrics = Metrics(live)
        self._exporting, self._erasing = asyncio.Lock(), asyncio.Lock()
        self._routes: dict[str, Handler] = {}
        for handler, operations in (
            (self.answer, QUESTIONS),
            (self.list_customers, CUSTOMER_LISTS),
            (self.export, EXPORTS),
        ):
            for path, operation in operations.items():
                self.add_route(path, partial(handler, operation), "GET", "HEAD", "POST")
        self.add_route("/v1/forget", self.forget, "POST")
        self.add_route("/health", self.health, "GET", "HEAD")
        self.add_route("/metrics", self.metrics, "GET", "HEAD")
        self.add_route("/openapi.json", self.openapi, "GET", "HEAD")

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._live.follow, args=[stop], daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    async def dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._routes.get(scope["path"].removeprefix(scope.get("root_path", "")))
        response = await route(Request(scope, receive)) if route else reply(Problem("Not Found"), 404)
        await response(scope, receive, send)

    def add_route(self, path: str, handler: Handler, *methods: str) -> None:
        seconds = self._metrics.seconds.labels(path)
        # Each exists from the start: Prometheus sees no increase in a counter that first appears at 1.
        requests = {status: self._metrics.requests.labels(path, status) for status in (200, *REFUSALS, 503)}

        async def endpoint(request: Request) -> Response:
            if request.method not in methods:
                return reply(Problem("Method Not Allowed"), 405, {"Allow": ", ".join(methods)})
            began = time.perf_counter()
            try:
                response = await handler(request)
            except Exception as error:
                response = _refusal(error)
            seconds.observe(time.perf_counter() - began)
            requests[response.status_code].inc()
            return response

        self._routes[path] = endpoint

    async def answer(self, operation: Operation, request: Request) -> Response:
        self._guard.admit(request)
        arguments = await operation.read(request)
        # On the event loop: handing over to a thread would cost more than the answer. The two pauses let
        # waiting requests take each step together, while its code is in the processor's cache.
        await asyncio.sleep(0)
        answer = operation.function(self._live.model, **arguments)
        await asyncio.sleep(0)
        if hasattr(answer, "basis"):
            self._metrics.answers[answer.basis].inc()
        return reply(operation.to_json(answer))

    async def list_customers(self, operation: Operation, request: Request) -> Response:
        self._guard.admit(request, privileged=True)
        arguments = await operation.read(request)
        answer = await asyncio.to_thread(operation.function, self._live.model, **arguments)
        return reply(operation.to_json(answer))

    async def export(self, operation: Operation, request: Request) -> Response:
        self._guard.admit(request, privileged=True)
        arguments = await operation.read(request)
        if self._exporting.locked():
            raise HTTPException(429, "Another export is running.", {"Retry-After": "5"})
        async with self._exporting:
            # The open file outlives its folder, so nothing stays on disk if the caller hangs up.
            with scratch_folder() as folder:
                await asyncio.to_thread(operation.function, self._live.model, folder, **arguments)
                (path,) = folder.iterdir()
                file = path.open("rb")
        headers = {
            "Content-Length": str(os.fstat(file.fileno()).st_size),
            "Content-Disposition": f'attachment; filename="{path.name}"',
        }
        chunks, close = iter(partial(file.read, 2**16), b""), BackgroundTask(file.close)
        return StreamingResponse(chunks, 200, HEADERS | headers, "application/octet-stream", close)

    async def forget(self, request: Request) -> Response:
        self._guard.admit(request, privileged=True)
        arguments = await FORGET.read(request)
        if self._live.state is None:
            raise HTTPException(403, "This operation is off until the server is started with --state.")
        async with self._erasing:
            forgotten = await asyncio.to_thread(FORGET.function, self._live, **arguments)
            await asyncio.to_thread(self._live.refresh)
        if self._live.stale:
            raise StateError("The model file cannot be loaded, so the previous model still serves.")
        return reply(forgotten)

    async def health(self, request: Request) -> Response:
        if not self._live.model.item_available.any():
            return reply(Health("empty"), 503)
        return reply(Health("stale" if self._live.stale else "ok"))

    async def metrics(self, request: Request) -> Response:
        self._guard.admit(request)
        return Response(self._metrics.text(), 200, HEADERS, CONTENT_TYPE_PLAIN_0_0_4)

    async def openapi(self, request: Request) -> Response:
        self._guard.admit(request)
        return reply(self._openapi)


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply(Problem(error.detail), error.status_code, error.headers)
    for kind, status in ((UnknownItemError, 404), (InputError, 422), (StateError, 409)):
        if isinstance(error, kind):
            return reply(Problem(str(error)), status)
    # The text of an unforeseen exception may quote a customer's ID. Its type and frames cannot.
    events.event("request_error", **events.described(error))
    return reply(Problem("The server failed. Its log has the place."), 500)
