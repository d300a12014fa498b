"""The server's log: one JSON object a line, on standard error.

An event holds codes, counts, partners' names and job IDs. A failure is logged as its type and the code
lines that it passed, never its text, which might hold an ID, a host or a query.
"""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

_log = logging.getLogger("sidelight.collator")


def event(name: str, **fields: object) -> None:
    _log.info(
        json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": name, **fields})
    )


def failure(name: str, error: BaseException, **fields: object) -> None:
    from collator_service.metrics import FAILURES  # not before it is needed: `--help` loads this module

    FAILURES.labels(name).inc()
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames]
    event(name, error=type(error).__name__, at=lines, **fields)


def log_to_stderr() -> None:
    if not _log.handlers:
        _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    _log.propagate = False
