"""The API for editions, jobs and audits."""

from contextlib import closing
from typing import TYPE_CHECKING

from collator_service.api.opened import OpenedState
from collator_service.compute import connect
from collator_service.editions.builder import Editions
from collator_service.jobs.records import Job, JobId
from collator_service.operations.status import Audit, JobStatus, Status, audit_of, job_status, status_of
from shared.errors import InputError
from shared.storage.files import locked

if TYPE_CHECKING:
    from collator_service.audit.composition import Composition


class OversightMethods(OpenedState):
    """Shows what the collator holds and has released."""

    def status(self) -> Status:
        """The logs, the edition, the running epsilon and the partners."""
        return status_of(self.state)

    def jobs(self, partner: str | None = None, most: int = 50) -> list[JobStatus]:
        """The jobs of one partner or of all, the newest first."""
        jobs = self._queue.newest(self._registry.named(partner).id if partner else None, most)
        return [job_status(job, self._registry.of(job.partner)) for job in jobs]

    def cancel(self, job: str) -> None:
        """End a queued or running job."""
        found = self._job(job)
        if found.finished:
            raise InputError(f"That job is already {found.state}.")
        self._queue.close(found)

    def audit(self, job: str | None = None) -> Audit:
        """The audit of a job, by default the newest. Waits for one that is still under way."""
        found = self._job(job)
        if found.audit_lock.exists():
            with locked(found.audit_lock):
                found.audit_lock.unlink(missing_ok=True)
        return audit_of(self.state, found)

    def cohorts(self) -> "Composition":
        """Each cohort's size, what sets it apart, and its shares of sensitive visitors."""
        from collator_service.audit.composition import composition_of

        return composition_of(self.state)

    def refresh(self, *, early: bool = False) -> None:
        """Build a new edition, which draws everybody again. `early` does so before `refresh_days` are up."""
        with closing(connect(self.settings)) as compute:
            Editions(self.state, compute.parallel_map).refresh(0 if early else self.settings.refresh_days)

    def _job(self, job: str | None) -> Job:
        found = self._queue.get(JobId(job)) if job else next(iter(self._queue.newest(None, 1)), None)
        if found is None:
            raise InputError(
                "There is no such job. `collator jobs` lists them." if job else "No store has trained yet."
            )
        return found
