"""Gives queued jobs to worker processes, and ends the workers of jobs that are gone."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from collator_service import events, metrics
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import Job, JobId, JobState
from collator_service.partners.registry import Registry
from collator_service.refusals import refusal_for
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared.wire.codes import Refusal
from shared.worker import Worker, WorkerDiedError

POLL_SECONDS = 0.2
IDLE_POLL_SECONDS = 5
"""With no job unfinished, only an upload can bring one, and that wakes the scheduler."""
REPEAT_ERROR_SECONDS = 60
AUDITS_PER_WORKER = 2
"""A delivered job's audit runs on at low priority. New jobs wait only if this many pile up."""
AUDIT_GRACE_SECONDS = 10


class _Run:
    """A worker that warms up, takes one job and exits, so that no memory passes between stores."""

    def __init__(self, state: State, settings: CollatorSettings, on_end: Callable[[], None]) -> None:
        self.ended = threading.Event()
        self.refusal = Refusal.COLLATOR_FAILED
        """What the job fails with if its worker ends without finishing it."""
        self._state, self._settings, self._on_end = state, settings, on_end
        self._worker, self._turn, self._stopped = Worker(), threading.Lock(), False
        self._job: Job | None = None
        self._given, self._pid = threading.Event(), 0
        threading.Thread(target=self._drive, daemon=True).start()

    def give(self, job: Job) -> None:
        self._job = job
        self._given.set()

    def enforce_memory_limit(self) -> None:
        """By resident memory. An rlimit would count every thread's stack and BLAS's idle buffers, and
        libraries report hitting one as anything from a failed import to an abort."""
        if self._settings.job_memory_mb and self._pid:
            with suppress(FileNotFoundError, ProcessLookupError):  # it has ended, or this is not Linux
                pages = int(Path(f"/proc/{self._pid}/statm").read_text().split()[1])
                if pages * os.sysconf("SC_PAGE_SIZE") > self._settings.job_memory_mb * 2**20:
                    self._worker.stop()

    def stop(self) -> None:
        with self._turn:
            self._stopped = True
            self._worker.stop()
        self._given.set()

    def _drive(self) -> None:
        try:
            self._stand_by()
            if self._job:
                partner = Registry(self._state).of(self._job.partner)
                self._worker.call_named(
                    "collator_service.jobs.running:run", self._state, self._settings, partner, self._job
                )
        except Exception as error:
            killed = isinstance(error, WorkerDiedError) and error.status == -signal.SIGKILL
            self.refusal = Refusal.OUT_OF_MEMORY if killed else refusal_for(error)
            if not self._stopped:
                events.failure("worker_ended", error, job=self._job and self._job.id)
        finally:
            self._worker.stop()
            self.ended.set()
            self._on_end()

    def _stand_by(self) -> None:
        """An idle worker is the memory killer's first choice, and its death must not fail the next job."""
        try:
            self._worker.call_named("collator_service.jobs.running:warm_up")
            self._given.wait()
            self._pid = self._worker.call(os.getpid)
        except Exception:
            self._given.wait()
            with self._turn:
                if self._stopped:
                    raise
                self._worker.stop()
                self._worker = Worker()
            self._worker.call_named("collator_service.jobs.running:warm_up")
            self._pid = self._worker.call(os.getpid)


class Scheduler:
    def __init__(self, state: State, settings: CollatorSettings) -> None:
        self.arriving: set[str] = set()
        """Jobs whose uploads are being received."""
        self._state, self._settings, self._queue = state, settings, Queue(state)
        self._runs: dict[JobId, _Run] = {}
        self._standby: _Run | None = None
        self._unreported: set[JobId] = set()
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, name="scheduler")

    def start(self) -> None:
        self._queue.requeue_running()
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Running jobs start again with the next server. Audits cannot, so they get a moment to end."""
        self._stopping = True
        self.wake()
        self._thread.join()
        deadline = time.monotonic() + AUDIT_GRACE_SECONDS
        for job, run in self._runs.items():
            if job not in self._unreported:
                run.ended.wait(max(0, deadline - time.monotonic()))
            run.stop()
        if self._standby:
            self._standby.stop()

    def _loop(self) -> None:
        quiet_until = 0.0
        while True:
            self._wake.clear()
            last_turn = self._stopping
            try:
                self._reconcile()
            except Exception as error:  # a full disk, say; the next turn tries again
                if time.monotonic() >= quiet_until:
                    events.failure("scheduler_error", error)
                    quiet_until = time.monotonic() + REPEAT_ERROR_SECONDS
            if last_turn:
                return
            self._wake.wait(POLL_SECONDS if self._unreported or self._runs else IDLE_POLL_SECONDS)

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
        while room > 0 and not self._stopping:
            self._standby = self._standby or _Run(self._state, self._settings, self.wake)
            if JobState.QUEUED not in states or not (job := self._queue.start_next()):
                break
            self._runs[job.id], self._standby = self._standby, None
            self._unreported.add(job.id)
            events.event("job_started", job=job.id)
            self._runs[job.id].give(job)
            room -= 1

    def _follow(self, id: JobId, run: _Run) -> None:
        run.enforce_memory_limit()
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
