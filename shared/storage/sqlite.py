"""SQLite, opened the same way for every kind of state."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

LOCK_WAIT_SECONDS = 300
MIN_FREE_BYTES = 2**16
"""Even a reader needs about this much, for the index of the write-ahead log."""
_FILES_OF_A_CONNECTION = 5
"""The database, its three kinds of side file, and its folder."""

Migration = Callable[[sqlite3.Connection], None]


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One connection and one transaction: all of it is on disk after the block, or none of it.

    Readers see a snapshot and never wait. Deleted rows are overwritten with zeros.
    """
    existing = f"{path.absolute().as_uri()}?mode=rw"  # a missing file must not become an empty database
    with (
        _naming_shortages(path),
        closing(sqlite3.connect(existing, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None)) as db,
    ):
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield db
        db.execute("COMMIT")


def query(path: Path, sql: str, *parameters: object) -> list[Any]:
    """Return the rows of one query."""
    with transaction(path) as db:
        return db.execute(sql, parameters).fetchall()


def execute(path: Path, sql: str, *parameters: object) -> int:
    """Make one change as a transaction of its own, and return how many rows it touched."""
    with transaction(path, write=True) as db:
        return db.execute(sql, parameters).rowcount


def create(path: Path, schema: str) -> None:
    """Make a database that only its owner can read."""
    path.touch(mode=0o600)
    with _naming_shortages(path), closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(f"BEGIN; {schema}; COMMIT;")


def migrate(path: Path, migrations: Mapping[int, Migration]) -> None:
    """Bring a database up to date. `migrations[n]` takes it from `PRAGMA user_version` n to n + 1.

    All steps are one transaction, so a killed upgrade leaves the old database whole. A step must not call
    `executescript`, which commits.
    """
    with transaction(path) as db:
        if _version(db) not in migrations:
            return
    with transaction(path, write=True) as db:
        while (version := _version(db)) in migrations:  # another process may have been quicker
            migrations[version](db)
            db.execute(f"PRAGMA user_version = {version + 1}")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def copy(source: Path, target: Path) -> None:
    """Copy one moment of a database that others may be writing."""
    with transaction(source) as db:
        copy_snapshot(db, target)


def copy_snapshot(db: sqlite3.Connection, target: Path) -> None:
    """Copy what an open transaction sees."""
    target.touch(mode=0o600)
    db.execute("SELECT 1 FROM sqlite_master").fetchone()  # takes the snapshot, if nothing has yet
    with _naming_shortages(target), closing(sqlite3.connect(target)) as copied:
        db.backup(copied)


def is_sound(path: Path) -> bool:
    """False if the file is missing, empty or damaged. A passing fault, like a full disk, is raised."""
    if not path.is_file():
        return False
    try:
        with transaction(path) as db:
            return bool(
                db.execute("PRAGMA quick_check").fetchone() == ("ok",)
                and db.execute("SELECT 1 FROM sqlite_schema").fetchone()
            )
    except sqlite3.DatabaseError as error:
        if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return False
        raise


@contextmanager
def _naming_shortages(path: Path) -> Iterator[None]:
    """Where SQLite cannot open its files, it says only "disk I/O error" or "unable to open"."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if _code(error) == sqlite3.SQLITE_FULL or (
            _code(error) == sqlite3.SQLITE_IOERR and shutil.disk_usage(path.parent).free < MIN_FREE_BYTES
        ):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        if _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR):
            with ExitStack() as stack:
                for _ in range(_FILES_OF_A_CONNECTION):  # raises the real cause if descriptors have run out
                    stack.enter_context(Path(os.devnull).open("rb"))
        raise


def _code(error: sqlite3.Error) -> int:
    """Without the extended part. An error from Python's own wrapper has none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
