"""The two privacy choices that a collator makes for each store."""

from enum import StrEnum


class Release(StrEnum):
    """What the trainer sees of a person: one cohort draw, or their own hosts and queries."""

    COHORT = "cohort"
    EXACT = "exact"


class Matching(StrEnum):
    """Who holds the salt of the hashed IDs: the store alone, or both parties."""

    BLIND = "blind"
    SHARED_SALT = "shared-salt"


DEFAULT_MIN_MATCHED = 500

EPSILON = 5
"""The local differential privacy of one cohort draw. It adds up over editions."""
