"""Converts between the contract's enums and Python's. `Release.EXACT` is `RELEASE_EXACT` on the wire."""

from enum import Enum, StrEnum, auto
from typing import Any

from shared.wire import collator_pb2 as pb


class Stage(StrEnum):
    """The steps of a job that a store is told of."""

    QUEUED = auto()
    JOINING = auto()
    TUNING = auto()
    TRAINING = auto()
    AUDITING = auto()
    DONE = auto()
    FAILED = auto()


class Refusal(StrEnum):
    """All that a collator ever says about a failure."""

    COLLATOR_FAILED = auto()
    MALFORMED = auto()
    NOT_A_PARTNER = auto()
    CERTIFICATE_EXPIRED = auto()
    INVITE_USED = auto()
    PROTOCOL_VERSION = auto()
    STORE_TOO_OLD = auto()
    IDENTITY_RULES = auto()
    STALE_PAGE = auto()
    UPLOAD_INCOMPLETE = auto()
    NO_SUCH_JOB = auto()
    NO_RESULT = auto()
    CANCELLED = auto()
    TOO_FEW_MATCHED = auto()
    NEEDS_EXACT_RELEASE = auto()
    NEEDS_TIMES = auto()
    SITES_NOT_ALLOWED = auto()
    AUDIT_FAILED = auto()
    NO_EDITION = auto()
    BUSY = auto()
    OUT_OF_MEMORY = auto()
    OUT_OF_TIME = auto()
    DISK_FULL = auto()
    MAX_CUSTOMERS = auto()
    MAX_ITEMS = auto()
    MAX_PURCHASES = auto()
    MAX_FACTORS = auto()
    MAX_TRIALS = auto()
    MAX_SITES = auto()
    MAX_QUEUED_JOBS = auto()
    MAX_CALL_RATE = auto()
    MAX_OPEN_CALLS = auto()
    MAX_OPEN_PAGES = auto()


def to_wire(member: Enum) -> Any:
    """The member's name in the contract, which a message's constructor accepts."""
    return f"{type(member).__name__.upper()}_{member.name}"


def from_wire[Member: Enum](kind: type[Member], number: int) -> Member:
    """The member with this number in the contract. Raises ValueError if it is unspecified or unknown."""
    name: str = getattr(pb, kind.__name__).Name(number)
    for member in kind:
        if to_wire(member) == name:
            return member
    raise ValueError("an unspecified value")
