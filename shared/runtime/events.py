"""A server's log: one JSON object a line, on standard error.

An event holds codes, counts, partners' names and job IDs. A failure is logged as its type and the code
lines that it passed, never its text, which might hold an ID, a host or a query.
"""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

_log = logging.getLogger("sidelight.events")


def event(name: str, **fields: object) -> None:
    """Log one event."""
    _log.info(name, extra={"fields": fields})


def described(error: BaseException) -> dict[str, object]:
    """The fields that stand for a failure in an event."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames]
    return {"error": type(error).__name__, "at": lines}


def log_to_stderr(*libraries: str) -> None:
    """Print events, and what the loggers named in `libraries` say."""
    for log in (_log, *map(logging.getLogger, libraries)):
        handler = logging.StreamHandler()
        handler.setFormatter(_JsonLines())
        log.handlers, log.propagate = [handler], False
    _log.setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        error = record.exc_info and record.exc_info[1]
        fields = described(error) if error else getattr(record, "fields", {})
        return json.dumps({"time": time, "event": record.getMessage().strip(), **fields})
