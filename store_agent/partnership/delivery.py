"""What comes back from a job."""

from dataclasses import dataclass

from shared.arrays import Factors
from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.wire.traffic import Traffic


@dataclass(frozen=True)
class Delivery:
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
    """Anything that kept customers from being matched."""
