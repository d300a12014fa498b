"""What a collator holds, for its operator."""

from dataclasses import dataclass
from datetime import UTC, datetime

from collator_service.audit.reports import AuditLog, Findings
from collator_service.editions.ledger import Ledger
from collator_service.jobs.records import Job
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Partner, Registry
from collator_service.partners.terms import Terms
from collator_service.state import State
from shared.modes import EPSILON
from shared.wire.traffic import Traffic


@dataclass(frozen=True)
class EditionStatus:
    number: int
    built: str | None
    cohorts: int
    draws: int


@dataclass(frozen=True)
class PartnerStatus:
    name: str
    joined: str | None
    matched: int
    """Everyone whom this store has ever matched, which `terms.max_matched` caps."""
    terms: Terms


@dataclass(frozen=True)
class Status:
    people: int
    rows: dict[str, int]
    next_expiry: str | None
    erased_identifiers: int
    edition: EditionStatus | None
    epsilon: int
    """Summed over every edition so far."""
    partners: list[PartnerStatus]


@dataclass(frozen=True)
class JobStatus:
    job: str
    partner: str
    release: str
    state: str
    refusal: str | None
    matched: int
    submitted: str | None
    finished: str | None


@dataclass(frozen=True)
class Audit:
    job: JobStatus
    findings: Findings | None
    """None if the job made no model, or if the server was killed before its audit ended."""
    traffic: dict[str, Traffic]


def status_of(state: State) -> Status:
    logs, ledger = LogStore(state.logs).summary(), Ledger(state.editions)
    edition = ledger.latest()
    return Status(
        people=logs.people,
        rows=logs.rows,
        next_expiry=_moment(logs.next_expiry),
        erased_identifiers=logs.forgotten_ids,
        edition=EditionStatus(edition.number, _moment(edition.built), edition.cohorts, ledger.count_draws())
        if edition
        else None,
        epsilon=EPSILON * edition.number if edition else 0,
        partners=[
            PartnerStatus(
                p.name, _moment(p.joined), Matches(p.folder).matched_total() if p.joined else 0, p.terms
            )
            for p in Registry(state).all()
        ],
    )


def job_status(job: Job, partner: Partner) -> JobStatus:
    return JobStatus(
        job.id,
        partner.name,
        partner.terms.release,
        job.state,
        job.refusal,
        job.outcome.matched,
        _moment(job.submitted),
        _moment(job.finished),
    )


def audit_of(state: State, job: Job) -> Audit:
    log = AuditLog(state)
    return Audit(job_status(job, Registry(state).of(job.partner)), log.findings(job.id), log.traffic(job.id))


def _moment(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
