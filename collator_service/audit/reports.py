"""Each job's findings and traffic, kept for `collator audit`. No reply to a store reads them."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass

from collator_service.jobs.records import JobId
from collator_service.state import State
from shared.storage.sqlite import transaction
from shared.wire.traffic import Traffic

SCHEMA = """
CREATE TABLE findings (
    job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    people INTEGER NOT NULL,
    linked REAL,
    linked_alone REAL,
    host_auc REAL,
    host_auc_alone REAL,
    worst TEXT  -- JSON
);
CREATE TABLE traffic (
    partner TEXT NOT NULL REFERENCES partners ON DELETE CASCADE,
    job TEXT REFERENCES jobs ON DELETE CASCADE,  -- none until the partner's next job takes it over
    message TEXT NOT NULL,
    direction TEXT NOT NULL,
    messages INTEGER NOT NULL,
    size INTEGER NOT NULL
);
CREATE UNIQUE INDEX traffic_rows ON traffic (partner, coalesce(job, ''), message);
CREATE INDEX traffic_of_job ON traffic (job)"""


def add_worst_column(db: sqlite3.Connection) -> None:
    """Migrate from version 0, which also recorded an audit without any rows as one that found nothing."""
    db.execute("ALTER TABLE findings ADD worst TEXT")
    db.execute("UPDATE findings SET people = 0 WHERE linked = 0 AND host_auc = 0.5 AND host_auc_alone = 0.5")


@dataclass(frozen=True)
class Findings:
    """Two attacks on the returned model, and on a model of the store's purchases alone."""

    people: int
    linked: float
    linked_alone: float
    host_auc: float
    host_auc_alone: float

    @property
    def excess_points(self) -> float:
        return 100 * (self.linked - self.linked_alone)


class AuditLog:
    def __init__(self, state: State) -> None:
        self._path = state.registry

    def record_findings(self, job: JobId, findings: Findings) -> None:
        with transaction(self._path, write=True) as db:
            db.execute(
                "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, NULL)", (job, *astuple(findings))
            )

    def record_traffic(self, partner: str, job: JobId | None, traffic: Mapping[str, Traffic]) -> None:
        """The handshake and the matching count towards the job whose upload follows them."""
        with suppress(sqlite3.IntegrityError), transaction(self._path, write=True) as db:  # revoked meanwhile
            if "UploadPart" in traffic:
                db.execute(
                    "UPDATE OR IGNORE traffic SET job = ? WHERE partner = ? AND job IS NULL", (job, partner)
                )
            db.executemany(
                "INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET messages = messages + excluded.messages, size = size + excluded.size",
                [(partner, job, message, *astuple(count)) for message, count in traffic.items()],
            )

    def findings(self, job: JobId) -> Findings | None:
        with transaction(self._path) as db:
            row = db.execute("SELECT * FROM findings WHERE job = ?", (job,)).fetchone()
        return Findings(*row[1:-1]) if row else None

    def traffic(self, job: JobId) -> dict[str, Traffic]:
        with transaction(self._path) as db:
            rows = db.execute(
                "SELECT message, direction, messages, size FROM traffic WHERE job = ? ORDER BY rowid", (job,)
            )
            return {message: Traffic(*count) for message, *count in rows}
