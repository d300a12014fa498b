"""The half of the log store's API that only reads. It takes no lock."""

import json
import sqlite3
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from collator_service.logs.options import DenyList
from collator_service.logs.reports import Forgotten, Summary, Vocabulary
from collator_service.logs.storage import blocklist, identifiers, subjects
from collator_service.logs.storage.identifiers import ASKED, NOBODY, listed
from collator_service.logs.storage.manifest import Manifest, revision
from shared.arrays import NO_TIME, Flags, Integers
from shared.conditions import now
from shared.identity import check_region
from shared.recipe.options import Signal

if TYPE_CHECKING:
    from collator_service.browsing import Browsing, Timeline
    from collator_service.logs.storage.signals import Snapshot
    from collator_service.state import State

Answer = TypeVar("Answer")
Numbers = Sequence[int] | Integers


class LogReader:
    """A person is a number that is never reused. No raw ID is stored, only `identity.identifier` digests."""

    def __init__(self, directory: Path, lists: Callable[[], DenyList] = DenyList) -> None:
        self._manifest, self._lists = Manifest(Path(directory)), lists
        self._manifest.open()

    @classmethod
    def of(cls, state: "State") -> Self:
        """Open a collator's store so that each read of rows also obeys the lists in its settings."""
        from collator_service.settings import CollatorSettings

        return cls(state.logs, lambda: DenyList.of(CollatorSettings.load(state.root)))

    # Matching

    def identifiers(self, after: int, limit: int, *, opaque: bool) -> tuple[list[int], list[bytes]]:
        """Serial numbers above `after`, ascending, and their digests."""
        with self._manifest.reading() as db:
            query = f"SELECT serial, digest FROM {_later_identifiers(opaque)} ORDER BY serial LIMIT ?"
            rows = db.execute(query, (int(after), int(limit))).fetchall()
        return [row[0] for row in rows], [row[1] for row in rows]

    def count_identifiers(self, after: int, *, opaque: bool) -> int:
        """Count the identifiers above the serial number `after`."""
        with self._manifest.reading() as db:
            return int(
                db.execute(f"SELECT count(*) FROM {_later_identifiers(opaque)}", (int(after),)).fetchone()[0]
            )

    def people_of(self, serials: Numbers) -> Integers:
        """Whose each identifier is today, or -1. An earlier number of a person works as a serial."""
        with self._manifest.reading() as db:
            return identifiers.people_of(db, serials)

    def link_tokens(self, hosts: Collection[str]) -> dict[bytes, int]:
        """The person of each `sl_id` value logged on these hosts, unless two people were seen with it."""
        from collator_service.logs.terms.hosts import public_hosts

        query = f"""
            SELECT value, min(identifiers.person) FROM tokens JOIN identifiers ON serial = tokens.person
            WHERE host IN {ASKED} AND expires > ?
            GROUP BY value HAVING count(DISTINCT identifiers.person) = 1
        """
        with self._manifest.reading() as db:
            return dict(db.execute(query, (json.dumps(public_hosts(hosts)), now())))

    # People

    def population(self) -> int:
        """Count the people who have live rows."""
        with self._manifest.reading() as db:
            return _population(db)

    def people(self, first_seen_before: float | None = None) -> Integers:
        """Those with live rows, sorted. People whose rows have no times pass any `first_seen_before`."""
        before = np.inf if first_seen_before is None else max(first_seen_before, NO_TIME + 1)
        with self._manifest.reading() as db:
            live = "people WHERE expires > ? AND first_seen < ?"
            return np.sort(identifiers.columns(db, ["person"], live, now(), before)[0])

    def has_rows(self, people: Numbers) -> Flags:
        """Return which of these people have live rows."""
        with self._manifest.reading() as db:
            live = f"people WHERE person IN {ASKED} AND expires > ?"
            return np.isin(people, identifiers.columns(db, ["person"], live, listed(people), now())[0])

    def merges(self, after: int) -> list[tuple[int, int, int]]:
        """Sequence number, absorbed person and surviving person, in order."""
        with self._manifest.reading() as db:
            return db.execute("SELECT * FROM merges WHERE sequence > ? ORDER BY 1", (int(after),)).fetchall()

    def revision(self) -> int:
        """Return a number that every change to the store raises."""
        with self._manifest.reading() as db:
            return revision(db)

    # Browsing. No sensitive or denied row is read, nor one whose time is `before` or later.

    def vocabulary(
        self, least_people: int, people: Numbers | None = None, *, before: int | None = None
    ) -> Vocabulary:
        """The terms that at least `least_people` of these people have; by default, of everybody."""
        asked = self.people() if people is None else np.asarray(people, np.int64)
        return self._read(lambda rows: rows.vocabulary(least_people, asked), before)

    def browsing(
        self, people: Numbers, vocabulary: Vocabulary | None = None, *, before: int | None = None
    ) -> "Browsing":
        """One row for each of `people`. Without a vocabulary, the columns are all of their terms."""
        asked = np.asarray(people, np.int64)
        return self._read(lambda rows: rows.browsing(asked, vocabulary or rows.vocabulary(1, asked)), before)

    def timelines(
        self, people: Numbers, vocabulary: Vocabulary, *, before: int | None = None
    ) -> "dict[Signal, Timeline]":
        """The timed rows of these people, in order."""
        return self._read(lambda rows: rows.timelines(np.asarray(people, np.int64), vocabulary), before)

    def sensitive(self, people: Numbers) -> Flags:
        """People by `CATEGORIES`: who has a live visit in each. It is for limiting cohorts, not training."""
        return self._read(lambda rows: rows.sensitive(np.asarray(people, np.int64)))

    def names(self, vocabulary: Vocabulary) -> dict[Signal, list[str]]:
        """The stored text of each term, for the operator's eyes."""
        return self._read(lambda rows: rows.names(vocabulary))

    # For the operator

    def held_about(self, raw_id: str, phone_region: str | None = None) -> tuple[list[int], dict[str, Any]]:
        """Return the person who has this ID, if anyone, and all that the store holds about them."""
        check_region(phone_region)

        def read(db: sqlite3.Connection) -> tuple[list[int], dict[str, Any]]:
            digests = subjects.digests_of(db, raw_id, phone_region, 1)
            people = sorted(set(identifiers.find(db, digests).tolist()) - {NOBODY})
            blocked = any(map(blocklist.load(db).blocks, digests))
            return people, {"blocked": blocked, **subjects.held_about(self._manifest, db, people)}

        return self._manifest.with_files(read)

    def unfinished_erasures(self) -> Forgotten:
        """Return those whom a killed command erased here, but perhaps nowhere else."""
        with self._manifest.reading() as db:
            return blocklist.unfinished(db)

    def summary(self) -> Summary:
        """Count what the store holds."""
        with self._manifest.reading() as db:
            sums, moment = ", ".join(f"coalesce(sum({signal}), 0)" for signal in Signal), now()
            rows = db.execute(f"SELECT {sums} FROM parts WHERE expires > ?", (moment,)).fetchone()
            ends = [
                max(part.first_expiry, moment) for part in self._manifest.parts(db) if part.expires > moment
            ]
            (blocked,) = db.execute("SELECT blocked FROM totals").fetchone()
            by_signal = dict(zip(map(str, Signal), rows, strict=True))
            return Summary(_population(db), by_signal, min(ends, default=None), blocked)

    def copy_to(self, directory: Path) -> None:
        """Make a new store of one moment of this one. Others may write meanwhile."""
        self._manifest.copy_to(Path(directory))

    def _read(self, read: "Callable[[Snapshot], Answer]", before: int | None = None) -> Answer:
        from collator_service.logs.storage.parts import engine
        from collator_service.logs.storage.signals import Snapshot
        from collator_service.logs.terms.deny import Denied

        denied = Denied(self._lists())

        def attempt(db: sqlite3.Connection) -> Answer:
            with engine(None) as space:
                return read(Snapshot(self._manifest, db, space, denied, before))

        return self._manifest.with_files(attempt)


def _later_identifiers(opaque: bool) -> str:
    return (
        "identifiers WHERE serial > ?"
        if opaque
        else "identifiers INDEXED BY contacts WHERE contact AND serial > ?"
    )


def _population(db: sqlite3.Connection) -> int:
    moment = now()
    people, first_expiry = db.execute("SELECT people, first_expiry FROM totals").fetchone()
    if people and first_expiry <= moment:
        (people,) = db.execute("SELECT count(*) FROM people WHERE expires > ?", (moment,)).fetchone()
    return int(people)
