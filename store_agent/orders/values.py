"""What single cells mean, in orders and catalogs alike: numbers, money, ratings, yes and no."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from shared.arrays import Floats
from shared.placeholders import is_blank

YES = frozenset({"yes", "y", "true", "t", "x", "1", "1 0", "ja", "oui", "si", "sim", "wahr", "waar", "vrai"})
YES |= {"verdadero", "verdadeiro", "vero"}
NO = frozenset({"no", "n", "false", "f", "0", "0 0", "nein", "nee", "non", "nao", "falsch", "onwaar", "faux"})
NO |= {"falso"}
"""As `words_of` spells them. Spreadsheets write true and false in their user's language."""

_QUANTITY = re.compile(r"([(+-]?) *([\d.,' ]*\d)\.?(e[+-]?\d+)? *([)-]?)(?:[a-z]{1,6}\.?)?")
_PLAIN_AMOUNT = re.compile(r"(-?[0-9]{1,15}(\.([0-9]{1,2}|[0-9]{4,}))?)?")
_CURRENCY = re.compile(r"[A-Z]{0,3}[$\u00a3\u00a5\u20a0-\u20c0]|\b[A-Z]{3}|\b(kr|Rs|z\u0142|K\u010d|Fr)\b\.?")
_RATING = re.compile(r"\s*(-?[0-9]{1,6}([.,][0-9]+)?)(?![0-9])")
_GROUPED = r"[1-9]\d{{0,2}}([{0}]\d{{3}})+([^{0}]\d+)?"
_LONGEST_QUANTITY = 40
_LONGEST_WORDS = 200
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_CHARGE = re.compile(
    r"\s*((dotcom )?postage( (and|&) pack(ag)?ing)?|(shipping|delivery)( (fee|charge|cost)s?)?"
    r"|shipping (and|&) handling|carriage|freight|bank charges|(service|handling|amazon) fee"
    r"|discount|manual|tip|gratuity|custom amount|versand(kosten)?|rabatt|verzendkosten|korting"
    r"|frais de (port|livraison)|remise|gastos de env[i\u00ed]o|descuento|frete|spese di spedizione)\s*",
    re.IGNORECASE,
)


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
    is_plain = np.array([_PLAIN_AMOUNT.fullmatch(text) is not None for text in texts], bool)
    cells, sums = np.array(texts, object), np.empty(len(texts))
    sums[is_plain] = [float(text or "nan") for text in cells[is_plain]]
    # One plain sum with cents shows that 1.250 has a decimal point too.
    with_cents = next((text for text in cells[is_plain] if "." in text), "0")
    others = [_CURRENCY.sub("", text) for text in cells[~is_plain]]
    sums[~is_plain] = quantities([with_cents, *others], blank=math.nan)[1:]
    return sums


def rating(text: str) -> float:
    """The number in 4, 4,5, 4/5 or '4.0 out of 5 stars', or the count of black stars; else NaN."""
    if number := _RATING.match(text):
        return float(number[1].replace(",", "."))
    return text.count("\u2605") + text.count("\u2b50") + text.count("\u00bd") / 2 or math.nan


def quantity(text: str, grouping: str = "") -> float:
    """A number, or NaN. Ledgers write a negative one as -3, 3- or (3)."""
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
    """Whether a cell holds anything but a blank, a no or zeros."""
    return not is_blank(text) and words_of(text).strip("0 ") not in ("", *NO)


def is_charge(title: str) -> bool:
    """Whether a whole title names something that tills ring up but nobody would be recommended."""
    return bool(_CHARGE.fullmatch(title))


def words_of(text: str) -> str:
    """A cell or a name in lower case, without accents or punctuation. orderCancelled is two words."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:_LONGEST_WORDS]))
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", letters).casefold().strip()


def _match_quantity(text: str) -> re.Match[str] | None:
    spelt = unicodedata.normalize("NFKC", text).lower().translate(_TYPOGRAPHY).strip().strip("='\"").strip()
    return _QUANTITY.fullmatch(spelt) if len(spelt) <= _LONGEST_QUANTITY else None
