"""Prometheus metrics. Every label is a fixed code."""

from prometheus_client import Counter, Gauge, Histogram

from shared.runtime import events
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal

CALLS = Counter("sidelight_calls", "Calls answered.", ["method", "result"])
JOBS = Gauge("sidelight_jobs", "Unfinished jobs.", ["state"])
FINISHED_JOBS = Counter("sidelight_finished_jobs", "Jobs that reached a final state.", ["result"])
CAPPED_JOBS = Counter("sidelight_capped_jobs", "Jobs of stores that have reached a cap.")
JOB_SECONDS = Histogram(
    "sidelight_job_seconds", "From upload to final state.", buckets=(1, 5, 15, 60, 300, 900, 3600, 14_400)
)
FAILURES = Counter("sidelight_failures", "Unforeseen failures in the server.", ["event"])

_FAILURE_EVENTS = (
    "call_error",
    "job_error",
    "worker_ended",
    "loading_error",
    "scheduler_error",
    "housekeeping_error",
)


def start_at_zero() -> None:
    """Export every count before it first rises. A series that is born at 1 shows no increase to alert on."""
    for event in _FAILURE_EVENTS:
        FAILURES.labels(event)
    for result in ("done", *Refusal):
        FINISHED_JOBS.labels(result)
    for method in pb.DESCRIPTOR.services_by_name["Collator"].methods:
        for result in ("ok", "broken", *Refusal):
            CALLS.labels(method.name, result)


def failure(name: str, error: BaseException, **fields: object) -> None:
    """Count a failure, and log it without its text."""
    FAILURES.labels(name).inc()
    events.event(name, **events.described(error), **fields)
