"""The clock, the source of secrets and the privacy minimums.

No option, setting or environment variable changes these. Only `shared.harness` does, inside the
processes that it starts.
"""

import hashlib
import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path

DAY = 86_400


@dataclass(frozen=True)
class Conditions:
    """What a test may change. The defaults are what holds in production."""

    least_cohort: int = 50
    """The fewest people in a cohort."""
    least_support: int = 5
    """The fewest people who must share a host, query or topic before it counts."""
    seed: int | None = None
    """Makes `secret` repeatable, and so worthless."""
    clock: Path | None = None
    """A file that holds the number of seconds to add to the real time."""


_current = Conditions()


def current() -> Conditions:
    """The conditions in force in this process."""
    return _current


def unsafe_override(conditions: Conditions) -> None:
    """Put `conditions` in force in this process, and log it if they are not the real ones."""
    global _current
    _current = conditions
    if conditions != Conditions():
        logging.getLogger("sidelight").warning("Test conditions are in force: no privacy promise holds.")


def now() -> float:
    """Seconds since 1970."""
    return time.time() + (float(_current.clock.read_text()) if _current.clock else 0.0)


def secret(purpose: str, size: int = 32) -> bytes:
    """Fresh bytes from the system's secure source. `purpose` matters only under the harness's seed."""
    if _current.seed is None:
        return os.urandom(size)
    return hashlib.shake_256(f"{_current.seed}/{purpose}".encode()).digest(size)


def secret_seed(purpose: str) -> int:
    """A seed for a random generator that no other party can know."""
    return int.from_bytes(secret(purpose, 16))
