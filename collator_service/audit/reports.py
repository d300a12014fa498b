"""Each job's findings and traffic, kept for `collator audit`. No reply to a store reads them."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from typing import Any

from collator_service.jobs.records import JobId
from collator_service.state import State
from shared.storage.sqlite import execute, query, transaction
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
class Trait:
    """Something that a share of one cohort's people did, beside the share of all people who did it."""

    cohort: int
    """Counted from 1."""
    kind: str
    """`host`, `query`, `topic` or `sensitive`."""
    name: str
    share: float
    overall_share: float


@dataclass(frozen=True)
class ExposedHost:
    """A host, query or topic, and how well a model tells who had it."""

    name: str
    auc: float


@dataclass(frozen=True)
class Findings:
    """Two attacks on the returned model, and on a model of the store's purchases alone."""

    people: int
    linked: float
    linked_alone: float
    host_auc: float
    host_auc_alone: float
    worst_host: ExposedHost | None = None
    worst_cohort: Trait | None = None
    """The term that a draw says most about, and its cohort. This and the next are None without cohorts."""
    worst_sensitive: Trait | None = None
    """The cohort and category whose share lies furthest above the overall one."""

    @property
    def excess_points(self) -> float:
        """By how many percentage points more people are linked than in the store-only model."""
        return 100 * (self.linked - self.linked_alone)


class AuditLog:
    """The tables of findings and traffic in the registry."""

    def __init__(self, state: State) -> None:
        self._path = state.registry

    def record_findings(self, job: JobId, findings: Findings | None) -> None:
        """Store an audit's result. None records that there were no rows to attack with."""
        row: tuple[object, ...] = (0, None, None, None, None, None)
        if findings:
            worst = {name: found for name, found in asdict(findings).items() if isinstance(found, dict)}
            row = (*astuple(findings)[:5], json.dumps(worst))
        execute(self._path, "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", job, *row)

    def record_traffic(self, partner: str, job: JobId | None, traffic: Mapping[str, Traffic]) -> None:
        """Add a call's messages. The handshake and the matching count towards the next uploaded job."""
        with suppress(sqlite3.IntegrityError), transaction(self._path, write=True) as db:  # revoked meanwhile
            if "UploadPart" in traffic:
                db.execute(
                    "UPDATE OR IGNORE traffic SET job = ? WHERE partner = ? AND job IS NULL", (job, partner)
                )
            db.executemany(
                "INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (partner, coalesce(job, ''), message) DO UPDATE "
                "SET messages = messages + excluded.messages, size = size + excluded.size",
                [(partner, job, message, *astuple(count)) for message, count in traffic.items()],
            )

    def findings(self, job: JobId) -> Findings | None:
        """A job's findings. None if it was not audited, or if there were no rows to attack with."""
        rows = query(self._path, "SELECT * FROM findings WHERE job = ? AND people", job)
        if not rows:
            return None
        [(_, *figures, worst)] = rows
        found: dict[str, Any] = {
            name: (ExposedHost if name == "worst_host" else Trait)(**fields)
            for name, fields in json.loads(worst or "{}").items()
        }
        return Findings(*figures, **found)

    def lacked_rows(self, job: JobId) -> bool:
        """Whether a job's audit ran, but had no rows to attack with."""
        return bool(query(self._path, "SELECT 1 FROM findings WHERE job = ? AND NOT people", job))

    def traffic(self, job: JobId) -> dict[str, Traffic]:
        """What crossed the wire for a job, by the type of message."""
        counts = "SELECT message, direction, messages, size FROM traffic WHERE job = ? ORDER BY rowid"
        return {message: Traffic(*count) for message, *count in query(self._path, counts, job)}
