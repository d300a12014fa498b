"""Recognises a file, so that it is stored once and a timer cannot bring its expired rows back.

A fingerprint stands for a file's rows, and goes when they expire. A stamp stands for the file, and stays.
A log that has grown is known by the fingerprint of its first rows.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shared.tables.inputs import Input

SCHEMA = """
CREATE TABLE ingested (fingerprint TEXT PRIMARY KEY, read INTEGER NOT NULL, expires REAL NOT NULL, seen REAL);
CREATE TABLE stamps (stamp TEXT PRIMARY KEY, read INTEGER NOT NULL, expires REAL NOT NULL, seen REAL)
"""


class Stored(NamedTuple):
    """How many rows a file had, when the last of them expires, and the time from which that is counted."""

    read: int
    expires: float
    seen: float


class Stamps:
    """The stamps of a file as it is before it is read. A table or a pipe has none."""

    def __init__(self, given: Input, how_read: object) -> None:
        self.untouched: str | None = None
        """Known without reading, so that a growing folder costs only its new files."""
        self._written: int | None = None
        if isinstance(given, Path) and given.is_file():
            status = given.stat()
            facts = given.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            self.untouched, self._written = f"file {_digest(facts, how_read)}", status.st_mtime_ns

    def moved(self, fingerprint: str) -> str | None:
        """Return a stamp that survives log rotation's renaming and compression, but not a new copy."""
        return None if self._written is None else f"rows {_digest(fingerprint, self._written)}"


class Beginnings:
    """The earlier files that a log may have grown from.

    One whose rows are still stored is known under any name, as after log rotation. One that had rows without
    a time is known under its own name for good.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        stored = (
            "SELECT fingerprint FROM ingested UNION SELECT stamp FROM stamps WHERE stamp LIKE '% first %'"
        )
        self._known = {name.partition(" within ")[0] for (name,) in db.execute(stored)}
        self.lengths = sorted({int(name.split()[0]) for name in self._known})
        """Their numbers of rows."""

    def include(self, given: Input, fingerprint: str) -> bool:
        """Whether the rows with this fingerprint, with which `given` begins, were ingested before."""
        return fingerprint in self._known or beginning_stamp(given, fingerprint) in self._known


def beginning_stamp(given: Input, fingerprint: str) -> str | None:
    """Return the stamp of a file's first rows. Like a fingerprint, it starts with their number."""
    if isinstance(given, Path):
        return f"{fingerprint.split()[0]} first {_digest(given.resolve(), fingerprint)}"
    return None


def earlier(db: sqlite3.Connection, suffix: str, stamp: str | None, fingerprint: str = "") -> Stored | None:
    """Look a file up. One that had too-old rows is known only under the retention that `suffix` names."""
    found = db.execute(
        "SELECT read, expires, seen FROM ingested WHERE fingerprint IN (?1, ?1 || ?3) UNION ALL "
        "SELECT read, expires, seen FROM stamps WHERE stamp IN (?2, ?2 || ?3) ORDER BY expires DESC",
        (fingerprint, stamp, suffix),
    ).fetchone()
    return Stored(*found) if found else None


def record_rows(db: sqlite3.Connection, fingerprint: str, stored: Stored) -> None:
    """Remember a file by its rows, until they expire."""
    db.execute("INSERT INTO ingested VALUES (?, ?, ?, ?)", (fingerprint, *stored))


def record_stamps(db: sqlite3.Connection, stamps: Iterable[str], stored: Stored) -> None:
    """Remember a file by its stamps, for good."""
    db.executemany("REPLACE INTO stamps VALUES (?, ?, ?, ?)", ((stamp, *stored) for stamp in stamps))


def read_all_again(db: sqlite3.Connection) -> None:
    """Make the next ingest read even an untouched file, though it does not store its rows twice."""
    db.execute("DELETE FROM stamps WHERE stamp LIKE 'file %'")


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
