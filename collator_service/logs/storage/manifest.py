"""Which Parquet files make up the store, and how several processes share them.

A part's files never change. A writer holds the one lock, writes new files, and makes them real by
committing one SQLite transaction; whatever the manifest then does not name is deleted. Readers take no lock.
"""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from collator_service.logs.storage import identifiers, seen_files
from shared.conditions import now
from shared.errors import SidelightError, StateError
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.storage import sqlite
from shared.storage.clock import Clock
from shared.storage.files import BusyError, locked, sync

FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE totals (revision INTEGER NOT NULL, people INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0);
CREATE TABLE parts (
    name TEXT PRIMARY KEY,
    expires REAL NOT NULL,
    host INTEGER NOT NULL, query INTEGER NOT NULL, topic INTEGER NOT NULL  -- rows by signal
);
{seen_files.SCHEMA};
{identifiers.SCHEMA}
"""

Answer = TypeVar("Answer")


class Part(NamedTuple):
    """Rows of one ingest, sorted by person, and the text of their terms."""

    stem: Path
    expires: float

    @property
    def rows(self) -> Path:
        return self.stem.with_suffix(".rows.parquet")

    @property
    def terms(self) -> Path:
        return self.stem.with_suffix(".terms.parquet")


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.database = self.folder / "logs.sqlite"
        self.parts_folder = self.folder / "parts"
        self.scratch = self.folder / "scratch"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.parts_folder.mkdir(mode=0o700, exist_ok=True)
        if self.database.exists():
            raise StateError(f"{self.folder} already holds a log store. Choose an empty folder.")
        sqlite.create(self.database, _SCHEMA)
        Clock(self.folder).start(now())

    def check_version(self) -> None:
        version = 0
        if self.database.exists():
            with self.reading() as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise StateError(f"The logs in {self.folder} are from a newer release. Upgrade Sidelight.")
        if version == 0:
            raise StateError(f"{self.folder} holds no log store. Run `collator init`, or restore a backup.")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with sqlite.transaction(self.database) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self.damaged() from error
            raise

    def with_files(self, read: Callable[[sqlite3.Connection], Answer]) -> Answer:
        """Run `read` on one snapshot; start again if a writer deleted one of its files meanwhile."""
        while True:
            with self.reading() as db:
                before = revision(db)
                try:
                    return read(db)
                except (OSError, SidelightError):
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
                    _drop_expired(db)
                    yield db
                    if db.total_changes:
                        count = "SELECT count(*) FROM people"
                        db.execute(f"UPDATE totals SET revision = revision + 1, people = ({count})")
                        sync(self.parts_folder)
            finally:
                self._sweep()

    def tidy(self) -> None:
        with suppress(BusyError), self.writing("serve", wait=False):
            pass

    def parts(self, db: sqlite3.Connection, signal: Signal | None = None) -> list[Part]:
        """Those that have rows of this signal, expired or not."""
        rows = db.execute(f"SELECT name, expires FROM parts WHERE {signal or 1}")
        return [Part(self.parts_folder / name, expires) for name, expires in rows]

    def new_part(self, expires: float) -> Part:
        return Part(self.parts_folder / uuid.uuid4().hex, expires)

    def damaged(self) -> StateError:
        return StateError(f"The log store in {self.folder} is damaged. Restore it from a backup.")

    def copy_to(self, folder: Path) -> None:
        target = Manifest(folder)
        target.create()

        def copy(db: sqlite3.Connection) -> None:
            with closing(sqlite3.connect(target.database)) as twin:
                db.backup(twin)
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
    return int(db.execute("SELECT revision FROM totals").fetchone()[0])


def add_part(db: sqlite3.Connection, part: Part, rows_by_signal: dict[str, int]) -> None:
    if any(rows_by_signal.values()):
        row = {"name": part.stem.name, "expires": part.expires, **rows_by_signal}
        db.execute("INSERT INTO parts VALUES (:name, :expires, :host, :query, :topic)", row)


def has_expired(db: sqlite3.Connection, moment: float) -> bool:
    """Whether anything is past its time. People and tokens expire with a file, so this covers them."""
    return db.execute("SELECT 1 FROM ingested WHERE expires <= ?", (moment,)).fetchone() is not None


def _drop_expired(db: sqlite3.Connection) -> None:
    moment = now()
    if has_expired(db, moment):
        for table in ("parts", "ingested", "people", "tokens"):
            db.execute(f"DELETE FROM {table} WHERE expires <= ?", (moment,))
