"""A count of what crossed the wire, by message type."""

import threading
from dataclasses import dataclass
from typing import Literal

from google.protobuf.message import Message

Direction = Literal["sent", "received"]


@dataclass(frozen=True)
class Traffic:
    """The messages of one type."""

    direction: Direction
    messages: int
    size: int
    """Bytes, before TLS."""


class Meter:
    """Counts the messages of one connection or call."""

    def __init__(self) -> None:
        self.traffic: dict[str, Traffic] = {}
        self._lock = threading.Lock()

    def count(self, direction: Direction, message: Message) -> None:
        """Add one message."""
        name, size = message.DESCRIPTOR.name, message.ByteSize()
        if name == "Nothing":
            return
        if name == "JobRef":  # it travels both ways
            name = f"{name} ({direction})"
        with self._lock:
            so_far = self.traffic.get(name, Traffic(direction, 0, 0))
            self.traffic[name] = Traffic(direction, so_far.messages + 1, so_far.size + size)
