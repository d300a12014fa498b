"""Builds everything that leaves the collator.

A reply reaches the wire only through `seal`, and a failure only through `refusal_status`. Replies hold
counts, flags, fixed codes, numeric settings, curve points, a certificate, job IDs and finite factors.
"""

from collections.abc import Iterator
from typing import IO

import grpc
import numpy as np
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from google.protobuf.message import Message

from collator_service.jobs.records import Job, JobId, JobState, Request
from collator_service.partners.terms import Terms
from collator_service.refusals import refusal_for
from shared.arrays import Factors
from shared.recipe.options import EXTRA_COLUMNS
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal, Stage, to_wire
from shared.wire.contract import FACTOR_TYPE, check_reply
from shared.wire.limits import CHUNK_BYTES
from shared.wire.settings import settings_to_wire

_STATUS = {
    Refusal.COLLATOR_FAILED: grpc.StatusCode.INTERNAL,
    Refusal.NOT_A_PARTNER: grpc.StatusCode.UNAUTHENTICATED,
    Refusal.CERTIFICATE_EXPIRED: grpc.StatusCode.UNAUTHENTICATED,
    Refusal.INVITE_USED: grpc.StatusCode.UNAUTHENTICATED,
    Refusal.MALFORMED: grpc.StatusCode.INVALID_ARGUMENT,
    Refusal.NO_SUCH_JOB: grpc.StatusCode.NOT_FOUND,
    Refusal.BUSY: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Refusal.DISK_FULL: grpc.StatusCode.RESOURCE_EXHAUSTED,
} | {refusal: grpc.StatusCode.RESOURCE_EXHAUSTED for refusal in Refusal if refusal.startswith("max_")}

_STAGES = {
    JobState.QUEUED: Stage.QUEUED,
    JobState.RUNNING: Stage.TRAINING,
    JobState.DONE: Stage.DONE,
    JobState.FAILED: Stage.FAILED,
}


def seal(reply: Message, expected: type[Message]) -> bytes:
    """The bytes of a reply that is of the call's own type and holds only what the contract admits."""
    if type(reply) is not expected:
        raise ValueError("a reply of another type")
    check_reply(reply)
    return reply.SerializeToString()


def refusal_status(error: BaseException) -> tuple[grpc.StatusCode, str]:
    """A fixed code for any failure. Left alone, gRPC would send the exception's text."""
    refusal = refusal_for(error)
    return _STATUS.get(refusal, grpc.StatusCode.FAILED_PRECONDITION), to_wire(refusal)


def nothing() -> pb.Nothing:
    """The reply that only acknowledges."""
    return pb.Nothing()


def certificate(issued: x509.Certificate) -> pb.Certificate:
    """A certificate for the caller's own key."""
    return pb.Certificate(der=issued.public_bytes(Encoding.DER))


def terms(granted: Terms, identifiers: int) -> pb.Terms:
    """The caller's terms, and how many identifiers the collator holds."""
    return pb.Terms(
        release=to_wire(granted.release),
        matching=to_wire(granted.matching),
        min_matched=granted.min_matched,
        max_factors=granted.max_factors,
        identifiers=identifiers,
        allow_sites=granted.allow_sites,
    )


def backlog(identifiers: int) -> pb.Backlog:
    """How many identifiers are still to be matched."""
    return pb.Backlog(identifiers=identifiers)


def blinded_page(number: int, points: bytes) -> pb.BlindedPage:
    """One page of blinded identifiers."""
    return pb.BlindedPage(page=number, points=points)


def job_reference(job: JobId) -> pb.JobRef:
    """A job's random ID."""
    return pb.JobRef(job=bytes.fromhex(job))


def step(stage: Stage, percent: int) -> pb.JobStatus:
    """How far a job has come."""
    return pb.JobStatus(stage=to_wire(stage), percent=percent)


def final_status(job: Job) -> pb.JobStatus:
    """How a job ended. A refusal gives no count, which would say whether the collator knows someone."""
    outcome = pb.Outcome(cap_reached=job.outcome.cap_reached)
    if job.refusal:
        return pb.JobStatus(stage=pb.STAGE_FAILED, refusal=to_wire(job.refusal), outcome=outcome)
    outcome.matched, outcome.edition = job.outcome.matched, job.outcome.edition
    outcome.tuned = job.outcome.tuned
    outcome.settings.extend(settings_to_wire(job.outcome.settings))
    return pb.JobStatus(stage=pb.STAGE_DONE, outcome=outcome)


def job_list(jobs: list[Job]) -> pb.JobList:
    """The caller's jobs, without their outcomes."""
    return pb.JobList(
        jobs=[
            pb.JobList.Entry(
                job=bytes.fromhex(job.id),
                stage=to_wire(_STAGES[job.state]),
                refusal=job.refusal and to_wire(job.refusal),
                submitted=int(job.submitted),
            )
            for job in jobs
        ]
    )


def write_factors(
    file: IO[bytes], request: Request, customers: Factors, items: Factors, sites: Factors | None = None
) -> None:
    """Write a result: one finite row for each customer, item and site of the upload, and no other."""
    width = request.options.factors + EXTRA_COLUMNS
    sites = np.empty((0, width), np.float32) if sites is None else sites
    heights = request.customers, request.items, len(request.sites)
    for factors, rows in zip((customers, items, sites), heights, strict=True):
        if factors.shape != (rows, width) or factors.dtype != np.float32 or not np.isfinite(factors).all():
            raise ValueError("factors of the wrong shape, or not finite")
        file.write(np.ascontiguousarray(factors, FACTOR_TYPE).data)


def factor_chunks(file: IO[bytes], skip: int) -> Iterator[pb.FactorChunk]:
    """A result that `write_factors` wrote, without its first `skip` values."""
    file.seek(skip * FACTOR_TYPE.itemsize)
    while values := file.read(CHUNK_BYTES):
        yield pb.FactorChunk(values=values)
