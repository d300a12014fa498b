"""Prometheus metrics. Every label is a fixed code."""

from prometheus_client import Counter, Gauge, Histogram

from shared import events

CALLS = Counter("sidelight_calls", "Calls answered.", ["method", "result"])
JOBS = Gauge("sidelight_jobs", "Unfinished jobs.", ["state"])
FINISHED_JOBS = Counter("sidelight_finished_jobs", "Jobs that reached a final state.", ["result"])
CAPPED_JOBS = Counter("sidelight_capped_jobs", "Jobs of stores that have reached a cap.")
JOB_SECONDS = Histogram(
    "sidelight_job_seconds", "From upload to final state.", buckets=(1, 5, 15, 60, 300, 900, 3600, 14_400)
)
FAILURES = Counter("sidelight_failures", "Unforeseen failures in the server.", ["event"])


def failure(name: str, error: BaseException, **fields: object) -> None:
    """Count a failure, and log it without its text."""
    FAILURES.labels(name).inc()
    events.event(name, **events.described(error), **fields)
