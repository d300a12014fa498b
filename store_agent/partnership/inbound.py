"""Checks everything that arrives from the collator. Nothing here does I/O."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from google.protobuf.message import Message

from shared.arrays import Factors
from shared.errors import ProtocolError
from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.wire import certificates, hashing, limits
from shared.wire import collator_pb2 as pb
from shared.wire.certificates import Credential
from shared.wire.codes import Refusal, Stage, from_wire, to_wire
from shared.wire.contract import CHECKS, FACTOR_TYPE, check_reply
from shared.wire.invite import Partnership
from shared.wire.settings import settings_from_wire

MAX_IDENTIFIERS = 10**10
MAX_FACTOR_VALUE = 1e15
"""Below this, no dot product of two rows overflows."""

_CHECKS = CHECKS | {
    # Points are parsed once, by `evaluated`, since parsing is a measurable share of matching.
    "sidelight.v1.BlindedPage.points": lambda run: len(run) % hashing.POINT_BYTES == 0,
    # A newer collator may have more settings. `status` reads only those that this release knows.
    "sidelight.v1.Outcome.settings": lambda settings: len(settings) <= limits.MAX_SETTINGS,
}


@dataclass(frozen=True)
class Status:
    """One step of a job, checked."""

    stage: Stage
    done: float
    refusal: Refusal | None
    outcome: pb.Outcome
    settings: Settings | None


@dataclass(frozen=True)
class JobEntry:
    """One job of the collator's list."""

    job: str
    stage: Stage
    refusal: Refusal | None
    submitted: int


def reply[Reply: Message](message: Reply) -> Reply:
    """Check a reply by the rules that the collator's gate applies. Every reply passes here first."""
    with _or_broken("a reply outside the contract"):
        check_reply(message, _CHECKS)
    return message


def refusal(details: str | None) -> Refusal | None:
    """The code of a failed call. Any other text is dropped unread, so none reaches a terminal."""
    return next((code for code in Refusal if to_wire(code) == details), None)


def credential(issued: pb.Certificate, key: str, authority: str) -> Credential:
    """Accept a certificate only if the pinned authority issued it for the store's own key."""
    with _or_broken("a certificate that is not for this store's key"):
        certificate = x509.load_der_x509_certificate(issued.der)
        certificates.check_issued(certificate, by=authority, to_key=key)
    return Credential(certificates.pem(certificate), key)


def terms(offered: pb.Terms, agreed: Partnership) -> pb.Terms:
    """Accept terms only if they keep what the invite pinned."""
    with _or_broken("terms without a release or a matching"):
        modes = from_wire(Release, offered.release), from_wire(Matching, offered.matching)
    _require(modes == (agreed.release, agreed.matching), "a release or matching other than the invite's")
    _require(1 <= offered.max_factors <= limits.MAX_FACTORS, "an impossible limit on factors")
    _require(offered.identifiers <= MAX_IDENTIFIERS, "an impossible number of people")
    return offered


def backlog(stated: pb.Backlog) -> int:
    """How many identifiers the collator wants to ask about."""
    _require(stated.identifiers <= MAX_IDENTIFIERS, "an impossible number of people")
    return stated.identifiers


def point_count(page: pb.BlindedPage, most: int) -> int:
    """Count a page's points, which must be within what the allowance gave."""
    count = len(page.points) // hashing.POINT_BYTES
    _require(count <= most, "more points than the store offered to evaluate")
    return count


def evaluated(evaluate: Callable[[bytes], bytes], page: pb.BlindedPage) -> bytes:
    """Evaluate a page, whose points must all be in the group."""
    with _or_broken("a point that is not in the group"):
        return evaluate(page.points)


def job_id(reference: pb.JobRef) -> bytes:
    """The ID of the job that an upload made."""
    _require(len(reference.job) == limits.ID_BYTES, "no job ID")
    return reference.job


def status(message: pb.JobStatus, customers: int) -> Status:
    """Check one step of a job with this many customers."""
    _require(message.percent <= 100 and message.outcome.matched <= customers, "an impossible count")
    with _or_broken("an incomplete status"):
        stage = from_wire(Stage, message.stage)
        refused = from_wire(Refusal, message.refusal) if stage == Stage.FAILED else None
        settings = settings_from_wire(message.outcome.settings) if stage == Stage.DONE else None
    return Status(stage, message.percent / 100, refused, message.outcome, settings)


def job_entries(listed: pb.JobList) -> list[JobEntry]:
    """Check a list of jobs."""
    _require(all(entry.submitted < 2**35 for entry in listed.jobs), "an impossible time")
    with _or_broken("a job without a stage"):
        return [
            JobEntry(
                entry.job.hex(),
                from_wire(Stage, entry.stage),
                from_wire(Refusal, entry.refusal) if entry.refusal else None,
                entry.submitted,
            )
            for entry in listed.jobs
        ]


class Download:
    """Collects exactly the factors that were asked for, over as many tries as it takes."""

    def __init__(self, rows: int, width: int) -> None:
        self._values, self._width = np.empty(rows * width, np.float32), width
        self.received = 0

    def add(self, chunk: pb.FactorChunk) -> float:
        """Take the next values, and return the share that has arrived. One too many is an error."""
        values = np.frombuffer(chunk.values, FACTOR_TYPE)
        _require(0 < len(values) <= len(self._values) - self.received, "factors of the wrong size")
        _require(np.abs(values).max() < MAX_FACTOR_VALUE, "factors too large to score with")
        self._values[self.received : self.received + len(values)] = values
        self.received += len(values)
        return self.received / len(self._values)

    def factors(self) -> Factors:
        """The whole matrix."""
        _require(self.received == len(self._values), "too few factors")
        return self._values.reshape(-1, self._width)


def broken(what: str) -> ProtocolError:
    """The error for a collator that broke the contract."""
    return ProtocolError(f"The collator sent {what}, so nothing was kept. Tell its operator.")


def _require(holds: object, what: str) -> None:
    if not holds:
        raise broken(what)


@contextmanager
def _or_broken(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm:
        raise broken(what) from None
