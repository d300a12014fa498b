"""The durable queue of jobs. Each change of state is one transaction, and a finished job stays finished."""

import json
import shutil
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from collator_service.jobs.records import Job, JobId, JobState, Outcome
from collator_service.refusals import RefuseError
from collator_service.state import State
from shared import conditions
from shared.conditions import DAY
from shared.storage.clock import Clock
from shared.storage.files import clear_drafts
from shared.storage.sqlite import execute, query, transaction
from shared.wire.codes import Refusal
from shared.wire.limits import MAX_QUEUED_JOBS

SCHEMA = """
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    partner TEXT NOT NULL REFERENCES partners ON DELETE CASCADE,
    key BLOB NOT NULL,
    header BLOB NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued',
    refusal TEXT,
    outcome TEXT NOT NULL DEFAULT '{}',
    submitted REAL NOT NULL,
    started REAL,
    finished REAL,
    UNIQUE (partner, key)
);
CREATE INDEX unfinished_jobs ON jobs (state) WHERE finished IS NULL"""

KEPT_JOBS = 1000
"""The records kept for each partner."""
RESULT_SECONDS = DAY
"""How long a result waits for its store."""


class Queue:
    """The jobs of all stores, in the registry's database."""

    def __init__(self, state: State) -> None:
        self._state = state

    def get(self, job: JobId) -> Job | None:
        """The job with this ID, if any."""
        return next(iter(self._select("id = ?", job)), None)

    def with_key(self, partner: str, key: bytes) -> Job | None:
        """The job that a store uploaded under this key, if any."""
        return next(iter(self._select("partner = ? AND key = ?", partner, key)), None)

    def newest(self, partner: str | None, most: int = KEPT_JOBS) -> list[Job]:
        """The jobs of one store or of all, newest first."""
        return self._select("partner = coalesce(?, partner) ORDER BY rowid DESC LIMIT ?", partner, most)

    def unfinished(self) -> list[Job]:
        """The queued and running jobs."""
        return self._select("finished IS NULL")

    def require_room(self, partner: str) -> None:
        """Refuse a store that already has MAX_QUEUED_JOBS."""
        if sum(job.partner == partner for job in self.unfinished()) >= MAX_QUEUED_JOBS:
            raise RefuseError(Refusal.MAX_QUEUED_JOBS)

    def submit(self, job: JobId, partner: str, key: bytes, header: bytes) -> None:
        """Queue a job whose upload is on the disk."""
        with transaction(self._state.registry, write=True) as db:
            self.require_room(partner)
            if not db.execute(
                "INSERT OR IGNORE INTO jobs (id, partner, key, header, submitted) VALUES (?, ?, ?, ?, ?)",
                (job, partner, key, header, conditions.now()),
            ).rowcount:  # a try that was cut off got there first; the store's next one finds that job
                raise RefuseError(Refusal.UPLOAD_INCOMPLETE)
            db.execute(
                "DELETE FROM jobs WHERE finished AND id IN "
                "(SELECT id FROM jobs WHERE partner = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (partner, KEPT_JOBS),
            )

    def start_next(self) -> Job | None:
        """Start the next job. A store runs one at a time, and the one that has waited longest goes first."""
        with transaction(self._state.registry, write=True) as db:
            chosen = db.execute(
                "SELECT id FROM jobs AS job WHERE state = 'queued' AND finished IS NULL "
                "AND partner NOT IN (SELECT partner FROM jobs WHERE state = 'running' AND finished IS NULL) "
                "ORDER BY (SELECT max(started) FROM jobs WHERE partner = job.partner AND started <= ?), "
                "rowid",
                (conditions.now(),),
            ).fetchone()
            if chosen is None:
                return None
            db.execute(
                "UPDATE jobs SET state = 'running', started = ? WHERE id = ?", (conditions.now(), *chosen)
            )
        return self.get(*chosen)

    def requeue_running(self) -> None:
        """Queue again the jobs that were running when the last server ended."""
        execute(self._state.registry, "UPDATE jobs SET state = 'queued' WHERE state = 'running'")
        for audit_lock in self._state.partners.glob("*/*.lock"):
            audit_lock.unlink(missing_ok=True)

    def finish(self, job: Job, outcome: Outcome | None = None, refusal: Refusal | None = None) -> bool:
        """Put a job in its final state, unless it is in one already, and delete its upload."""
        state = JobState.FAILED if refusal else JobState.DONE
        now = Clock(self._state.logs).read().latest
        if refusal == Refusal.DISK_FULL:  # the record of the failure needs room too
            job.upload.unlink(missing_ok=True)
        update = "UPDATE jobs SET state = ?, refusal = ?, outcome = ?, finished = ? WHERE id = ?"
        final = state, refusal, json.dumps(asdict(outcome or Outcome())), now
        changed = execute(self._state.registry, f"{update} AND finished IS NULL", *final, job.id)
        job.upload.unlink(missing_ok=True)
        return bool(changed)

    def close(self, job: Job) -> None:
        """Cancel a job if it is unfinished, and delete its files."""
        self.finish(job, refusal=Refusal.CANCELLED)
        shutil.rmtree(job.folder, ignore_errors=True)

    def sweep(self, *, spare: Collection[str] = ()) -> None:
        """Delete old results, and what a crash left behind. `spare` names uploads that are still arriving."""
        for partner in self._state.partners.iterdir():
            folders = [path for path in partner.glob("*/") if path.is_dir() and path.name not in spare]
            if not folders:
                continue
            jobs = self.newest(partner.name)
            fresh = Clock(self._state.logs).read().earliest - RESULT_SECONDS
            recent = [job for job in jobs if job.finished and job.finished > fresh][:MAX_QUEUED_JOBS]
            for job in recent:
                job.upload.unlink(missing_ok=True)
                clear_drafts(job.folder)
            wanted = recent + [job for job in jobs if job.finished is None]
            for folder in set(folders) - {job.folder for job in wanted}:
                shutil.rmtree(folder, ignore_errors=True)

    def _select(self, condition: str, *values: object) -> list[Job]:
        columns = "id, partner, header, state, refusal, outcome, submitted, finished"
        rows = query(self._state.registry, f"SELECT {columns} FROM jobs WHERE {condition}", *values)
        return [self._job(row) for row in rows]

    def _job(self, row: tuple[Any, ...]) -> Job:
        id, partner, header, state, refusal, outcome, submitted, finished = row
        result = JobState(state), refusal and Refusal(refusal), Outcome(**json.loads(outcome))
        return Job(id, partner, header, *result, submitted, finished, self._state.partners / partner / id)
