"""What the log store answers with."""

from dataclasses import dataclass, field
from enum import StrEnum

from shared.arrays import Integers
from shared.recipe.options import Signal

Vocabulary = dict[Signal, Integers]
"""For every signal, the sorted keys of its terms. A term has the same key in every store and release."""


class Skip(StrEnum):
    """Why a row was not used."""

    NO_PERSON = "no person ID"
    FORGOTTEN = "forgotten person"
    DENIED = "on the deny-list"
    EMPTY = "no host, query or topic"
    SCHEME = "not a web scheme"
    ADDRESS = "IP address"
    INTRANET = "intranet name"
    BAD_URL = "unreadable URL"
    REPEATED = "already ingested"
    EXPIRED = "ingested before, and expired"
    NO_CONTACT = "no e-mail address or phone"
    BAD_CONTACT = "not an e-mail address or a phone with its country"
    SHARED = "address or phone of too many people"
    TANGLED = "too many IDs for one person"


CODES = {skip: -1 - place for place, skip in enumerate(Skip)}
"""Skips as negative numbers, for arrays."""


@dataclass(frozen=True)
class Forgotten:
    people: list[int] = field(default_factory=list)
    serials: list[int] = field(default_factory=list)
    """Of all their identifiers. Every number that one of the people had before a merge is among these."""
    digests: list[bytes] = field(default_factory=list, repr=False)
    """Now blocked, including those that the store has never seen."""


@dataclass(frozen=True)
class Counts:
    """`read` is `rows` plus the sum of `skipped`."""

    rows: int
    people: int
    """How many people the used rows belong to."""
    skipped: dict[str, int]
    read: int
    first_skipped: dict[str, str]
    """For each reason, the file and line of the first such row."""


@dataclass(frozen=True)
class IngestReport(Counts):
    signals: dict[str, int]
    """Used rows that hold a host, a query and a topic. One row may hold several."""
    untimed: int
    """Used rows whose time is missing or unreadable."""
    population: int
    """People with live rows, from this ingest and earlier ones."""
    expires: str | None
    """When these rows expire, in ISO 8601."""


@dataclass(frozen=True)
class LinkReport(Counts):
    unused_contacts: dict[str, int]
    """Addresses and phones that were left out, by reason, also from rows that gave a usable one."""
    merged: int
    """How many known people turned out to be another known person."""
    forgotten: Forgotten
    """Those erased because the table tied them to an ID that was forgotten earlier."""


@dataclass(frozen=True)
class Summary:
    people: int
    rows: dict[str, int]
    """Live rows by signal. A row that two overlapping files hold counts twice."""
    next_expiry: float | None
    forgotten_ids: int
