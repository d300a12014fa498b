"""A guard against a wrong clock: a step of the system's clock is believed once it has stood for an hour.

A file keeps the last time that was believed, with the machine's uptime at that moment. Uptime cannot be set,
so the two give a second opinion on the time, also to a command that runs once and ends.
"""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shared import conditions
from shared.storage.files import write_private

SETTLING_SECONDS = 3600
_MAX_DRIFT_SECONDS = 60


class Reading(NamedTuple):
    """The present lies between these times. They differ only for an hour after a step or a restart."""

    earliest: float
    """Compare with this before deleting or ending anything."""
    latest: float
    """Date new things with this, so that they are not born expired."""

    @property
    def is_settled(self) -> bool:
        """Whether the system's clock is believed."""
        return self.earliest == self.latest


class _Record(NamedTuple):
    believed: float
    shown: float
    uptime: float
    steady: float
    """For how many seconds the system's clock has run without a step."""


class Clock:
    """The guarded clock whose record is in `folder`. Any number of processes may read it at once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "clock.json"

    def start(self, believed: float) -> None:
        """Begin the record from a time that is known to have passed."""
        self._save(_Record(believed, believed, _uptime(), 0))

    def read(self) -> Reading:
        """Compare the system's clock with the record, and bring the record up to date."""
        shown, uptime = conditions.now(), _uptime()
        try:
            last = _Record(*json.loads(self._path.read_bytes()))
        except FileNotFoundError, ValueError, TypeError:  # with no second opinion, wait the hour
            last = _Record(0, 0, uptime, 0)
        restarted = uptime < last.uptime - _MAX_DRIFT_SECONDS
        passed = uptime if restarted else uptime - last.uptime
        believed = last.believed + passed
        steady = last.steady + passed if abs(shown - last.shown - passed) < _MAX_DRIFT_SECONDS else 0
        if steady >= SETTLING_SECONDS or abs(shown - believed) < _MAX_DRIFT_SECONDS:
            believed = shown
        elif (restarted or passed >= SETTLING_SECONDS) and shown >= last.shown + SETTLING_SECONDS:
            # A machine that sleeps between commands is never steady, but its last reading has stood.
            believed = max(believed, last.shown)
        with suppress(OSError):  # a full disk must not stop the deletions that would free it
            self._save(_Record(believed, shown, uptime, steady))
        return Reading(min(believed, shown), max(believed, shown))

    def _save(self, record: _Record) -> None:
        write_private(self._path, json.dumps(record).encode())


def _uptime() -> float:
    """Seconds since the machine started. Time that the test harness lets pass counts as really passed."""
    return time.monotonic() + conditions.now() - time.time()
