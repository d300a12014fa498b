"""Decides which hosts, queries and topics are left out: the sensitive ones, and those the operator denies.

The reasons for leaving a term out are bits: bit n for `CATEGORIES[n]`, and `DENIED` for the deny-list.
"""

import functools
import hashlib
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from collator_service.logs.options import DenyList
from collator_service.logs.reports import CATEGORIES
from collator_service.logs.terms.hosts import readable, spelled
from collator_service.logs.terms.queries import stemmed
from collator_service.logs.terms.stems import Stems
from shared.arrays import Integers
from shared.decoding import reading_of
from shared.errors import InputError
from shared.recipe.options import Signal

DENIED = 1 << len(CATEGORIES)

_SHIPPED = Path(__file__).with_name("sensitive.toml").read_text("utf-8")
_BITS = {category: 1 << number for number, category in enumerate(CATEGORIES)}
_DIGITS_TO_HYPHENS = str.maketrans("0123456789", "-" * 10)
_NOT_IN_A_LIST = re.compile(r"[^\w\s.*:%-]")


class Denied:
    """The shipped lists with the operator's. Two with the same `fingerprint` leave out the same terms."""

    def __init__(self, deny: DenyList) -> None:
        self._hosts = [_host(entry, "Denied", number) for number, entry in enumerate(deny.hosts, 1)]
        self._allowed = {_host(entry, "Allowed", number): 1 for number, entry in enumerate(deny.allowed, 1)}
        self._terms = [_term(entry, number) for number, entry in enumerate(deny.terms, 1)]
        if not {category for category, _ in deny.sensitive_files} <= _BITS.keys():
            raise InputError(f"The setting sensitive_files takes only these categories: {', '.join(_BITS)}.")
        listed = [(DENIED, path) for path in deny.files]
        listed += [(_BITS[category], path) for category, path in deny.sensitive_files]
        self._files = [(bits, path, _read_list(path)) for bits, path in listed]
        files = [(bits, hashlib.sha256(content).hexdigest()) for bits, _, content in self._files]
        everything = _SHIPPED, self._hosts, self._allowed, self._terms, files
        self.fingerprint = hashlib.sha256(repr(everything).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Denied) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def reasons(self, signal: Signal, texts: Sequence[str]) -> Integers:
        """For each term as it is stored, the reasons for leaving it out, or 0 if there are none."""
        domains, named_after, phrases = _operators_rules(self)
        if signal == Signal.QUERY:
            return _shipped_in_queries().bits(texts) | phrases.bits(texts)
        if signal == Signal.TOPIC:  # which is stored whole and unstemmed, even if it looks like a URL
            stems = [stemmed(re.sub("[/?#]", " ", text)) for text in texts]
            return _shipped_in_names().bits(texts) | self.reasons(Signal.QUERY, stems)
        names = [readable(host) if "xn--" in host else host for host in texts]
        found = _shipped_in_names().bits("\n".join(names).translate(_DIGITS_TO_HYPHENS).splitlines())
        found |= _by_domain(domains, texts)
        if self._allowed:
            found[_by_domain(self._allowed, texts) > 0] &= DENIED
        if self._terms:
            found |= named_after.bits([name.rpartition(".")[0] for name in names])
        return found


@functools.lru_cache(maxsize=1)
def _operators_rules(denied: Denied) -> tuple[dict[str, int], Stems, Stems]:
    """Return the listed domains, what is denied inside a host's name, and what is denied in a query."""
    domains = dict(_shipped("endings"))
    lists = [(bits, _listed_hosts(path, content)) for bits, path, content in denied._files]
    for bits, hosts in [(DENIED, denied._hosts), *lists]:
        for host in hosts:
            domains[host] = domains.get(host, 0) | bits
    named_after = {_named_after(gap.join(term.split())) for term in denied._terms for gap in ("", "-")}
    # A search for a denied host says as much as a visit.
    searched = [*denied._terms, *(host for host in denied._hosts if "." in host)]
    phrases = Stems((f"^{stemmed(text)}$", DENIED) for text in searched)
    return domains, Stems((stem, DENIED) for stem in named_after), phrases


def _named_after(word: str) -> str:
    """A short word turns up inside other words by chance, so it must start one, or be all of it."""
    return word if len(word) > 4 else f"^{word}" if len(word) == 4 else f"^{word}$"


def _shipped(*kinds: str) -> Iterator[tuple[str, int]]:
    """Yield the shipped entries of these kinds, each with its category's bit."""
    for category, bit in _BITS.items():
        yield from ((entry, bit) for kind in kinds for entry in _lists()[category].get(kind, "").split())


def _with_innocent(*kinds: str) -> list[tuple[str, int]]:
    """An innocent word is also tied to a word's start, or a stem that is tied there would come first."""
    innocent = [(e, 0) for entry in _lists()["innocent"].split() for e in (entry, f"^{entry.lstrip('^')}")]
    return [*_shipped(*kinds), *innocent]


@functools.cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(_SHIPPED)


@functools.cache
def _shipped_in_names() -> Stems:
    entries = _with_innocent("stems", "names")
    # Without its umlauts, a German host writes ü as ue.
    umlauts = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "_": ""})
    return Stems(
        (s, bit) for stem, bit in entries for s in {stem, stem.replace("_", ""), stem.translate(umlauts)}
    )


@functools.cache
def _shipped_in_queries() -> Stems:
    """A stored query is stemmed, so an entry also counts as the word that the stemmer makes of it."""
    entries = _with_innocent("stems")
    cut = [(f"^{stemmed(stem)}$", bit) for stem, bit in entries]
    return Stems([*entries, *((stem.replace("_", ""), bit) for stem, bit in entries), *cut])


def _by_domain(domains: dict[str, int], hosts: Sequence[str]) -> Integers:
    """For each host, the bits of itself and of every domain above it."""

    def bits(host: str) -> int:
        found = 0
        while host:
            found, host = found | domains.get(host, 0), host.partition(".")[2]
        return found

    return np.fromiter(map(bits, hosts), np.int16, len(hosts))


def _read_list(path: Path) -> bytes:
    """A category of the UT1 collection is a folder, with its hosts in the file `domains`."""
    try:
        return (path / "domains" if path.is_dir() else path).read_bytes()
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"The list {error.filename} cannot be read: {error.strerror}. Correct it in settings.toml."
        ) from None


def _listed_hosts(path: Path, content: bytes) -> list[str]:
    """Read lines of host names, which in the hosts format follow an address. `#` starts a comment."""
    text = re.sub("#.*", "", content.decode() if content.isascii() else str(reading_of(content) or "\0"))
    if stray := _NOT_IN_A_LIST.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(
            f"Line {line} of the list {path} is not a host name. Give a hosts file, or UT1's `domains` file."
        )
    names = (name.strip("*.").removeprefix("www.") for name in text.lower().split())
    hosts = [n if n.isascii() else spelled(n) or n for n in names if "." in n and not n[-1].isdigit()]
    if not hosts:
        raise InputError(
            f"The list {path} holds no host name. Fetch it again, or take it out of settings.toml."
        )
    return hosts


def _host(entry: str, kind: str, number: int) -> str:
    host = spelled(entry.strip().rpartition("://")[2].removesuffix("/").removeprefix("*").removeprefix("."))
    if host is None:
        raise InputError(f"{kind} host number {number} is not a host name. Write it without a path or port.")
    return host


def _term(entry: str, number: int) -> str:
    if not stemmed(entry):
        raise InputError(f"Denied term number {number} has no letter or digit. Take it off the deny-list.")
    return entry.strip().strip("^$").casefold()
