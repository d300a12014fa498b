"""Gives queued jobs to worker processes, and ends the workers of jobs that are gone."""

import signal
import threading
import time
from dataclasses import dataclass, field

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
AUDITS_PER_WORKER = 2
"""A delivered job's audit runs on at low priority. New jobs wait only if this many pile up."""
AUDIT_GRACE_SECONDS = 10


@dataclass
class _Run:
    """A worker that warms up, takes one job and exits, so that no memory passes between stores."""

    worker: Worker = field(default_factory=Worker)
    job: Job | None = None
    given: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    reported: bool = False
    refusal: Refusal = Refusal.COLLATOR_FAILED
    """What the job fails with if its worker ends without finishing it."""


class Scheduler:
    def __init__(self, state: State, settings: CollatorSettings) -> None:
        self.arriving: set[str] = set()
        """Jobs whose uploads are being received."""
        self._state, self._settings, self._queue = state, settings, Queue(state)
        self._runs: dict[JobId, _Run] = {}
        self._standby: _Run | None = None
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
            if (latest := self._queue.get(job)) and latest.state == JobState.DONE:
                run.ended.wait(max(0, deadline - time.monotonic()))
            run.worker.stop()
        if self._standby:
            self._standby.worker.stop()

    def _loop(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                self._reconcile()
            except Exception as error:  # a full disk, say; the next turn tries again
                events.failure("scheduler_error", error)
                time.sleep(1)
            self._wake.wait(POLL_SECONDS)

    def _reconcile(self) -> None:
        for job, run in list(self._runs.items()):
            self._follow(job, run)
        states = [job.state for job in self._queue.unfinished()]
        for state in (JobState.QUEUED, JobState.RUNNING):
            metrics.JOBS.labels(state).set(states.count(state))
        room = min(
            self._settings.workers - states.count(JobState.RUNNING),
            self._settings.workers * (1 + AUDITS_PER_WORKER) - len(self._runs),
        )
        for _ in range(min(room, states.count(JobState.QUEUED))):
            self._start_next()
            room -= 1
        if room > 0 and not self._standby:
            self._standby = self._new_run()

    def _follow(self, id: JobId, run: _Run) -> None:
        ended, job = run.ended.is_set(), self._queue.get(id)
        if job and job.finished is None and ended:
            self._queue.finish(job, refusal=run.refusal)
            job = self._queue.get(id)
        if job and job.finished and not run.reported:
            run.reported = True
            metrics.FINISHED_JOBS.labels(job.refusal or job.state).inc()
            metrics.JOB_SECONDS.observe(job.finished - job.submitted)
            events.event(
                "job_finished", job=id, state=job.state, refusal=job.refusal, matched=job.outcome.matched
            )
        if ended or job is None or job.refusal == Refusal.CANCELLED:
            run.worker.stop()
            del self._runs[id]
            self._queue.sweep(spare=self.arriving)

    def _start_next(self) -> None:
        if not self._standby or self._standby.ended.is_set():
            self._standby = self._new_run()
        if job := self._queue.start_next():
            run, self._standby = self._standby, None
            run.job, self._runs[job.id] = job, run
            run.given.set()
            events.event("job_started", job=job.id)

    def _new_run(self) -> _Run:
        run = _Run()
        threading.Thread(target=self._drive, args=(run,), daemon=True).start()
        return run

    def _drive(self, run: _Run) -> None:
        try:
            run.worker.call_named("collator_service.jobs.running:warm_up")
            run.given.wait()
            assert run.job
            partner = Registry(self._state).of(run.job.partner)
            run.worker.call_named(
                "collator_service.jobs.running:run", self._state, self._settings, partner, run.job
            )
        except Exception as error:
            killed = isinstance(error, WorkerDiedError) and error.status == -signal.SIGKILL
            run.refusal = Refusal.OUT_OF_MEMORY if killed else refusal_for(error)
            if not self._stopping:
                events.failure("worker_ended", error, job=run.job and run.job.id)
        finally:
            run.worker.stop()
            run.ended.set()
            self.wake()
