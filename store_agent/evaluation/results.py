"""What an evaluation found. `Evaluation` is the JSON document, field for field."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from shared.modes import Matching, Release
from shared.wire.traffic import Traffic
from store_agent.estimate import Estimate
from store_agent.evaluation.options import EvaluationOptions

KIND, FORMAT = "sidelight-evaluation", 1
JOINED, ALONE, PLACEBO = "joined", "alone", "placebo"
LABELS = {
    JOINED: "Sidelight with browsing",
    PLACEBO: "Sidelight with shuffled browsing",
    ALONE: "Sidelight on your orders alone",
    "recent": "Recent best sellers",
    "again": "What they bought before",
    "popularity": "All-time best sellers",
    "user_neighbours": "Similar customers",
    "item_neighbours": "Similar products",
    "svd": "Broad buying patterns",
    "user_clusters": "Customer groups",
    "mixture": "Overlapping customer groups",
    "search": "Products with similar names",
    "average": "The average rating",
}
"""What the page calls each model."""


class Outcome(StrEnum):
    """The verdict, for a program to read."""

    HELPS = "helps"
    DOES_NOT_HELP = "does-not-help"
    HURTS = "hurts"
    TOO_LITTLE_DATA = "too-little-data"


@dataclass(frozen=True)
class Verdict:
    """The finding in words."""

    outcome: Outcome
    headline: str
    explanation: tuple[str, ...]
    next_step: str


@dataclass(frozen=True)
class ModelResult:
    """One model's figures. The judged model is the joined one or, without a collator, `alone`."""

    label: str
    settings: dict[str, Any]
    metrics: dict[str, Estimate]
    differences: dict[str, Estimate]
    """For each metric, the judged model's figure minus this model's, on the same customers."""
    gain: Estimate
    """The share by which the judged model's MPR is below this model's."""


@dataclass(frozen=True)
class RatingErrors:
    """How far one model's predictions were from the ratings of hidden purchases."""

    label: str
    ratings: int
    mae: Estimate
    rmse: Estimate


@dataclass(frozen=True)
class Group:
    """Some of the test customers: a band of a breakdown, or a point on a curve."""

    label: str
    customers: int
    mpr: dict[str, Estimate]
    gain: Estimate
    """In MPR: over the best store-only model in a breakdown, and over `alone` on a curve."""
    found: dict[str, Estimate]
    """Hidden purchases in the lists, per 1,000 customers."""
    more_found: Estimate
    """Than the same rival."""


@dataclass(frozen=True)
class Point(Group):
    """A point on a curve."""

    share: float
    """Of the catalog on the coverage curve; of the purchases on the learning curve."""
    least_buyers: int


@dataclass(frozen=True)
class Curves:
    """How the models do with a smaller catalog, and with fewer purchases."""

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
    found: dict[str, tuple[bool, ...]]
    """Which of the listed items are among the customer's hidden purchases."""
    places: dict[str, int]
    """The hidden item's place among everything that the customer had not bought, from 1."""


@dataclass(frozen=True)
class Counts:
    """The size of the orders and of the test."""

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
    """Everything that an evaluation found."""

    created: str
    options: EvaluationOptions
    training: dict[str, Any]
    cut: str | None
    """The time from which orders were hidden; None if random purchases were."""
    verdict: Verdict
    notices: tuple[str, ...]
    """Doubts about the orders, and anything that kept customers from being matched."""
    counts: Counts
    browsing_weights: dict[str, float]
    best_store_only: str
    models: dict[str, ModelResult]
    with_repeats: dict[str, ModelResult]
    """By date only: the figures when lists may hold what the customer has bought before."""
    ratings: dict[str, RatingErrors]
    by_purchases: tuple[Group, ...]
    by_popularity: tuple[Group, ...]
    curves: Curves
    samples: tuple[Sample, ...]
    exchange: Exchange | None
    """None without a collator."""

    def to_json(self) -> str:
        """The document that is saved beside the page."""
        return json.dumps({"kind": KIND, "format": FORMAT, **asdict(self)}, indent=1, allow_nan=False)
