"""Which Parquet files make up the store, and how several processes share them.

A part's files never change. A writer holds the one lock, writes new files, and makes them real by
committing one SQLite transaction; whatever the manifest then does not name is deleted. Readers take no lock.
"""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from collator_service.logs.storage import blocklist, expiry, identifiers, seen_files, upgrade
from shared.conditions import now
from shared.errors import SidelightError, StateError
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.storage import sqlite
from shared.storage.clock import Clock
from shared.storage.files import locked, sync

FORMAT_VERSION = 2

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE totals (revision INTEGER NOT NULL, people INTEGER NOT NULL, first_expiry REAL, blocked INTEGER);
INSERT INTO totals VALUES (0, 0, NULL, 0);
CREATE TABLE parts (
    name TEXT PRIMARY KEY,
    expires REAL NOT NULL,
    host INTEGER NOT NULL, query INTEGER NOT NULL, topic INTEGER NOT NULL,  -- rows by signal
    seen REAL NOT NULL, oldest INTEGER, screened TEXT NOT NULL
);
{seen_files.SCHEMA};
{identifiers.SCHEMA};
{identifiers.SENSITIVE_SCHEMA};
{blocklist.SCHEMA}
"""


class Part(NamedTuple):
    """Rows of one ingest, sorted by person, and the text of their terms."""

    stem: Path
    expires: float
    """When its last row expires."""
    seen: float
    """The time of that row."""
    oldest: int | None
    """The time of its first row, or None if all rows expire together, whatever their times."""
    screened: str
    """The fingerprint of the lists under which no row of it is sensitive or denied."""

    @property
    def retention(self) -> int:
        """For how many seconds its rows are kept."""
        return round(self.expires - self.seen)

    @property
    def first_expiry(self) -> float:
        """When its first row expires."""
        return self.expires if self.oldest is None else self.oldest + self.retention

    def is_live(self, moment: float) -> str:
        """Return SQL that says whether one of its rows has yet to expire at that moment."""
        if self.expires <= moment or self.first_expiry > moment:
            return str(self.expires > moment)
        return f"coalesce(time > {int(moment) - self.retention}, true)"

    @property
    def rows(self) -> Path:
        """The file of its rows."""
        return self.stem.with_suffix(".rows.parquet")

    @property
    def terms(self) -> Path:
        """The file of its terms' texts."""
        return self.stem.with_suffix(".terms.parquet")


class Manifest:
    """The store's folder, with the database that names its parts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.database = self.folder / "logs.sqlite"
        self.parts_folder = self.folder / "parts"
        self.scratch = self.folder / "scratch"
        self.clock = Clock(self.folder)

    def create(self) -> None:
        """Make an empty store."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.parts_folder.mkdir(mode=0o700, exist_ok=True)
        if self.database.exists():
            raise StateError(f"{self.folder} already holds a log store. Choose an empty folder.")
        sqlite.create(self.database, _SCHEMA)
        self.clock.start(now())

    def open(self) -> None:
        """Check that the folder holds a store, and bring an older one up to date."""
        version = 0
        if self.database.exists():
            with self.reading() as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise StateError(f"The logs in {self.folder} are from a newer Sidelight. Upgrade this one.")
        if version == 0:
            raise StateError(f"{self.folder} holds no log store. Run `collator init`, or restore a backup.")
        if version < FORMAT_VERSION:
            sqlite.migrate(self.database, {1: lambda db: upgrade.from_1(db, self.parts_folder, self.clock)})

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open a snapshot of the database."""
        try:
            with sqlite.transaction(self.database) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StateError(f"{self.database} is damaged. Restore it from a backup.") from error
            raise

    def with_files[Answer](self, read: Callable[[sqlite3.Connection], Answer]) -> Answer:
        """Run `read` on one snapshot; start again if a writer deleted one of its files meanwhile."""
        while True:
            with self.reading() as db:
                before = revision(db)
                try:
                    return read(db)
                except OSError, SidelightError:
                    with self.reading() as today:
                        if revision(today) == before:
                            raise

    @contextmanager
    def writing(
        self, command: str, progress: Progress = silent, *, wait: bool = True
    ) -> Iterator[sqlite3.Connection]:
        """The one writer's transaction. The system frees the lock of a process that is killed."""
        holder, busy = f"`collator {command}` (process {os.getpid()})", None if wait else "The logs are busy."
        with locked(self.folder / "writer.lock", busy=busy, holder=holder, progress=progress):
            self._sweep()
            try:
                self.scratch.mkdir(mode=0o700)
                with sqlite.transaction(self.database, write=True) as db:
                    db.execute("PRAGMA cache_size = -131072")
                    if not (present := self.clock.read()).is_settled:
                        progress("After a restart or a jump of the clock, deletion by it waits an hour", 0)
                    expiry.enforce(db, present)
                    yield db
                    if db.total_changes:
                        counts = "(people, first_expiry) = (SELECT count(*), min(expires) FROM people)"
                        db.execute(f"UPDATE totals SET revision = revision + 1, {counts}")
                        sync(self.parts_folder)
            finally:
                self._sweep()

    def parts(self, db: sqlite3.Connection, signal: Signal | None = None) -> list[Part]:
        """List the parts that have rows of this signal, expired or not."""
        rows = db.execute(f"SELECT name, expires, seen, oldest, screened FROM parts WHERE {signal or 1}")
        return [Part(self.parts_folder / name, *facts) for name, *facts in rows]

    def new_stem(self) -> Path:
        """Name the files of a new part."""
        return self.parts_folder / uuid.uuid4().hex

    def copy_to(self, folder: Path) -> None:
        """Make a new store of one moment of this one."""
        target = Manifest(folder)
        target.create()
        target.clock.start(self.clock.read().earliest)

        def copy(db: sqlite3.Connection) -> None:
            sqlite.copy_snapshot(db, target.database)
            for part in self.parts(db):
                for file in (part.rows, part.terms):
                    sync(Path(shutil.copy(file, target.parts_folder)))

        self.with_files(copy)
        with target.writing("backup"):  # drops what had expired, and the files of an overtaken attempt
            sync(target.parts_folder)

    def _sweep(self) -> None:
        if self.scratch.exists():
            shutil.rmtree(self.scratch)
        with self.reading() as db:
            names = {name for (name,) in db.execute("SELECT name FROM parts")}
        for file in self.parts_folder.iterdir():
            if file.name.partition(".")[0] not in names:
                file.unlink()


def revision(db: sqlite3.Connection) -> int:
    """Return a number that every change to the store raises."""
    return int(db.execute("SELECT revision FROM totals").fetchone()[0])


def add_part(db: sqlite3.Connection, part: Part, rows_by_signal: dict[str, int]) -> None:
    """Name a part in the manifest, unless it is empty."""
    if any(rows_by_signal.values()):
        db.execute(
            "INSERT INTO parts VALUES (:name, :expires, :host, :query, :topic, :seen, :oldest, :screened)",
            {"name": part.stem.name, **part._asdict(), **rows_by_signal},
        )
