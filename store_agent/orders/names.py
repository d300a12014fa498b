"""How customers, items, referrers and campaigns are spelt, when orders are read and when a model is asked."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qs, urlsplit

from shared.identity import cell_text
from shared.placeholders import NEVER_A_NAME, is_blank

MAX_ID = 255
"""Characters in a customer's or item's ID."""

CAMPAIGN = "campaign:"
"""Starts a campaign's name among referrer hosts."""

_WHOLE_FLOAT = re.compile(r"(0|[1-9][0-9]{0,14})\.0|")
_NOTHING_AROUND = re.compile(r"[A-Za-z][!-~]*+|[0-9]*+")
_HOST = re.compile(r"(?:[\w-]+\.)+[^\W\d][\w-]+")


def spelling(raw: str, key: str) -> str:
    """A customer's ID as the store writes it, without what a spreadsheet did to it: 17850.0 is 17850."""
    if raw == key or key.isdigit():
        return key
    return raw if _NOTHING_AROUND.fullmatch(raw) else cell_text(raw)


def item_name(raw: str) -> str:
    """An item's ID, or '' for none. It is text: 007, 7, NA and 1e5 are four items."""
    name = raw if _NOTHING_AROUND.fullmatch(raw) else cell_text(raw)
    return "" if name in NEVER_A_NAME else name


def without_float_marks(skus: Sequence[str]) -> Sequence[str]:
    """A column of nothing but 22633.0 and the like was stored as numbers. In any other, 2.0 is not 2."""
    return [sku[:-2] for sku in skus] if all(map(_WHOLE_FLOAT.fullmatch, skus)) else skus


def referrer_host(text: str) -> str:
    """The host of a URL or a bare host, without 'www.'; '' if there is none."""
    text = text.strip()
    try:
        host = urlsplit(text if re.match(r"([\w+.-]+:)?//", text) else f"//{text}").hostname or ""
    except ValueError:
        return ""
    host = host.rstrip(".").removeprefix("www.")
    return host if len(host) <= MAX_ID and _HOST.fullmatch(host) else ""


def campaign_name(text: str) -> str:
    """A campaign as `Referrals.names` spells it, or '' for none."""
    name = CAMPAIGN + " ".join(text.lower().split())
    return "" if is_blank(text) or len(name) > MAX_ID else name


def landing_campaign(url: str) -> str:
    """The campaign that a link was tagged with. Nothing else of the URL is kept."""
    if "utm_campaign=" not in url:
        return ""
    return campaign_name(parse_qs(url.partition("?")[2].partition("#")[0]).get("utm_campaign", [""])[0])


def referral_names(text: str) -> list[str]:
    """The entries of `Referrals.names` that a URL, host or campaign may stand for, most specific first."""
    campaign = campaign_name(text.removeprefix(CAMPAIGN))
    return [name for name in (landing_campaign(text), referrer_host(text), campaign) if name]
