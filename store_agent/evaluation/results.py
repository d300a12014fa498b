"""What an evaluation found. `Evaluation` is the JSON document, field for field."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from shared.modes import Matching, Release
from shared.wire.traffic import Traffic
from store_agent.evaluation.options import EvaluationOptions

KIND, FORMAT = "sidelight-evaluation", 1
JOINED, ALONE, PLACEBO = "joined", "alone", "placebo"


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class Outcome(StrEnum):
    HELPS = "helps"
    DOES_NOT_HELP = "does-not-help"
    HURTS = "hurts"
    TOO_LITTLE_DATA = "too-little-data"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    headline: str
    explanation: tuple[str, ...]


@dataclass(frozen=True)
class ModelResult:
    label: str
    settings: dict[str, Any]
    metrics: dict[str, Estimate]
    differences: dict[str, Estimate]
    """For each metric, the joined model's figure minus this model's, on the same customers."""
    gain: Estimate
    """The share by which the joined model's MPR is below this model's."""


@dataclass(frozen=True)
class Group:
    """Some of the test customers: a band of a breakdown, or a point on a curve."""

    label: str
    customers: int
    mpr: dict[str, Estimate]
    gain: Estimate
    """Over the best store-only model in a breakdown; over `alone` on a curve."""


@dataclass(frozen=True)
class Point(Group):
    share: float
    """Of the catalog on the coverage curve; of the purchases on the learning curve."""
    least_buyers: int


@dataclass(frozen=True)
class Curves:
    coverage: tuple[Point, ...] = ()
    learning: tuple[Point, ...] = ()
    cut_short: str = ""
    """Why points are missing, if the collator refused one or stopped answering."""


@dataclass(frozen=True)
class Sample:
    """One test customer, who is not named. Items go by their titles."""

    purchases: int
    bought: tuple[str, ...]
    hidden: str
    lists: dict[str, tuple[str, ...]]
    places: dict[str, int]
    """The hidden item's place among everything that the customer had not bought, from 1."""


@dataclass(frozen=True)
class Counts:
    customers: int
    items: int
    purchases: int
    matched: int
    test_customers: int
    cold_customers: int


@dataclass(frozen=True)
class Exchange:
    """What crossed the wire, summed over all of the evaluation's jobs."""

    release: Release
    matching: Matching
    edition: int
    jobs: int
    times_sent: bool
    traffic: dict[str, Traffic]


@dataclass(frozen=True)
class Evaluation:
    created: str
    options: EvaluationOptions
    training: dict[str, Any]
    verdict: Verdict
    notices: tuple[str, ...]
    """Anything that kept customers from being matched, and so may have lowered the gain."""
    counts: Counts
    browsing_weights: dict[str, float]
    best_store_only: str
    models: dict[str, ModelResult]
    by_purchases: tuple[Group, ...]
    by_popularity: tuple[Group, ...]
    curves: Curves
    samples: tuple[Sample, ...]
    exchange: Exchange

    def to_json(self) -> str:
        return json.dumps({"kind": KIND, "format": FORMAT, **asdict(self)}, indent=1, allow_nan=False)
