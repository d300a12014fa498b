"""Records every decrypted message at the collator's end of the connection.

The recorder wraps gRPC itself, outside the collator's gate, so it also sees what a faulty gate lets out.
"""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import grpc

from shared.wire import collator_pb2 as pb

Kind = Literal["request", "reply", "error"]


@dataclass(frozen=True)
class Tapped:
    """One message of one call."""

    method: str
    kind: Kind
    """A request comes from the store; a reply or an error goes to it."""
    content: bytes
    """As it was on the wire. For an error, the status details."""

    @property
    def message(self) -> Any:
        """The parsed `sidelight.v1` message or, for an error, its text."""
        if self.kind == "error":
            return self.content.decode()
        method = pb.DESCRIPTOR.services_by_name["Collator"].methods_by_name[self.method]
        kind = method.input_type if self.kind == "request" else method.output_type
        return getattr(pb, kind.name).FromString(self.content)


class Tap:
    """Reads the recorded messages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def messages(self) -> list[Tapped]:
        """Everything since the start, or since `clear`, in order."""
        records = map(json.loads, self.path.read_text().split("\n")[:-1])  # the last may be half written
        return [Tapped(method, kind, bytes.fromhex(content)) for method, kind, content in records]

    def to_store(self) -> list[Tapped]:
        """The replies and errors."""
        return [tapped for tapped in self.messages() if tapped.kind != "request"]

    def to_collator(self) -> list[Tapped]:
        """The requests."""
        return [tapped for tapped in self.messages() if tapped.kind == "request"]

    def clear(self) -> None:
        """Drop what has been recorded so far."""
        self.path.write_text("")


def record_to(path: Path) -> None:
    """Make every gRPC server of this process record to `path`."""
    grpc.server = partial(grpc.server, interceptors=[_Recorder(path)])


class _Recorder(grpc.ServerInterceptor):
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        handler = continuation(details)
        if handler is None or not details.method.startswith("/sidelight."):
            return handler
        record = partial(self._record, details.method.rsplit("/", 1)[1])

        def answer(requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
            try:
                for reply in handler.stream_stream(map(partial(record, "request"), requests), context):
                    yield record("reply", reply)
            except Exception as error:
                record("error", str(error).encode())  # gRPC is about to send this text
                raise
            if context.details():
                record("error", context.details())

        return grpc.stream_stream_rpc_method_handler(answer)

    def _record(self, method: str, kind: Kind, content: bytes) -> bytes:
        with self._lock, self._path.open("a") as file:
            file.write(json.dumps([method, kind, content.hex()]) + "\n")
        return content
