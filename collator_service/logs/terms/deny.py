"""The operator's deny-list, applied to stored spellings of hosts and queries."""

import re

from collator_service.logs.options import DenyList
from collator_service.logs.terms.hosts import spelled
from collator_service.logs.terms.queries import stemmed
from shared.errors import InputError
from shared.recipe.options import Signal


class Denied:
    """A host is denied with its subdomains; a term wherever its words stand together, in any inflection.

    A search for a denied host says as much as a visit, so its name is a denied term too.
    """

    def __init__(self, deny: DenyList) -> None:
        self._hosts = {_host(entry, place) for place, entry in enumerate(deny.hosts, 1)}
        self._terms = {_term(entry, place) for place, entry in enumerate(deny.terms, 1)}
        self._terms |= {tuple(stemmed(host).split()) for host in self._hosts if "." in host} - {()}
        self._first_words = {term[0] for term in self._terms}
        self._lengths = {len(term) for term in self._terms}

    def covers(self, signal: Signal, text: str) -> bool:
        if signal == Signal.HOST:
            return bool(self._hosts) and self._has_host(text)
        if self._terms and signal == Signal.TOPIC:
            text = stemmed(re.sub("[/?#]", " ", text))  # a topic is stored whole, even if it looks like a URL
        return bool(self._terms) and self._has_term(text)

    def _has_host(self, host: str) -> bool:
        while host and host not in self._hosts:
            host = host.partition(".")[2]
        return bool(host)

    def _has_term(self, stems: str) -> bool:
        words = tuple(stems.split())
        return not self._first_words.isdisjoint(words) and any(
            words[start : start + length] in self._terms
            for start in range(len(words))
            for length in self._lengths
        )


def _host(entry: str, place: int) -> str:
    host = spelled(entry.strip().rpartition("://")[2].removesuffix("/").removeprefix("*").removeprefix("."))
    if host is None:
        raise InputError(f"Denied host number {place} is not a host name. Write it without a path or port.")
    return host


def _term(entry: str, place: int) -> tuple[str, ...]:
    if not (words := tuple(stemmed(entry).split())):
        raise InputError(f"Denied term number {place} has no letter or digit. Take it off the deny-list.")
    return words
