"""Knowing a file again, so that it is stored once and a timer cannot bring its expired rows back.

A fingerprint stands for a file's rows, and goes when they expire. A stamp stands for the file, and stays.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shared.tables.inputs import Input

SCHEMA = """
CREATE TABLE ingested (fingerprint TEXT PRIMARY KEY, read INTEGER NOT NULL, expires REAL NOT NULL);
CREATE TABLE stamps (stamp TEXT PRIMARY KEY, read INTEGER NOT NULL, expires REAL NOT NULL)
"""


class Stored(NamedTuple):
    read: int
    expires: float


class Stamps:
    """Of a file as it is before it is read. A table or a pipe has none."""

    def __init__(self, given: Input, how_read: object) -> None:
        self.untouched: str | None = None
        """Known without reading, so that a growing folder costs only its new files."""
        self._written: int | None = None
        if isinstance(given, Path) and given.is_file():
            status = given.stat()
            facts = given.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            self.untouched, self._written = f"file {_digest(facts, how_read)}", status.st_mtime_ns

    def moved(self, fingerprint: str) -> str | None:
        """Still the same after log rotation has renamed and compressed the file, but not for a new copy."""
        return None if self._written is None else f"rows {_digest(fingerprint, self._written)}"


def earlier(db: sqlite3.Connection, stamp: str | None, fingerprint: str | None = None) -> Stored | None:
    found = db.execute(
        "SELECT read, expires FROM ingested WHERE fingerprint = ? "
        "UNION ALL SELECT read, expires FROM stamps WHERE stamp = ? ORDER BY expires DESC",
        (fingerprint, stamp),
    ).fetchone()
    return Stored(*found) if found else None


def record_rows(db: sqlite3.Connection, fingerprint: str, stored: Stored) -> None:
    db.execute("INSERT INTO ingested VALUES (?, ?, ?)", (fingerprint, *stored))


def record_stamps(db: sqlite3.Connection, stamps: Iterable[str | None], stored: Stored) -> None:
    db.executemany("REPLACE INTO stamps VALUES (?, ?, ?)", ((stamp, *stored) for stamp in stamps if stamp))


def read_all_again(db: sqlite3.Connection) -> None:
    """The next ingest reads even an untouched file, though it does not store its rows twice."""
    db.execute("DELETE FROM stamps WHERE stamp LIKE 'file %'")


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
