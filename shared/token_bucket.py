"""Limits how often something may happen."""

import time


class TokenBucket:
    """Allows `rate` events a second on average, and `burst` at once. Threads must take turns to use it."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._tokens, self._filled = burst, time.monotonic()

    def take(self) -> float:
        """Take a token and return 0 or, if there is none, return the seconds until there is one."""
        now = time.monotonic()
        self._tokens, self._filled = min(self._burst, self._tokens + (now - self._filled) * self._rate), now
        if self._tokens < 1:
            return (1 - self._tokens) / self._rate
        self._tokens -= 1
        return 0.0
