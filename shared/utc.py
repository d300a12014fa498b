"""How a time is shown to people and written in JSON."""

from datetime import UTC, datetime


def format_utc(seconds: float) -> str:
    """Seconds since 1970 in the form `2025-10-07T09:30:00Z`."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
