"""Keeps one store from taking the server's threads or time."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from collator_service.refusals import RefuseError
from shared.token_bucket import TokenBucket
from shared.wire.codes import Refusal
from shared.wire.limits import MAX_CALL_RATE, MAX_OPEN_CALLS

BURST = 2 * MAX_CALL_RATE


class Throttle:
    """Holds each store to MAX_CALL_RATE and MAX_OPEN_CALLS."""

    def __init__(self) -> None:
        self._buckets = defaultdict[str, TokenBucket](lambda: TokenBucket(MAX_CALL_RATE, BURST))
        self._open_calls = Counter[str]()
        self._lock = threading.Lock()

    @contextmanager
    def admitting(self, partner: str) -> Iterator[None]:
        """Count one call for the length of the block, or refuse it."""
        with self._lock:
            if self._open_calls[partner] >= MAX_OPEN_CALLS:
                raise RefuseError(Refusal.MAX_OPEN_CALLS)
            if self._buckets[partner].take() > 0:
                raise RefuseError(Refusal.MAX_CALL_RATE)
            self._open_calls[partner] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_calls[partner] -= 1
