"""What a job is asked to do, and what became of it."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import NewType

from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.wire.codes import Refusal

JobId = NewType("JobId", str)
"""Sixteen random bytes, in hex."""


@dataclass(frozen=True)
class Request:
    """An upload's header, checked."""

    customers: int
    items: int
    purchases: int
    options: TrainOptions
    settings: Settings | None
    settings_edition: int
    placebo: bool
    before: int | None = None
    """Browsing from this second on is left out. Always None under `cohort`."""
    sites: tuple[bytes, ...] = ()
    """The `site_digest` of each host that is to get a row."""


@dataclass(frozen=True)
class Outcome:
    """What a job found. `gate.final_status` decides how much of it the store is told."""

    matched: int = 0
    cap_reached: bool = False
    edition: int = 0
    tuned: bool = False
    settings: dict[str, float] = field(default_factory=dict)


class JobState(StrEnum):
    """Where a job is in its life."""

    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Job:
    """One job's record, and the paths of its files."""

    id: JobId
    partner: str
    header: bytes
    state: JobState
    refusal: Refusal | None
    outcome: Outcome
    submitted: float
    finished: float | None
    folder: Path

    @property
    def upload(self) -> Path:
        """The payload, until the job ends."""
        return self.folder / "upload"

    @property
    def steps(self) -> Path:
        """The progress so far."""
        return self.folder / "steps"

    @property
    def audit_lock(self) -> Path:
        """Held from just before delivery until the audit ends. It outlives the job's folder."""
        return self.folder.with_suffix(".lock")

    @property
    def result(self) -> Path:
        """The factors, until the store has fetched them."""
        return self.folder / "result"
