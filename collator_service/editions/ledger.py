"""The stored edition and its draws. A draw is written before anything reads it, and never rewritten."""

import io
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared import conditions
from shared.arrays import Integers
from shared.modes import EPSILON
from shared.storage.sqlite import transaction

SCHEMA = """
CREATE TABLE editions (
    number INTEGER PRIMARY KEY,
    built REAL NOT NULL,
    population INTEGER NOT NULL,
    cohorts INTEGER NOT NULL,  -- 0 once the edition has ended, and its draws are gone
    epsilon INTEGER NOT NULL,
    served INTEGER NOT NULL DEFAULT 0,  -- whether any store's job has been handed a draw
    withdrawn INTEGER NOT NULL DEFAULT 0  -- whether `purge` ended it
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

Arrays = Mapping[str, NDArray[Any]]

_KEEP_OLDER = (
    "ON CONFLICT (person) DO UPDATE SET cohort = excluded.cohort, drawn = excluded.drawn "
    "WHERE excluded.drawn < drawn"
)


@dataclass(frozen=True)
class Edition:
    number: int
    built: float
    population: int
    cohorts: int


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
    db.execute("UPDATE editions SET served = 1, cohorts = 0")
    _clear(db)


MIGRATIONS = {0: _end_fine_cohorts}


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path

    def latest(self) -> Edition | None:
        with transaction(self.path) as db:
            return _latest(db)

    def read(self, people: Integers) -> tuple[Edition | None, Arrays, Integers]:
        """One snapshot of the edition, its table, and each person's draw or NO_DRAW."""
        with transaction(self.path) as db:
            found = db.execute(
                f"SELECT coalesce(cohort, {NO_DRAW}) FROM json_each(?) "
                "LEFT JOIN draws ON person = value ORDER BY key",
                (json.dumps(people.tolist()),),
            )
            return _latest(db), _part(db, "table"), np.fromiter((cohort for (cohort,) in found), np.int64)

    def part(self, name: str) -> Arrays:
        with transaction(self.path) as db:
            return _part(db, name)

    def drawn_people(self) -> Integers:
        with transaction(self.path) as db:
            return np.fromiter((person for (person,) in db.execute("SELECT person FROM draws")), np.int64)

    def count_draws(self) -> int:
        with transaction(self.path) as db:
            return int(db.execute("SELECT count(*) FROM draws").fetchone()[0])

    def publish(self, cohorts: int, parts: Mapping[str, Arrays], people: Integers, draws: Integers) -> None:
        """Replace the edition, all at once."""
        with transaction(self.path, write=True) as db:
            _clear(db)
            db.execute(
                "INSERT INTO editions (built, population, cohorts, epsilon) VALUES (?, ?, ?, ?)",
                (conditions.now(), len(people), cohorts, EPSILON),
            )
            for name, arrays in parts.items():
                np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
                db.execute("INSERT INTO parts VALUES (?, ?)", (name, buffer.getvalue()))
            _insert(db, people, draws)

    def add(self, people: Integers, draws: Integers, caught_up: CaughtUp) -> None:
        with transaction(self.path, write=True) as db:
            _insert(db, people, draws)
            db.execute(
                "UPDATE caught_up SET revision = ?, merges = ?, time = ?",
                (caught_up.revision, caught_up.merges, caught_up.time),
            )

    def caught_up(self) -> CaughtUp:
        with transaction(self.path) as db:
            return CaughtUp(*db.execute("SELECT revision, merges, time FROM caught_up").fetchone())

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

    def discard(self) -> None:
        """Draws may have been made and lost. Count them as an edition that is over."""
        with transaction(self.path, write=True) as db:
            _clear(db)
            if not db.execute("UPDATE editions SET cohorts = 0").rowcount:
                db.execute("INSERT INTO editions VALUES (1, ?, 0, 0, ?, 1, 0)", (conditions.now(), EPSILON))

    def withdraw(self) -> int | None:
        """End the current edition, because rows that shaped it were purged. Returns its number, if any."""
        with transaction(self.path, write=True) as db:
            edition = _latest(db)
            db.execute(
                "UPDATE editions SET cohorts = 0, withdrawn = 1 WHERE number = ? AND cohorts",
                (edition and edition.number,),
            )
            _clear(db)
        return edition.number if edition and edition.cohorts else None

    def draw_of(self, person: int) -> dict[str, int] | None:
        """One person's edition and cohort, or None if they have no draw."""
        edition, _, (label,) = self.read(np.array([person]))
        return {"edition": edition.number, "cohort": int(label) + 1} if edition and label != NO_DRAW else None

    def is_holding(self) -> bool:
        with transaction(self.path) as db:
            return bool(db.execute("SELECT 1 FROM held LIMIT 1").fetchone())

    def release(self, identified: Iterable[tuple[bytes, int]]) -> None:
        """Give held draws back to the people who now have those identifiers."""
        with transaction(self.path, write=True) as db:
            for identifier, person in identified:
                if held := db.execute(
                    "DELETE FROM held WHERE identifier = ? RETURNING cohort, drawn", (identifier,)
                ).fetchone():
                    db.execute(f"INSERT INTO draws VALUES (?, ?, ?) {_KEEP_OLDER}", (person, *held))

    def forget(self, people: Sequence[int], identifiers: Sequence[bytes]) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("DELETE FROM draws WHERE person = ?", zip(people))
            db.executemany("DELETE FROM held WHERE identifier = ?", zip(identifiers))


def _latest(db: sqlite3.Connection) -> Edition | None:
    row = db.execute(
        "SELECT number, built, population, cohorts FROM editions ORDER BY number DESC"
    ).fetchone()
    return Edition(*row) if row else None


def _part(db: sqlite3.Connection, name: str) -> Arrays:
    row = db.execute("SELECT arrays FROM parts WHERE name = ?", (name,)).fetchone()
    return dict(np.load(io.BytesIO(row[0]), allow_pickle=False)) if row else {}


def _clear(db: sqlite3.Connection) -> None:
    for table in ("parts", "draws", "held"):
        db.execute(f"DELETE FROM {table}")


def _insert(db: sqlite3.Connection, people: Integers, draws: Integers) -> None:
    """A second draw for anyone breaks the primary key, and with it the whole transaction."""
    db.executemany(
        "INSERT INTO draws VALUES (?, ?, ?)", zip(people.tolist(), draws.tolist(), repeat(conditions.now()))
    )
