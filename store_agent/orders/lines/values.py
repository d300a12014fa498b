"""What the cells of an order line mean, and the reasons for which a line is no purchase."""

import math
import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum, auto

import numpy as np

from shared.arrays import Floats, Integers
from shared.placeholders import is_blank


class Skip(IntEnum):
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


# English, then German, Dutch, French, Spanish, Portuguese and Italian, without accents.
_STATUS_WORDS = {
    Status.PAID: r"par[tcz]ial|partly|\b(no|not|non|nicht) (refund|return|cancel|erstatt)|teil|deels|partiel",
    Status.REFUNDED: r"\b(refund( (complete|issued|processed)|$)|refunded|charge ?back|reversed"
    r"|(zu)?(ruck)?erstattet|terugbetaald|remboursee?\b|reembolsad|rimborsat)",
    Status.RETURNED: r"\b(return( (complete|received|processed)|$)|returned|restocked"
    r"|retour(e$|$|niert|nee?\b)|geretourneerd|devuelt|devolvid|reso$)",
    Status.CANCELLED: r"\b(cancel$|cancell?ed|cancellation$|void|trash|deleted"
    r"|storn(o$|iert)|abgebrochen|geannuleerd|annulee?\b|cancelad|anulad|annullat)",
    Status.FAILED: r"\b(fail|expired|declined|denied|rejected|draft|abandoned|fraud"
    r"|fehlgeschlagen|mislukt|echouee?\b|fallid|falhou|fallit)",
    Status.PENDING: r"\b(pending|on hold|holded|authori[sz]ed|awaiting|unpaid|new$|open$)",
}
_PURCHASE = re.compile(
    r"(ecommerce |in app )?purchased?|buy|order( completed| placed)?|sale|transaction|payment"
)
_BROWSING = re.compile(
    r"(page ?|screen |product |item )?(view(ed)?|click(ed)?)( item.*| product| cart| promotion)?"
    r"|((add|remove) ?(to|from) ?)?cart|(first |page )?visit|session start|(begin )?checkout|search|scroll"
    r"|user engagement"
)
_QUANTITY = re.compile(r"([(+-]?) *([\d.,' ]*\d)\.?(e[+-]?\d+)? *([)-]?)(?:[a-z]{1,6}\.?)?")
_PLAIN_AMOUNT = re.compile(r"(-?[0-9]{1,15}(\.([0-9]{1,2}|[0-9]{4,}))?)?")
_CURRENCY = re.compile(r"[A-Z]{0,3}[$\u00a3\u00a5\u20a0-\u20c0]|\b[A-Z]{3}|\b(kr|Rs|z\u0142|K\u010d|Fr)\b\.?")
_RATING = re.compile(r"\s*(-?[0-9]{1,6}([.,][0-9]+)?)(?![0-9])")
_GROUPED = r"[1-9]\d{{0,2}}([{0}]\d{{3}})+([^{0}]\d+)?"
_LONGEST_QUANTITY = 40
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_CHARGE = re.compile(
    r"\s*((dotcom )?postage( (and|&) pack(ag)?ing)?|(shipping|delivery)( (fee|charge|cost)s?)?"
    r"|shipping (and|&) handling|carriage|freight|bank charges|(service|handling|amazon) fee"
    r"|discount|manual|tip|gratuity)\s*",
    re.IGNORECASE,
)


def status(text: str, column: str = "") -> Status:
    """A yes means what its column's name says, as under 'Is cancelled'."""
    if is_blank(text):
        return Status.UNKNOWN
    words = _words(column if is_yes(text) else text)
    return next((found for found, pattern in _STATUS_WORDS.items() if re.search(pattern, words)), Status.PAID)


def events(texts: Sequence[str]) -> Integers:
    """One column's `Event`s. Without a word of web analytics, it means something else, such as concerts."""
    names = [*map(_words, texts)]
    is_analytics = any(_PURCHASE.fullmatch(name) or _BROWSING.fullmatch(name) for name in names)
    kinds = {name: Event.OTHER for name in names if is_analytics and name and not _PURCHASE.fullmatch(name)}
    kinds |= {"refund": Event.REFUND, "return": Event.REFUND}
    return np.array([kinds.get(name, Event.PURCHASE) for name in names], np.int8)


def quantities(texts: Sequence[str], blank: float = 1.0) -> Floats:
    """One column's numbers. 1.200 and 1,200 are 1200, unless it shows that mark to be a decimal one."""
    written = [match[2] for text in texts if (match := _match_quantity(text))]
    marked = [digits for digits in written if not digits.isdecimal()]
    grouping = [
        mark
        for mark in ",."
        if all(re.fullmatch(_GROUPED.format(mark), digits) for digits in marked if mark in digits)
        and not all(re.fullmatch(rf"\d+[{mark}]\d+", digits) for digits in written)
    ]
    return np.array([blank if is_blank(text) else quantity(text, "".join(grouping)) for text in texts])


def amounts(texts: Sequence[str]) -> Floats:
    """One column's sums of money, whatever their currency signs; NaN where there is none."""
    if all(map(_PLAIN_AMOUNT.fullmatch, texts)):
        return np.array([float(text or "nan") for text in texts])
    return quantities([_CURRENCY.sub("", text) for text in texts], blank=math.nan)


def rating(text: str) -> float:
    """The number in 4, 4,5, 4/5 or '4.0 out of 5 stars', or the count of black stars; else NaN."""
    if number := _RATING.match(text):
        return float(number[1].replace(",", "."))
    return text.count("\u2605") + text.count("\u2b50") + text.count("\u00bd") / 2 or math.nan


def quantity(text: str, grouping: str = "") -> float:
    """NaN if it cannot be read. Ledgers write a negative number as -3, 3- or (3)."""
    if not (parts := _match_quantity(text)):
        return math.nan
    try:
        amount = float(re.sub(f"[{grouping}' ]", "", parts[2]).replace(",", ".") + (parts[3] or ""))
    except ValueError:
        return math.nan
    if not math.isfinite(amount):
        return math.nan
    return -amount if parts[1] in ("(", "-") or parts[4] == "-" else amount


def is_set(text: str) -> bool:
    return not is_blank(text) and _words(text).strip("0 ") not in ("", "false", "f", "no", "n", "nat")


def is_yes(text: str) -> bool:
    return text.strip().lower() in ("yes", "y", "true", "t", "x", "1", "1.0")


def is_charge(title: str) -> bool:
    """Whether a whole title names something that tills ring up but nobody would be recommended."""
    return bool(_CHARGE.fullmatch(title))


def _words(text: str) -> str:
    """In lower case and without accents; orderCancelled is two words."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", letters).lower().strip()


def _match_quantity(text: str) -> re.Match[str] | None:
    spelt = unicodedata.normalize("NFKC", text).lower().translate(_TYPOGRAPHY).strip().strip("='\"")
    return _QUANTITY.fullmatch(spelt) if len(spelt) <= _LONGEST_QUANTITY else None
