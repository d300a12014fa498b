"""A collator sends only a code. Here each one becomes advice."""

from shared.errors import SidelightError
from shared.wire import limits
from shared.wire.codes import Refusal

_ASK = "Ask the collator's operator"
_AGAIN = "Run the command again."

ADVICE = {
    Refusal.COLLATOR_FAILED: "The collator failed. Try again; if it lasts, ask its operator to read its log.",
    Refusal.MALFORMED: "The collator could not read the request. Check that both sides run the same release.",
    Refusal.NOT_A_PARTNER: f"This invite or certificate was revoked or replaced. {_ASK} for a new invite.",
    Refusal.CERTIFICATE_EXPIRED: f"This invite or certificate has expired. {_ASK} for a new invite.",
    Refusal.INVITE_USED: (
        "This invite has been used. If that was not you, tell the collator's operator at once."
    ),
    Refusal.PROTOCOL_VERSION: (
        "The collator runs an older Sidelight than this store, so ask its operator to upgrade."
    ),
    Refusal.STORE_TOO_OLD: "This store's Sidelight is too old for its collator, so upgrade it.",
    Refusal.IDENTITY_RULES: (
        "The collator normalises IDs by another version of the rules. Upgrade the older side."
    ),
    Refusal.STALE_PAGE: f"The collator keeps losing its place in the matching. {_AGAIN}",
    Refusal.UPLOAD_INCOMPLETE: f"The upload did not arrive whole. {_AGAIN}",
    Refusal.NO_SUCH_JOB: "The collator has no such job for this store.",
    Refusal.NO_RESULT: f"The collator holds no result for this job. {_AGAIN}",
    Refusal.CANCELLED: "The job was cancelled.",
    Refusal.TOO_FEW_MATCHED: (
        "Too few customers are known to the collator. Likely causes: it has not ingested its logs, or the "
        "table from its IDs to addresses; the wrong column was read as the customer (see `store-agent "
        "inspect`); the IDs are not e-mail addresses or phones, and the invite lacks --shared-ids; the IDs "
        "were hashed by other rules; its people are newcomers of under 14 days, or too few for a "
        "cohort; or the two of you share few people."
    ),
    Refusal.NEEDS_EXACT_RELEASE: (
        "The `last` imputations need each person's own timeline, which the cohort release does not give out. "
        "Use an `all` imputation."
    ),
    Refusal.NEEDS_TIMES: "The collator's logs have no times, which `last` needs. Use an `all` imputation.",
    Refusal.SITES_NOT_ALLOWED: (
        "A site's row tells of its visitors, so it needs the exact release and the collator's consent. "
        f"{_ASK} for terms with --release exact and --allow-sites, or train without sites."
    ),
    Refusal.NO_EDITION: (
        "The collator has no cohorts to serve just now. Its operator can see why with `collator status`, "
        "and build new ones with `collator refresh`."
    ),
    Refusal.BUSY: "The collator is too busy. Try again; if it lasts, tell its operator.",
    Refusal.AUDIT_FAILED: (
        "The collator withheld the model: it shows more of people's browsing than its operator allows. "
        "Try fewer --factors."
    ),
    Refusal.OUT_OF_MEMORY: (
        "The job ran out of memory at the collator. Try fewer --factors, or tell its operator."
    ),
    Refusal.OUT_OF_TIME: (
        "The job ran past the collator's time limit (job_hours). "
        "Try fewer --trials or --factors, or tell its operator."
    ),
    Refusal.DISK_FULL: "The collator's disk is full. Tell its operator.",
    Refusal.MAX_CUSTOMERS: f"An upload may hold {limits.MAX_CUSTOMERS:,} customers at most (MAX_CUSTOMERS).",
    Refusal.MAX_ITEMS: f"An upload may hold {limits.MAX_ITEMS:,} items at most (MAX_ITEMS).",
    Refusal.MAX_PURCHASES: f"An upload may hold {limits.MAX_PURCHASES:,} purchases at most (MAX_PURCHASES).",
    Refusal.MAX_FACTORS: "--factors is above what the collator allows this store (MAX_FACTORS).",
    Refusal.MAX_TRIALS: f"--trials may be {limits.MAX_TRIALS} at most (MAX_TRIALS).",
    Refusal.MAX_SITES: f"A job may name {limits.MAX_SITES} sites at most (MAX_SITES).",
    Refusal.MAX_QUEUED_JOBS: (
        f"This store already has {limits.MAX_QUEUED_JOBS} unfinished jobs (MAX_QUEUED_JOBS). "
        "Wait, or end one with `store-agent cancel`."
    ),
    Refusal.MAX_CALL_RATE: f"This store makes over {limits.MAX_CALL_RATE} calls a second (MAX_CALL_RATE).",
    Refusal.MAX_OPEN_CALLS: f"This store has {limits.MAX_OPEN_CALLS} calls open already (MAX_OPEN_CALLS).",
    Refusal.MAX_OPEN_PAGES: f"Too many pages of the matching are unanswered (MAX_OPEN_PAGES). {_AGAIN}",
}


class RefusedError(SidelightError):
    """The collator refused, or was sure to. `refusal` is the code."""

    def __init__(self, refusal: Refusal, figures: str = "") -> None:
        super().__init__(f"{figures} {ADVICE[refusal]}".strip())
        self.refusal = refusal
