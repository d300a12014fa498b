"""Brings every database of a collator's state, or of a backup, to today's format."""

import shutil
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

from collator_service.audit.reports import add_worst_column
from collator_service.editions import ledger
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import JobState
from collator_service.partners import matches
from collator_service.state import FORMAT, State
from shared.storage import sqlite
from shared.wire import collator_pb2 as pb


def upgrade_state(state: State) -> None:
    """Upgrade a state that an older release wrote. With today's, this only reads its stamp."""
    busy = f"An older `collator serve` is using {state.root}. Stop it, so that the state can be upgraded."
    FORMAT.upgrade(state.root, partial(migrate, state), lock=state.lock("server"), busy=busy)


def migrate(state: State, chosen: Callable[[Path], bool] = lambda _: True) -> None:
    """Run the migrations of the `chosen` databases. Each is one transaction, and is safe to repeat.

    The log store is not among them, since it migrates itself when it is opened.
    """
    if chosen(state.editions):
        sqlite.migrate(state.editions, ledger.MIGRATIONS)
    if has_registry := chosen(state.registry):
        sqlite.migrate(state.registry, {0: partial(_registry_from_format_1, state)})
    for folder in _folders(state.partners):
        if sqlite.is_sound(path := matches.Matches(folder).path):  # one store's cache must not stop the rest
            size = _largest_job(state, folder.name) if has_registry else None
            sqlite.migrate(path, {0: partial(matches.add_cap, size=size)})


def _registry_from_format_1(state: State, db: sqlite3.Connection) -> None:
    """End every job and delete its result, which may hold fine cohorts. Those are never served again."""
    add_worst_column(db)
    for partner in _folders(state.partners):
        for job in _folders(partner):
            shutil.rmtree(job)
    db.execute("UPDATE jobs SET outcome = json_remove(outcome, '$.settings')")
    db.execute(
        "UPDATE jobs SET state = 'failed', refusal = 'cancelled', finished = submitted WHERE finished IS NULL"
    )


def _largest_job(state: State, partner: str) -> int | None:
    """The most customers that a store has trained on, so that no later upload gets to set its cap."""
    done = [job for job in Queue(state).newest(partner) if job.state == JobState.DONE]
    return max((pb.UploadHeader.FromString(job.header).customers for job in done), default=None)


def _folders(parent: Path) -> list[Path]:
    """Unlike `glob`, this raises if `parent` cannot be read."""
    return [path for path in parent.iterdir() if path.is_dir()] if parent.exists() else []
