"""The stored edition and its draws. A draw is written before anything reads it, and never rewritten."""

import io
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared import conditions
from shared.arrays import Integers
from shared.conditions import DAY
from shared.modes import EPSILON
from shared.storage.sqlite import execute, query, transaction

SCHEMA = """
CREATE TABLE editions (
    number INTEGER PRIMARY KEY,
    built REAL NOT NULL,
    population INTEGER NOT NULL,
    cohorts INTEGER NOT NULL,
    epsilon INTEGER NOT NULL,
    served INTEGER NOT NULL DEFAULT 0,
    withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE parts (name TEXT PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE draws (person INTEGER PRIMARY KEY, cohort INTEGER NOT NULL, drawn REAL NOT NULL);
-- Draws of people whom a restored log store has yet to meet again.
CREATE TABLE held (
    identifier BLOB PRIMARY KEY, cohort INTEGER NOT NULL, drawn REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE caught_up (revision INTEGER NOT NULL, merges INTEGER NOT NULL, time REAL NOT NULL);
INSERT INTO caught_up VALUES (-1, 0, 0);
PRAGMA user_version = 1"""

NO_DRAW = -1
EDITION_DAYS = 180
"""An edition is served for this long at most, so that a draw does not outlive its rows for ever."""

Arrays = Mapping[str, NDArray[Any]]

_KEEP_OLDER = (
    "ON CONFLICT (person) DO UPDATE SET cohort = excluded.cohort, drawn = excluded.drawn "
    "WHERE excluded.drawn < drawn"
)


@dataclass(frozen=True)
class Edition:
    """One set of cohorts with its draws."""

    number: int
    built: float
    population: int
    cohorts: int
    """Zero once the edition has ended, and its draws are deleted."""
    epsilon: int
    served: bool
    """Whether any store's job has been handed its draws."""
    withdrawn: bool
    """Whether `purge` ended it."""

    @property
    def ends(self) -> float:
        """The time from which it is no longer served."""
        return self.built + EDITION_DAYS * DAY


@dataclass(frozen=True)
class CaughtUp:
    """How far the draws have followed the log store."""

    revision: int
    merges: int
    time: float


def _end_fine_cohorts(db: sqlite3.Connection) -> None:
    """Version 0 had up to 300 cohorts at epsilon 8. They are deleted, but their epsilon still counts."""
    db.execute("ALTER TABLE editions ADD epsilon INTEGER NOT NULL DEFAULT 8")
    db.execute("ALTER TABLE editions ADD served INTEGER NOT NULL DEFAULT 0")
    db.execute("ALTER TABLE editions ADD withdrawn INTEGER NOT NULL DEFAULT 0")
    db.execute("UPDATE editions SET served = 1")
    _end(db)


MIGRATIONS = {0: _end_fine_cohorts}


class Ledger:
    """The database of editions. Only the latest edition can have draws."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def editions(self) -> list[Edition]:
        """Every edition so far, the oldest first."""
        with transaction(self.path) as db:
            return _editions(db)

    def latest(self) -> Edition | None:
        """The newest edition, even if it has ended."""
        return next(reversed(self.editions()), None)

    def read(self, people: Integers) -> tuple[Edition | None, Integers]:
        """One snapshot of the latest edition, and of each person's draw or `NO_DRAW`."""
        with transaction(self.path) as db:
            found = db.execute(
                f"SELECT coalesce(cohort, {NO_DRAW}) FROM json_each(?) "
                "LEFT JOIN draws ON person = value ORDER BY key",
                (json.dumps(people.tolist()),),
            )
            return next(reversed(_editions(db)), None), np.fromiter((cohort for (cohort,) in found), np.int64)

    def draw_of(self, person: int) -> dict[str, int] | None:
        """One person's edition and cohort, counted from 1, or None if they have no draw."""
        edition, (label,) = self.read(np.array([person]))
        return {"edition": edition.number, "cohort": int(label) + 1} if edition and label != NO_DRAW else None

    def part(self, name: str) -> Arrays:
        """Arrays that the current edition keeps for drawing newcomers."""
        [(saved,)] = query(self.path, "SELECT arrays FROM parts WHERE name = ?", name)
        return dict(np.load(io.BytesIO(saved), allow_pickle=False))

    def drawn_people(self) -> Integers:
        """Everyone who has a draw."""
        with transaction(self.path) as db:
            return np.fromiter((person for (person,) in db.execute("SELECT person FROM draws")), np.int64)

    def count_draws(self) -> int:
        """How many people have a draw."""
        return int(query(self.path, "SELECT count(*) FROM draws")[0][0])

    def publish(
        self, cohorts: int, parts: Mapping[str, Arrays], people: Integers, draws: Integers, now: float
    ) -> None:
        """Replace the edition, all at once."""
        with transaction(self.path, write=True) as db:
            _end(db)
            db.execute(
                "INSERT INTO editions (built, population, cohorts, epsilon) VALUES (?, ?, ?, ?)",
                (now, len(people), cohorts, EPSILON),
            )
            _insert(db, parts, people, draws, now)

    def add(self, parts: Mapping[str, Arrays], people: Integers, draws: Integers, now: float) -> None:
        """Store the draws of newcomers, together with the parts that they changed."""
        with transaction(self.path, write=True) as db:
            _insert(db, parts, people, draws, now)

    def mark_served(self, edition: Edition) -> None:
        """Count the edition as a look, before a job reads its draws."""
        execute(self.path, "UPDATE editions SET served = 1 WHERE number = ?", edition.number)

    def backdate(self, now: float) -> None:
        """Correct an edition that was built while the clock was ahead."""
        execute(self.path, "UPDATE editions SET built = min(built, ?)", now)

    def end(self, *, withdrawn: bool = False) -> None:
        """Delete the current edition's cohorts and draws."""
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE editions SET withdrawn = ? WHERE cohorts", (withdrawn,))
            _end(db)

    def discard(self) -> None:
        """End the edition and count it as served, since a restore has lost draws that may have been."""
        with transaction(self.path, write=True) as db:
            db.execute(
                "INSERT OR IGNORE INTO editions VALUES (1, ?, 0, 0, ?, 1, 0)", (conditions.now(), EPSILON)
            )
            db.execute("UPDATE editions SET served = 1 WHERE cohorts")
            _end(db)

    def record(self, caught_up: CaughtUp) -> None:
        """Note how far the draws have followed the log store."""
        execute(self.path, "UPDATE caught_up SET revision = ?, merges = ?, time = ?", *astuple(caught_up))

    def caught_up(self) -> CaughtUp:
        """What `record` last noted."""
        return CaughtUp(*query(self.path, "SELECT revision, merges, time FROM caught_up")[0])

    def merge(self, pairs: Iterable[tuple[int, int]]) -> None:
        """For each absorbed and surviving person, keep the older of their draws."""
        with transaction(self.path, write=True) as db:
            for absorbed, survivor in pairs:
                db.execute(
                    f"INSERT INTO draws SELECT ?, cohort, drawn FROM draws WHERE person = ? {_KEEP_OLDER}",
                    (survivor, absorbed),
                )
                db.execute("DELETE FROM draws WHERE person = ?", (absorbed,))

    def hold(self, identified: Iterable[tuple[bytes, int]]) -> None:
        """File every draw under its person's identifiers, since a restored log store numbers people anew."""
        with transaction(self.path, write=True) as db:
            db.executemany(
                "INSERT OR IGNORE INTO held SELECT ?, cohort, drawn FROM draws WHERE person = ?", identified
            )
            db.execute("DELETE FROM draws")
            db.execute("UPDATE caught_up SET revision = -1, merges = 0")

    def is_holding(self) -> bool:
        """Whether any draw still waits for its person after a restore."""
        return bool(query(self.path, "SELECT 1 FROM held LIMIT 1"))

    def release(self, identified: Iterable[tuple[bytes, int]]) -> None:
        """Give held draws back to the people who now have those identifiers."""
        with transaction(self.path, write=True) as db:
            for identifier, person in identified:
                db.execute(
                    f"INSERT INTO draws SELECT ?, cohort, drawn FROM held WHERE identifier = ? {_KEEP_OLDER}",
                    (person, identifier),
                )
                db.execute("DELETE FROM held WHERE identifier = ?", (identifier,))

    def forget(self, people: Sequence[int], identifiers: Sequence[bytes]) -> None:
        """Delete these people's draws, and those held under these identifiers."""
        with transaction(self.path, write=True) as db:
            db.executemany("DELETE FROM draws WHERE person = ?", zip(people))
            db.executemany("DELETE FROM held WHERE identifier = ?", zip(identifiers))


def _editions(db: sqlite3.Connection) -> list[Edition]:
    rows = db.execute("SELECT * FROM editions ORDER BY number")
    return [replace(Edition(*row), served=bool(row[5]), withdrawn=bool(row[6])) for row in rows]


def _end(db: sqlite3.Connection) -> None:
    db.execute("UPDATE editions SET cohorts = 0")
    for table in ("parts", "draws", "held"):
        db.execute(f"DELETE FROM {table}")


def _insert(
    db: sqlite3.Connection, parts: Mapping[str, Arrays], people: Integers, draws: Integers, now: float
) -> None:
    """A second draw for anyone breaks the primary key, and with it the whole transaction."""
    for name, arrays in parts.items():
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
        db.execute("INSERT OR REPLACE INTO parts VALUES (?, ?)", (name, buffer.getvalue()))
    db.executemany("INSERT INTO draws VALUES (?, ?, ?)", zip(people.tolist(), draws.tolist(), repeat(now)))
