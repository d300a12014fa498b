import functools

import pytest

from collator_service.logs.store import MAX_RETENTION_DAYS, LogStore
from shared import conditions


@pytest.fixture
def store(tmp_path):
    return LogStore.create(tmp_path / "logs")


@pytest.fixture
def archive(store):
    """A store that takes the dated samples, however old they have become."""
    store.ingest = functools.partial(store.ingest, retention_days=MAX_RETENTION_DAYS)
    return store


@pytest.fixture
def write(tmp_path):
    """Writes lines to a new file."""

    def write(*lines, name=None):
        path = tmp_path / (name or f"file-{len(list(tmp_path.iterdir()))}.csv")
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.fixture
def move_to_day(tmp_path, monkeypatch):
    clock = tmp_path / "clock"
    clock.write_text("0")
    monkeypatch.setattr(conditions, "_current", conditions.Conditions(clock=clock))
    return lambda day: clock.write_text(str(day * conditions.DAY))
