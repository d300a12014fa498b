"""The names from `shared` that belong to the collator's API."""

from shared.errors import SidelightError
from shared.modes import Matching, Release

__all__ = ["Matching", "Release", "SidelightError"]
