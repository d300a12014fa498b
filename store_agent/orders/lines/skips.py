"""The reasons for which a line is no purchase."""

from collections.abc import Callable
from enum import StrEnum

from shared import identity
from store_agent.orders.names import MAX_ID, spelling

Erased = Callable[[str], bool]
"""Tells from a customer's key whether they have been erased."""


class Skip(StrEnum):
    """Why a line is skipped, as the operator reads it."""

    OTHER_EVENT = "not a purchase event"
    NO_CUSTOMER = "no customer"
    ERASED = "erased customer"
    LONG_ID = "ID too long"
    PART = "part of another line"
    NO_ITEM = "no item"
    BAD_QUANTITY = "unreadable quantity"
    CANCELLED = "cancelled"
    REFUNDED = "refunded"
    NOT_PAID = "payment failed"
    SKIP_WORD = "in --skip-words"
    UNKNOWN_WORD = "unknown word"
    REPEATED = "repeated in another export"
    RETURNED = "returned"
    RETURN = "negative quantity"
    NO_QUANTITY = "zero quantity"
    CHARGE = "postage or fee"


CODES = {reason: code for code, reason in enumerate(Skip, 1)}
"""How an array holds each reason. A purchase has 0."""


def customer_fault(raw: str, key: str | None, erased: Erased | None) -> Skip | None:
    """Why the lines of this customer cannot be used, if they cannot."""
    if not key:
        return Skip.NO_CUSTOMER
    # Only a hash can have had another key, and the region does not bear on that.
    if erased and any(map(erased, identity.known_keys(raw) if identity.kind(key) == "hash" else [key])):
        return Skip.ERASED
    return Skip.LONG_ID if len(raw) > MAX_ID and len(spelling(raw, key)) > MAX_ID else None
