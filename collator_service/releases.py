"""What each release means. Code that depends on a release asks this table, and never compares names."""

from dataclasses import dataclass

from shared.errors import StateError
from shared.modes import Release


@dataclass(frozen=True)
class Rules:
    """What one release allows."""

    trains_on_rows: bool
    """Whether the trainer is handed people's own hosts, queries and topics. If not, it gets only draws."""
    audits_before_delivery: bool
    """Whether the audit may withhold a model. It reads raw rows, so its refusal tells a store about them."""
    limits_factors: bool
    """Whether the number of factors is tied to `min_matched`, since more factors carry more browsing."""
    allows_timelines: bool
    """Whether a store may ask for the `last` imputations."""
    allows_sites: bool
    """Whether the operator may let a store ask for the rows of sites."""


RULES = {
    Release.COHORT: Rules(
        trains_on_rows=False,
        audits_before_delivery=False,
        limits_factors=False,
        allows_timelines=False,
        allows_sites=False,
    ),
    Release.EXACT: Rules(
        trains_on_rows=True,
        audits_before_delivery=True,
        limits_factors=True,
        allows_timelines=True,
        allows_sites=True,
    ),
}


def rules_of(release: Release) -> Rules:
    """The rules of a release. One that the table lacks is refused, so it can never get anyone's browsing."""
    if release not in RULES:
        raise StateError(f"This collator does not know the release '{release}'. Invite the store again.")
    return RULES[release]
