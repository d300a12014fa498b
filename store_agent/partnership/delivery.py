"""What comes back from a job."""

from dataclasses import dataclass, field

from shared.arrays import Factors
from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.wire.traffic import Traffic


@dataclass(frozen=True)
class Delivery:
    """One job's factors, and what the collator said about it."""

    customer_factors: Factors
    item_factors: Factors
    """Both in the order of the `Orders` that were sent."""
    settings: Settings
    tuned: bool
    matched: int
    release: Release
    matching: Matching
    edition: int
    job: str
    traffic: dict[str, Traffic]
    notices: tuple[str, ...]
    """Anything that kept customers from being matched, or a site from getting a row."""
    asked: int | None = None
    """The new IDs that the collator asked about in this run. None under a shared salt, where it need not."""
    site_factors: dict[str, Factors] = field(default_factory=dict)
    """A row like a customer's, for each site that the collator answered for."""
