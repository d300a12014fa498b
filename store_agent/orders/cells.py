"""What the cells of an order line mean, and the reasons for which a line is no purchase."""

import math
import re
from enum import IntEnum

from store_agent.orders.names import is_blank


class Skip(IntEnum):
    """Where several apply to a line, the first is counted."""

    OTHER_EVENT = 1
    NO_CUSTOMER = 2
    ERASED = 3
    PART = 4
    NO_ITEM = 5
    LONG_ID = 6
    BAD_QUANTITY = 7
    CANCELLED = 8
    REFUNDED = 9
    NOT_PAID = 10
    REPEATED = 11
    RETURN = 12
    NO_QUANTITY = 13
    RETURNED = 14
    CHARGE = 15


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
    Skip.REPEATED: "repeated in another export",
    Skip.RETURN: "negative quantity",
    Skip.NO_QUANTITY: "zero quantity",
    Skip.RETURNED: "returned",
    Skip.CHARGE: "postage or fee",
}


class Status(IntEnum):
    """In the order in which an order passes through them, so that the highest is the latest."""

    UNKNOWN = 0
    PENDING = 1
    FAILED = 2
    PAID = 3
    CANCELLED = 4
    RETURNED = 5
    REFUNDED = 6


class Event(IntEnum):
    PURCHASE = 0
    REFUND = 1
    OTHER = 2


_STATUS_WORDS = {
    Status.PAID: r"partial|\b(no|not|non) (refund|return|cancel)",
    Status.REFUNDED: r"\b(refund(ed)?$|refunded|charge ?back|reversed)",
    Status.RETURNED: r"\b(return$|returned|restocked)",
    Status.CANCELLED: r"\b(cancel$|cancell?ed|cancellation$|void|trash|deleted)",
    Status.FAILED: r"\b(fail|expired|declined|denied|rejected|draft|abandoned|fraud)",
    Status.PENDING: r"\b(pending|on hold|holded|authori[sz]ed|awaiting|unpaid|new$|open$)",
}
_QUANTITY = re.compile(r"([(+-]?)\s*(\d[\d.,' ]*|\.\d+)(e[+-]?\d+)?\s*([)-]?)(?:[a-z]{1,6}\.?)?")
_CHARGE = re.compile(
    r"(dotcom )?postage( (and|&) pack(ag)?ing)?|carriage|freight|(shipping|delivery)( (fee|charge|cost)s?)?"
    r"|shipping (and|&) handling|bank charges|discount|manual|tip|gratuity|(service|handling|amazon) fee"
)


def status(text: str) -> Status:
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    if is_blank(text):
        return Status.UNKNOWN
    return next((found for found, pattern in _STATUS_WORDS.items() if re.search(pattern, words)), Status.PAID)


def event(text: str) -> Event:
    name = text.strip().lower()
    if name in ("refund", "return"):
        return Event.REFUND
    bought = (
        "",
        "purchase",
        "purchased",
        "ecommerce_purchase",
        "in_app_purchase",
        "buy",
        "order",
        "sale",
        "transaction",
    )
    return Event.PURCHASE if name in bought else Event.OTHER


def quantity(text: str, blank: float = 1.0) -> float:
    """NaN if it cannot be read. Ledgers write a negative number as -3, 3- or (3)."""
    if is_blank(text):
        return blank
    spelt = " ".join(text.lower().replace("\u2212", "-").replace("\u2019", "'").split()).strip("='\"")
    if not (parts := _QUANTITY.fullmatch(spelt)):
        return math.nan
    digits = re.sub("[' ]", "", parts[2])
    grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", digits)
    digits = digits.replace(",", "") if grouped else digits.replace(".", "" if "," in digits else ".")
    try:
        amount = float(digits.replace(",", ".") + (parts[3] or ""))
    except ValueError:
        return math.nan
    if not math.isfinite(amount):
        return math.nan
    return -amount if parts[1] in ("(", "-") or parts[4] == "-" else amount


def is_set(text: str) -> bool:
    return not is_blank(text) and text.strip().lower() not in (
        "0",
        "0.0",
        "false",
        "na",
        "nat",
        "0000-00-00 00:00:00",
    )


def is_charge(title: str) -> bool:
    """Whether a whole title names something that tills ring up but nobody would be recommended."""
    return bool(_CHARGE.fullmatch(title.lower()))
