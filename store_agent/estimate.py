"""How evaluations and experiments report a measurement."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float
