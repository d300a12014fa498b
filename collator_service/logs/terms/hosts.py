"""URLs cut to host names.

SQL takes the front of each URL, up to its path; `host_of` then runs once per distinct front.
"""

import functools
import re
from collections.abc import Iterable
from urllib.parse import unquote

import idna
from publicsuffixlist import PublicSuffixList

from collator_service.logs.reports import Skip
from collator_service.logs.sources import NO_VALUE

FRONT = r"^(?:(?:[^/?#]*:|\s*)//)?[^/?#]*"
"""Scheme, user, host and port. It has no group, which lets RE2 run it as a plain automaton."""

_USUAL = re.compile(r"(?:https?://)?(?:www\.)?((?!www\.)(?:[a-z0-9-]{1,40}\.){1,4}([a-z]{2,20}))(?::443)?")
"""Most fronts need no mending, and this is four times as fast as the general rules."""
_AUTHORITY = re.compile(
    r"""(?: (?: (?P<scheme> [a-z][a-z0-9+.:-]* ) : )? // (?: [^\\]* @ )?   # https://user@
          | (?P<bare> [a-z][a-z0-9+-]* ) : (?! \d{1,5}$ )                  # mailto:, but not localhost:80
        )?
        (?P<name> \[.*\] | [^:\\]* )  (?: :\d* )?  (?: \\.* )?             # browsers read \ as /
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_BARE_IPV6 = re.compile(r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", re.IGNORECASE)
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]*")
_WEB_SCHEMES = {"", "http", "https", "ws", "wss"}
_LONGEST_NAME = 253
_LONGEST_FRONT = 2048

_RESERVED_FOR_SAMPLES = {"example", "test"}
"""RFC 2606. No registry lists these, but anonymised and generated logs are made of them."""
_NOT_THE_WEB = {"arpa", "onion"}


def host_of(front: str) -> str | Skip:
    """The public host that the front of a URL names, or why it names none."""
    if (usual := _USUAL.fullmatch(front)) and _is_public(usual[2]):
        return usual[1]
    front = front.strip()
    if re.fullmatch(NO_VALUE, front):
        return Skip.EMPTY
    if _BARE_IPV6.fullmatch(front):
        return Skip.ADDRESS
    parts = _AUTHORITY.match(front[:_LONGEST_FRONT])
    assert parts is not None  # every part is optional
    if (parts["scheme"] or parts["bare"] or "").lower() not in _WEB_SCHEMES:
        return Skip.SCHEME
    if parts["name"].startswith("["):
        return Skip.ADDRESS
    name = spelled(parts["name"])
    if name is None or parts.end() < len(front):
        return Skip.BAD_URL
    subdomains, _, top = name.rpartition(".")
    # As in the WHATWG URL standard, a name that ends in a number is an IPv4 address in some spelling.
    if _NUMBER.fullmatch(top):
        return Skip.ADDRESS
    return name if subdomains and _is_public(top) else Skip.INTRANET


def public_hosts(urls: Iterable[str]) -> list[str]:
    """The hosts of a few URLs or names, such as a store's own, as they are stored."""
    found = (host_of(front[0]) for url in urls if (front := re.match(FRONT, url)))
    return sorted({host for host in found if not isinstance(host, Skip)})


def spelled(name: str) -> str | None:
    """A name as it is stored: lower case, Punycode, no final dot, no `www.`. None if it is no name."""
    name = unquote(name)
    if not name.isascii():
        try:
            labels = idna.uts46_remap(name, std3_rules=False).split(".")
        except idna.IDNAError:
            return None
        name = ".".join(
            label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels
        )
    name = name.lower().removesuffix(".")
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        return None
    while name.startswith("www.") and name.count(".") > 1:
        name = name.removeprefix("www.")
    return name


def readable(host: str) -> str:
    """Return a stored host with its Punycode decoded."""
    labels = (x[4:].encode().decode("punycode", "ignore") if x[:4] == "xn--" else x for x in host.split("."))
    return "".join(filter(str.isprintable, ".".join(labels)))


@functools.lru_cache(maxsize=4096)
def _is_public(top: str) -> bool:
    if top in _RESERVED_FOR_SAMPLES:
        return True
    if top.startswith("xn--"):  # the list loads much faster without its names in Punycode
        top = readable(top)
    # Some countries are listed only by a wildcard or by their second levels, such as `*.ck` and `co.za`.
    return top not in _NOT_THE_WEB and _suffixes().publicsuffix(f"a.co.{top}") is not None


@functools.cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, accept_encoded_idn=False, only_icann=True)
