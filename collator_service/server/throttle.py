"""Keeps one store from taking the server's threads or time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from collator_service.refusals import RefuseError
from shared.wire.codes import Refusal
from shared.wire.limits import MAX_CALL_RATE, MAX_OPEN_CALLS

BURST = 2 * MAX_CALL_RATE


@dataclass
class _Bucket:
    tokens: float = BURST
    filled: float = field(default_factory=time.monotonic)
    open_calls: int = 0


class Throttle:
    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._lock = threading.Lock()

    @contextmanager
    def admitting(self, partner: str) -> Iterator[None]:
        with self._lock:
            bucket = self._buckets.setdefault(partner, _Bucket())
            now = time.monotonic()
            bucket.tokens, bucket.filled = (
                min(BURST, bucket.tokens + (now - bucket.filled) * MAX_CALL_RATE),
                now,
            )
            if bucket.tokens < 1:
                raise RefuseError(Refusal.MAX_CALL_RATE)
            if bucket.open_calls >= MAX_OPEN_CALLS:
                raise RefuseError(Refusal.MAX_OPEN_CALLS)
            bucket.tokens -= 1
            bucket.open_calls += 1
        try:
            yield
        finally:
            with self._lock:
                bucket.open_calls -= 1
