"""Calls to the collator: mutual TLS, a deadline on each, and patience while it is away or busy."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from shared import conditions
from shared.errors import UnreachableError
from shared.progress import Progress, silent
from shared.wire.codes import Refusal
from shared.wire.collator_pb2_grpc import CollatorStub
from shared.wire.invite import Partnership
from shared.wire.traffic import Meter
from shared.wire.transport import open_channel
from store_agent.partnership import inbound
from store_agent.partnership.refusals import ADVICE, RefusedError
from store_agent.partnership.settings import AgentSettings

CALL_SECONDS = 120
STREAM_SECONDS = 3600
UPLOAD_SECONDS = 24 * 3600
"""Unlike watching and downloading, an upload cannot resume."""
LONGEST_PAUSE_SECONDS = 2
MAX_REFUSED_TRIES = 20

_BULK = {"Blind", "Unblind", "Upload", "Download"}
_BROKEN = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED}
_PASSING = {
    Refusal.MAX_CALL_RATE,
    Refusal.MAX_OPEN_CALLS,
    Refusal.MAX_OPEN_PAGES,
    Refusal.STALE_PAGE,
    Refusal.UPLOAD_INCOMPLETE,
}


class _NoAnswerError(UnreachableError):
    """The kind of silence that may pass."""


class Client:
    """Two connections to the collator, one of them for bulk. Every reply has passed `inbound.reply`."""

    def __init__(
        self, partnership: Partnership, settings: AgentSettings, progress: Progress = silent
    ) -> None:
        if partnership.credential.expiry() < conditions.now():
            raise RefusedError(Refusal.CERTIFICATE_EXPIRED)  # TLS would only close the socket
        self.meter = Meter()
        self._address = settings.collator_address or partnership.address
        self._settings, self._progress = settings, progress
        tls = partnership.authority, partnership.credential
        self._channels = {bulk: open_channel(self._address, *tls, bulk=bulk) for bulk in (False, True)}
        self._patience = settings.connect_seconds
        self._waiting_since: float | None = time.monotonic()
        """None after a reply: patience runs from the next failure, however long the store then works."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for channel in self._channels.values():
            channel.close()

    def call(self, method: str, request: Message, *, seconds: float = CALL_SECONDS) -> Any:
        """Make one try at a call with one reply."""
        with self._translating():
            return self._received(self._method(method)(self._sent(request), timeout=seconds))

    def upload(self, parts: Iterable[Message]) -> Any:
        """Make one try at an upload."""
        with self._translating():
            return self._received(self._method("Upload")(map(self._sent, parts), timeout=UPLOAD_SECONDS))

    def stream(self, method: str, request: Message) -> Iterator[Any]:
        """Make one try at a call with many replies."""
        with self._translating():
            replies = self._method(method)(self._sent(request), timeout=STREAM_SECONDS)
            try:
                yield from map(self._received, replies)
            finally:
                replies.cancel()

    def ask(self, method: str, request: Message) -> Any:
        """Make a call with one reply, and try again while the collator is away or busy."""
        return self.with_retries(lambda: self.call(method, request))

    def with_retries[Result](self, attempt: Callable[[], Result]) -> Result:
        """Repeat an idempotent `attempt`, with growing pauses, while the collator is away or busy."""
        pause, refused_tries = 0.1, 0
        while True:
            try:
                return attempt()
            except _NoAnswerError:
                self._waiting_since = self._waiting_since or time.monotonic()
                if time.monotonic() > self._waiting_since + self._patience:
                    raise
                self._progress("Waiting for the collator", 0)
            except RefusedError as error:
                refused_tries += 1
                if error.refusal not in _PASSING or refused_tries > MAX_REFUSED_TRIES:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _method(self, name: str) -> Any:
        return getattr(CollatorStub(self._channels[name in _BULK]), name)  # type: ignore[no-untyped-call]

    def _sent(self, request: Message) -> Message:
        self.meter.count("sent", request)
        return request

    def _received(self, reply: Message) -> Message:
        self._waiting_since, self._patience = None, self._settings.patience_seconds
        self.meter.count("received", reply)
        return inbound.reply(reply)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._explain(error.code(), error.details() or "") from None

    def _explain(self, code: grpc.StatusCode, details: str) -> Exception:
        refusal = inbound.refusal(details)
        if refusal == Refusal.BUSY or details.startswith("Concurrent RPC limit"):  # gRPC's own words
            self._patience = self._settings.patience_seconds
            return _NoAnswerError(ADVICE[Refusal.BUSY])
        if refusal:
            return RefusedError(refusal)
        if re.search("CERTIFICATE_VERIFY_FAILED|hostname verification", details, re.IGNORECASE):
            return UnreachableError(
                f"The server at {self._address} is not the collator that made the invite, or has another "
                "name in its certificate. Check the address, and this machine's clock."
            )
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return RefusedError(Refusal.PROTOCOL_VERSION)
        if code not in _BROKEN:
            return inbound.broken(f"an answer outside the contract ({code.name})")
        if "Socket closed" in details or "ALERT" in details:
            return _NoAnswerError(
                f"The collator at {self._address} closes the connection. If it is running, it has too many "
                "connections or does not accept this store's certificate. Ask its operator."
            )
        return _NoAnswerError(
            f"The collator at {self._address} does not answer. Check the network, "
            "and that `collator serve` is running."
        )
