"""Gives queued jobs to worker processes, and ends the workers of jobs that are gone."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from collator_service import metrics
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import Job, JobId, JobState
from collator_service.logs.storage.manifest import Manifest
from collator_service.partners.registry import Registry
from collator_service.refusals import refusal_for
from collator_service.server.forkserver import ForkServer
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared.parallel.worker import Worker, WorkerDiedError
from shared.runtime import events
from shared.storage.sqlite import query
from shared.wire.codes import Refusal

POLL_SECONDS = 0.2
IDLE_POLL_SECONDS = 5
"""With no job unfinished, only an upload can bring one, and that wakes the scheduler."""
REPEAT_ERROR_SECONDS = 60
AUDITS_PER_WORKER = 2
"""A delivered job's audit runs on at low priority. New jobs wait only if this many pile up."""
AUDIT_GRACE_SECONDS = 10


class _Run:
    """One job in a worker that then exits, so that no memory passes between stores."""

    def __init__(
        self,
        state: State,
        settings: CollatorSettings,
        job: Job,
        fork_server: ForkServer,
        on_end: Callable[[], None],
    ) -> None:
        self.ended = threading.Event()
        self.refusal = Refusal.COLLATOR_FAILED
        """What the job fails with if its worker ends without finishing it."""
        self._state, self._settings, self._job = state, settings, job
        self._worker: Worker | None = None
        self._started, self._stopped = time.monotonic(), False
        threading.Thread(target=self._drive, args=(fork_server, on_end), daemon=True).start()

    def enforce_limits(self) -> None:
        if (limit := self._settings.job_memory_mb) and self._resident_bytes() > limit * 2**20:
            self.refusal = Refusal.OUT_OF_MEMORY
            self.stop()
        elif time.monotonic() - self._started > self._settings.job_hours * 3600:
            self.refusal = Refusal.OUT_OF_TIME
            self.stop()

    def stop(self) -> None:
        self._stopped = True
        if self._worker:
            self._worker.stop()

    def _resident_bytes(self) -> int:
        """An rlimit would also count every thread's stack and BLAS's idle buffers, and libraries report
        hitting one as anything from a failed import to a thread that cannot start."""
        if self._worker:
            with suppress(FileNotFoundError, ProcessLookupError):  # it has ended, or this is not Linux
                pages = Path(f"/proc/{self._worker.pid}/statm").read_text().split()[1]
                return int(pages) * os.sysconf("SC_PAGE_SIZE")
        return 0

    def _drive(self, fork_server: ForkServer, on_end: Callable[[], None]) -> None:
        try:
            self._worker = self._new_worker(fork_server)
            if not self._stopped:
                partner = Registry(self._state).of(self._job.partner)
                arguments = self._state, self._settings, partner, self._job
                if self._worker.call_named("collator_service.pipeline.run:run", *arguments):
                    metrics.FAILURES.labels("job_error").inc()  # the worker has logged it
        except Exception as error:
            if not self._stopped:
                killed = isinstance(error, WorkerDiedError) and error.status == -signal.SIGKILL
                self.refusal = Refusal.OUT_OF_MEMORY if killed else refusal_for(error)
                metrics.failure("worker_ended", error, job=self._job.id)
        finally:
            self.stop()
            self.ended.set()
            on_end()

    def _new_worker(self, fork_server: ForkServer) -> Worker:
        try:
            return fork_server.worker()
        except WorkerDiedError:  # through no fault of this job, which has yet to start
            if self._stopped:
                raise
            return fork_server.worker()


class Scheduler:
    """Runs the queue in a thread of its own, and tells `report_health` whether a job could run now."""

    def __init__(
        self, state: State, settings: CollatorSettings, report_health: Callable[[bool | None], None]
    ) -> None:
        self._report_health = report_health
        self.arriving: set[str] = set()
        """Jobs whose uploads are being received."""
        self._state, self._settings, self._queue = state, settings, Queue(state)
        self._runs: dict[JobId, _Run] = {}
        self._unreported: set[JobId] = set()
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, name="scheduler")

    def start(self) -> None:
        """Begin with the jobs that the last server left."""
        self._report_health(None)
        self._queue.requeue_running()
        self._fork_server = ForkServer(self.wake)
        self._thread.start()

    def wake(self) -> None:
        """Look at the queue now."""
        self._wake.set()

    def stop(self) -> None:
        """End every worker. The next server restarts jobs but not audits, so those get a moment to end."""
        self._stopping = True
        self.wake()
        self._thread.join()
        deadline = time.monotonic() + AUDIT_GRACE_SECONDS
        for job, run in self._runs.items():
            if job not in self._unreported:
                run.ended.wait(max(0, deadline - time.monotonic()))
            run.stop()
        self._fork_server.stop()

    def _loop(self) -> None:
        quiet_until = 0.0
        while True:
            self._wake.clear()
            last_turn = self._stopping
            try:
                self._reconcile()
                self._open_databases()
                self._report_health(self._fork_server.is_ready)
            except Exception as error:  # a full disk, say; the next turn tries again
                self._report_health(False)
                if time.monotonic() >= quiet_until:
                    metrics.failure("scheduler_error", error)
                    quiet_until = time.monotonic() + REPEAT_ERROR_SECONDS
            if last_turn:
                return
            self._wake.wait(POLL_SECONDS if self._unreported or self._runs else IDLE_POLL_SECONDS)

    def _open_databases(self) -> None:
        """Raise if a database that jobs need cannot be read."""
        for path in (self._state.editions, Manifest(self._state.logs).database):
            query(path, "SELECT 1 FROM sqlite_master")

    def _reconcile(self) -> None:
        for id, run in list(self._runs.items()):
            self._follow(id, run)
        unfinished = self._queue.unfinished()
        self._report({job.id for job in unfinished})
        states = [job.state for job in unfinished]
        for state in (JobState.QUEUED, JobState.RUNNING):
            metrics.JOBS.labels(state).set(states.count(state))
        room = min(
            self._settings.workers - states.count(JobState.RUNNING),
            self._settings.workers * (1 + AUDITS_PER_WORKER) - len(self._runs),
        )
        for _ in range(min(room, states.count(JobState.QUEUED))):
            if not self._stopping and (job := self._queue.start_next()):
                self._unreported.add(job.id)
                events.event("job_started", job=job.id)
                self._runs[job.id] = _Run(self._state, self._settings, job, self._fork_server, self.wake)

    def _follow(self, id: JobId, run: _Run) -> None:
        run.enforce_limits()
        ended, job = run.ended.is_set(), self._queue.get(id)
        if job and job.finished is None and ended:
            self._queue.finish(job, refusal=run.refusal)
        if ended or job is None or job.refusal == Refusal.CANCELLED:
            run.stop()
            del self._runs[id]
            self._queue.sweep(spare=self.arriving)

    def _report(self, unfinished: set[JobId]) -> None:
        """Count and log the jobs that have ended since the last turn, in whichever process."""
        ended = [job for id in self._unreported - unfinished if (job := self._queue.get(id))]
        self._unreported = unfinished
        for job in ended:
            assert job.finished
            metrics.FINISHED_JOBS.labels(job.refusal or job.state).inc()
            metrics.JOB_SECONDS.observe(job.finished - job.submitted)
            events.event(
                "job_finished", job=job.id, state=job.state, refusal=job.refusal, matched=job.outcome.matched
            )
            if job.outcome.cap_reached:
                metrics.CAPPED_JOBS.inc()
                events.event("cap_reached", job=job.id, partner=Registry(self._state).of(job.partner).name)
