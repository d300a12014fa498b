"""What the collator's operator grants one store. The store cannot change any of it."""

from dataclasses import dataclass

from collator_service.releases import Rules, rules_of
from shared.errors import InputError
from shared.modes import DEFAULT_MIN_MATCHED, Matching, Release
from shared.options import option
from shared.wire.limits import MAX_CUSTOMERS, MAX_FACTORS

ALWAYS_ALLOWED_FACTORS = 32
MAX_STORE_SIZE = 10**9


@dataclass(frozen=True)
class Terms:
    """One store's terms. Each field is an option of `collator invite`."""

    release: Release = option(Release.COHORT, "'exact' lets the store infer who visited what.")
    matching: Matching = option(Matching.BLIND, "'shared-salt' lets the collator reverse guessable IDs.")
    min_matched: int = option(DEFAULT_MIN_MATCHED, "Refuse a job with fewer matched people.")
    max_matched: int = option(1_000_000, "The most people that this store may ever match.")
    shared_ids: bool = option(False, "Both parties use the same customer numbers or user names.")
    link_host: tuple[str, ...] = option((), "Join on sl_id tokens in URLs of this host. Repeat for several.")
    audit_limit: float | None = option(
        None, "Under 'exact', withhold a model whose linking rate is this many points above store-only."
    )
    customers: int | None = option(
        None, "The store's number of customers, which sizes the cap on its IDs. Else its first upload does."
    )
    allow_sites: bool = option(False, "Under 'exact', tell the store what a site's visitors would buy.")

    def __post_init__(self) -> None:
        if not 1 <= self.min_matched <= min(self.max_matched, MAX_CUSTOMERS):
            raise InputError(f"--min-matched must be from 1 to --max-matched, and at most {MAX_CUSTOMERS:,}.")
        if self.customers is not None and not self.min_matched <= self.customers <= MAX_STORE_SIZE:
            raise InputError(f"--customers must be from --min-matched to {MAX_STORE_SIZE:,}.")
        if self.allow_sites and not self.rules.allows_sites:
            raise InputError("--allow-sites needs --release exact: a site's row tells of its visitors.")
        if self.audit_limit is not None and not self.rules.audits_before_delivery:
            raise InputError("--audit-limit needs --release exact: under cohort, a refusal would be a leak.")
        if self.audit_limit is not None and not 0 <= self.audit_limit <= 100:
            raise InputError("--audit-limit must be from 0 to 100 percentage points.")

    @property
    def rules(self) -> Rules:
        """What the release allows."""
        return rules_of(self.release)

    @property
    def max_factors(self) -> int:
        """The most factors allowed. Under `exact` it follows `min_matched`, as the real count would leak."""
        if not self.rules.limits_factors:
            return MAX_FACTORS
        return min(MAX_FACTORS, max(ALWAYS_ALLOWED_FACTORS, self.min_matched // 4))
