"""The reasons for which a line is no purchase."""

from collections.abc import Callable
from enum import IntEnum, auto

from shared import identity
from store_agent.orders.names import MAX_ID, spelling

Erased = Callable[[str], bool]
"""Tells from a customer's key whether they have been erased."""


class Skip(IntEnum):
    """Why a line is skipped. A purchase has 0."""

    OTHER_EVENT = auto()
    NO_CUSTOMER = auto()
    ERASED = auto()
    LONG_ID = auto()
    PART = auto()
    NO_ITEM = auto()
    BAD_QUANTITY = auto()
    CANCELLED = auto()
    REFUNDED = auto()
    NOT_PAID = auto()
    SKIP_WORD = auto()
    UNKNOWN_WORD = auto()
    REPEATED = auto()
    RETURNED = auto()
    RETURN = auto()
    NO_QUANTITY = auto()
    CHARGE = auto()


REASONS = {
    Skip.OTHER_EVENT: "not a purchase event",
    Skip.NO_CUSTOMER: "no customer",
    Skip.ERASED: "erased customer",
    Skip.PART: "part of another line",
    Skip.NO_ITEM: "no item",
    Skip.LONG_ID: "ID too long",
    Skip.BAD_QUANTITY: "unreadable quantity",
    Skip.CANCELLED: "cancelled",
    Skip.REFUNDED: "refunded",
    Skip.NOT_PAID: "payment failed",
    Skip.SKIP_WORD: "in --skip-words",
    Skip.UNKNOWN_WORD: "unknown word",
    Skip.REPEATED: "repeated in another export",
    Skip.RETURN: "negative quantity",
    Skip.NO_QUANTITY: "zero quantity",
    Skip.RETURNED: "returned",
    Skip.CHARGE: "postage or fee",
}


def customer_fault(raw: str, key: str | None, erased: Erased | None) -> Skip | None:
    """Why the lines of this customer cannot be used, if they cannot."""
    if not key:
        return Skip.NO_CUSTOMER
    # Only a hash can have had another key, and the region does not bear on that.
    if erased and any(map(erased, identity.known_keys(raw) if identity.kind(key) == "hash" else [key])):
        return Skip.ERASED
    return Skip.LONG_ID if len(raw) > MAX_ID and len(spelling(raw, key)) > MAX_ID else None
