"""What a collator holds, for its operator."""

from dataclasses import dataclass

from collator_service.audit.reports import Findings
from collator_service.editions.ledger import Ledger
from collator_service.jobs.records import Job
from collator_service.logs.store import LogStore
from collator_service.partners.cap import Cap, Usage
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Partner, Registry
from collator_service.partners.terms import Terms
from collator_service.state import State
from shared.utc import format_utc
from shared.wire.traffic import Traffic


@dataclass(frozen=True)
class EditionStatus:
    """The latest edition. Once it has ended, it has no cohorts and no draws."""

    number: int
    built: str | None
    cohorts: int
    draws: int
    ends: str | None
    population: int
    """How many people it was built from."""
    served: bool
    withdrawn: bool


@dataclass(frozen=True)
class PartnerStatus:
    """One invited store."""

    name: str
    joined: str | None
    matched: int
    """Everyone whom this store has ever matched, which `terms.max_matched` caps."""
    terms: Terms
    cap: Usage | None
    """How many IDs it has uploaded, and may. None until it joins."""


@dataclass(frozen=True)
class Status:
    """The logs, the editions and the partners."""

    people: int
    rows: dict[str, int]
    next_expiry: str | None
    erased_identifiers: int
    edition: EditionStatus | None
    epsilon: int
    """Summed over the current edition and every earlier one that was served."""
    looks: int
    """How many editions were served. No store has seen more draws than this of one person."""
    partners: list[PartnerStatus]


@dataclass(frozen=True)
class JobStatus:
    """One training job, and what became of it."""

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
    """What a job's model gives away, and what crossed the wire for it."""

    job: JobStatus
    findings: Findings | None
    """None if the job made no model, if there were no rows, or if the server was killed during the audit."""
    lacked_rows: bool
    traffic: dict[str, Traffic]


def status_of(state: State) -> Status:
    """Read a collator's status."""
    logs, ledger = LogStore(state.logs).summary(), Ledger(state.editions)
    editions, latest = ledger.editions(), None
    if editions:
        last = editions[-1]
        built, ends, draws = _moment(last.built), _moment(last.ends), ledger.count_draws()
        latest = EditionStatus(
            last.number, built, last.cohorts, draws, ends, last.population, last.served, last.withdrawn
        )
    return Status(
        people=logs.people,
        rows=logs.rows,
        next_expiry=_moment(logs.next_expiry),
        erased_identifiers=logs.forgotten_ids,
        edition=latest,
        epsilon=sum(edition.epsilon for edition in editions if edition.served or edition.cohorts),
        looks=sum(edition.served for edition in editions),
        partners=[_partner_status(state, partner) for partner in Registry(state).all()],
    )


def job_status(job: Job, partner: Partner) -> JobStatus:
    """Describe a job of this partner."""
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


def _partner_status(state: State, partner: Partner) -> PartnerStatus:
    if not partner.joined:
        return PartnerStatus(partner.name, None, 0, partner.terms, None)
    matched, cap = Matches(partner.folder).matched_total(), Cap(state, partner).usage()
    return PartnerStatus(partner.name, _moment(partner.joined), matched, partner.terms, cap)


def _moment(seconds: float | None) -> str | None:
    return None if seconds is None else format_utc(seconds)
