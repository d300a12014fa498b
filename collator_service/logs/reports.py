"""What the log store answers with."""

from dataclasses import dataclass, field
from enum import StrEnum

from shared.arrays import Integers
from shared.recipe.options import Signal
from shared.tables.tally import Tally

Vocabulary = dict[Signal, Integers]
"""For every signal, the sorted keys of its terms. A term has the same key in every store and release."""

CATEGORIES = ("health", "sex life", "religion", "politics", "unions", "ethnicity", "addiction", "debt")
"""The kinds of sensitive browsing. The store files them by their position, so a new one goes last."""


class Skip(StrEnum):
    """Why a row was not used."""

    NO_PERSON = "no person ID"
    FORGOTTEN = "forgotten person"
    NO_CONSENT = "no consent"
    UNCLEAR_CONSENT = "neither yes nor no in the consent column"
    TOO_OLD = "older than retention_days"
    SENSITIVE = "sensitive"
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


CODES = {skip: -1 - number for number, skip in enumerate(Skip)}
"""Skips as negative numbers, for arrays."""


@dataclass(frozen=True)
class Forgotten:
    """Who was erased from the log store, for everything else that knows them."""

    people: list[int] = field(default_factory=list)
    serials: list[int] = field(default_factory=list)
    """Of all their identifiers. Every number that one of the people had before a merge is among these."""
    digests: list[bytes] = field(default_factory=list, repr=False)
    """Now blocked, including those that the store has never seen."""
    not_found: list[int] = field(default_factory=list, compare=False)
    """The lines, counted from 1, of the given IDs that the store has never seen."""
    erased_before: list[int] = field(default_factory=list, compare=False)
    """The lines of those that were blocked already."""


@dataclass(frozen=True)
class Counts:
    """The account of a read. `read` is `rows` plus the sum of `skipped`."""

    rows: int
    people: int
    """How many people the used rows belong to."""
    skipped: dict[str, int]
    read: int
    first_skipped: dict[str, str]
    """For each reason, the file and line of the first such row."""


@dataclass(frozen=True)
class IngestReport(Counts):
    """What one ingest stored."""

    signals: dict[str, int]
    """Used rows that hold a host, a query and a topic. One row may hold several."""
    untimed: int
    """Used rows whose time is missing, unreadable or implausible."""
    population: int
    """People with live rows, from this ingest and earlier ones."""
    expires: str | None
    """When the last of these rows expires, in ISO 8601."""

    def lines(self) -> list[str]:
        """The report as the command prints it."""
        lines = Tally(self.rows, self.skipped, self.first_skipped).lines()
        if Skip.EXPIRED in self.skipped:
            lines.append("To store a file again after its rows have expired, give a new copy of it.")
        if Skip.TOO_OLD in self.skipped:
            lines.append("To store older rows, raise retention_days in settings.toml and run this again.")
        if self.expires:
            signals = ", ".join(f"{n:,} with a {signal}" for signal, n in self.signals.items() if n)
            untimed = f", {self.untimed:,} without a plausible time" if self.untimed else ""
            lines.append(f"Stored: {signals}{untimed}")
            lines.append(f"The last of these rows expire on {self.expires[:10]}.")
        else:
            lines.append("Nothing was stored.")
        return [*lines, f"People: {self.people:,} in these rows, {self.population:,} in all"]


@dataclass(frozen=True)
class LinkReport(Counts):
    """What one ID table linked."""

    unused_contacts: dict[str, int]
    """Addresses and phones that were left out, by reason, also from rows that gave a usable one."""
    merged: int
    """How many known people turned out to be another known person."""
    forgotten: Forgotten
    """Those erased because the table tied them to an ID that was forgotten earlier."""

    def lines(self) -> list[str]:
        """The report as the command prints it."""
        lines = Tally(self.rows, self.skipped, self.first_skipped).lines()
        lines.append(f"People: {self.people:,} linked, {self.merged:,} merged into another")
        lines += (f"Values left out: {n:,} ({reason})" for reason, n in self.unused_contacts.items())
        if Skip.BAD_CONTACT in self.unused_contacts:
            lines.append("If phones lack a country code, run this again with --phone-region.")
        if self.forgotten.people:
            lines.append(f"Erased, as they asked under another ID: {len(self.forgotten.people):,}")
        return lines


@dataclass(frozen=True)
class Summary:
    """How much the store holds."""

    people: int
    rows: dict[str, int]
    """Rows by signal. A row that two overlapping files hold counts twice."""
    next_expiry: float | None
    forgotten_ids: int
