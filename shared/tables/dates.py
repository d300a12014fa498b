"""The ways in which people and programs write a time. One without a zone is taken as UTC."""

import re
from datetime import UTC, datetime
from enum import StrEnum


class DateOrder(StrEnum):
    """How to read a date such as 01/02/2025."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


NUMERIC_DATE = r"^[\s\[']*(\d{1,2})[/-](\d{1,2})[/-]\d\d"
"""A date whose order is open. Dates with dots have the day first wherever they are written."""

MIN_TIME, MAX_TIME = 10**8, 4_102_444_800
"""Only times from March 1973 to the end of 2099 are plausible. Others are defaults, such as 1970 or 9999."""

EPOCHS = ((1, 0), (10**3, 0), (10**6, 0), (10**9, 0), (10**6, 11_644_473_600))
"""Ticks a second, and the seconds from the count's start to 1970. The last is Chrome's, from 1601."""

# How each month's name starts in English, German, Dutch, French, Spanish, Portuguese and Italian.
_MONTHS = (
    *("jan|j\u00e4n|ene|gen", "fe[bv]|f\u00e9v", "mar|m\u00e4r|mrz|maa|mrt", "a[pvb]r", "ma[yig]|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|ao[u\u00fb]|ago", "se[pt]", "o[cktu]t", "nov", "d[e\u00e9i][cz]"),
)
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"bst": 1, "edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7}
_ZONE_HOURS |= {"pdt": -7, "pst": -8}
_SPREADSHEET_DAYS_BEFORE_1970 = 25_569

# Each group is named for its directive in strptime.
_WEEKDAY = r"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),?\s+)?"
_MONTH = rf"(?P<b>(?:{'|'.join(_MONTHS)})[^\W\d_]*)\.?"
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:(?P<Y>\d{4})|(?P<y>\d\d))"
_CLOCK = r"(?P<H>\d{1,2})[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,](?P<n>\d+))?)?\s*(?P<p>[ap]\.?m\.?)?"
_ZONE = r"\s*(?P<Z>[a-z]{1,4})?\s*(?P<z>[+-]\d\d?(?::?\d\d)?)?"
# Go and JavaScript follow an offset with the zone's name, and Go may add its monotonic clock.
_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) (?:[A-Z]{2,5}|[+-]\d{2,4}|\([^()]+\))(?: m=[+-][\d.]+)?$")
_THEN_CLOCK = rf"(?:(?:[t:_]|,?\s+(?:at\s+)?){_CLOCK})?{_ZONE}"
_PATTERNS = (
    rf"(?P<Y>\d{{4}})[/.-](?P<m>\d{{1,2}})[/.-](?P<d>\d{{1,2}}){_THEN_CLOCK}",
    r"(?P<Y>\d{4})-(?P<m>\d\d)-(?P<d>\d\d) (?P<H>\d\d)",
    rf"(?P<d>\d{{1,2}})\.\s?(?P<m>\d{{1,2}})\.\s?{_YEAR}{_THEN_CLOCK}",
    rf"(?P<first>\d{{1,2}})[/-](?P<second>\d{{1,2}})[/-]{_YEAR}{_THEN_CLOCK}",
    rf"{_WEEKDAY}{_DAY}\.?[\s/-]*(?:de )?{_MONTH}[\s,/-]*(?:de )?{_YEAR}{_THEN_CLOCK}",
    rf"{_WEEKDAY}{_MONTH}[\s/-]+{_DAY}[\s,/-]+{_YEAR}{_THEN_CLOCK}",
    rf"{_WEEKDAY}{_MONTH}\s+{_DAY}\s+{_CLOCK}{_ZONE}\s+(?P<Y>\d{{4}})",
    rf"(?P<Y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:[t ]?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d){_ZONE})?",
)
_LONGEST = 80


def parse(text: str, order: DateOrder | None = None) -> int | None:
    """Seconds since 1970; None for what is no time, or has a day and month that could be either way round."""
    if found := _match(text):
        return _from_parts(_parts(found, order))
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    if 30_000 <= number < 60_000:  # a spreadsheet's count of days, from 1982 to 2064
        return round((number - _SPREADSHEET_DAYS_BEFORE_1970) * 86_400)
    return int(number // epoch[0]) - epoch[1] if (epoch := epoch_of(number)) else None


def epoch_of(number: float) -> tuple[int, int] | None:
    """The one of `EPOCHS` under which a number is a plausible time."""
    return next(
        ((ticks, lead) for ticks, lead in EPOCHS if MIN_TIME <= number / ticks - lead < MAX_TIME), None
    )


def is_time(text: str) -> bool:
    """Whether a cell is a plausible time, with its day and month either way round."""
    return any(parse(text, order) for order in DateOrder)


def is_date(text: str) -> bool:
    """Whether a cell is written as a date, plausible or not. A bare number is not."""
    return not text.isdigit() and _match(text) is not None


def layout(text: str, order: DateOrder | None) -> str | None:
    """The strptime format in which `text` is written, if it has one."""
    if not (found := _match(text)) or found.groupdict().get("Z") not in (None, "Z", "UTC", "GMT"):
        return None
    day, month = ("first", "second") if order == DateOrder.DAY_FIRST else ("second", "first")
    groups = {name: value for name, value in found.groupdict().items() if value and name != "Z"}
    if day in groups and order is None:
        return None
    directives = {day: "d", month: "m", "H": "I" if "p" in groups else "H"}
    directives |= {name: name.upper() for name in "ab" if len(groups.get(name, "")) > 3}
    written = found.string
    for name in sorted(groups, key=found.start, reverse=True):
        written = f"{written[: found.start(name)]}%{directives.get(name, name)}{written[found.end(name) :]}"
    return written + suffix[0].replace("%", "%%") if (suffix := _AFTER_OFFSET.search(text)) else written


def _match(text: str) -> re.Match[str] | None:
    text = _AFTER_OFFSET.sub("", text[: 2 * _LONGEST]).strip().strip("[]'")
    matches = (re.fullmatch(pattern, text, re.IGNORECASE) for pattern in _PATTERNS)
    # Words are spared the patterns, which are slow to compile.
    return next(filter(None, matches), None) if len(text) <= _LONGEST and re.search(r"\d", text) else None


def _parts(found: re.Match[str], order: DateOrder | None) -> dict[str, str]:
    parts = {name: value.lower() for name, value in found.groupdict().items() if value}
    if "first" in parts:
        first, second = parts["first"], parts["second"]
        if order == DateOrder.DAY_FIRST or (order is None and (int(first) > 12 or int(first) == int(second))):
            parts |= {"d": first, "m": second}
        elif order is not None or int(second) > 12:
            parts |= {"d": second, "m": first}
    return parts


def _from_parts(parts: dict[str, str]) -> int | None:
    try:
        year = int(parts["Y"]) if "Y" in parts else 1969 + (int(parts["y"]) - 69) % 100
        named = (number for number, name in enumerate(_MONTHS, 1) if re.match(name, parts.get("b", "")))
        month = next(named, None) or int(parts["m"])
        hour, minute, second = (int(parts.get(name, 0)) for name in "HMS")
        if "p" in parts:
            hour = hour % 12 + 12 * parts["p"].startswith("p")
        moment = datetime(year, month, int(parts["d"]), hour, minute, min(second, 59), tzinfo=UTC)
        offset = _ZONE_HOURS[parts.get("Z", "z")] * 3600
    except KeyError, ValueError:
        return None
    if zone := parts.get("z", "").replace(":", ""):
        hours, minutes = (zone[1:-2], zone[-2:]) if len(zone) > 3 else (zone[1:], "0")
        offset += int(f"{zone[0]}1") * (int(hours) * 3600 + int(minutes) * 60)
    seconds = int(moment.timestamp()) - offset
    return seconds if MIN_TIME <= seconds < MAX_TIME else None
