"""The log store's API. Any number of processes and threads may use one store at once.

DuckDB is imported only by the methods that touch rows.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import Forgotten, IngestReport, LinkReport, Summary, Vocabulary
from collator_service.logs.storage import identifiers, seen_files
from collator_service.logs.storage.identifiers import ASKED, listed
from collator_service.logs.storage.manifest import Manifest, has_expired, revision
from shared.arrays import NO_TIME, Flags, Integers
from shared.conditions import DAY, now
from shared.errors import InputError
from shared.identity import check_region, identifier, normalize
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.tables.inputs import Inputs, expand
from shared.utc import format_utc

if TYPE_CHECKING:
    from collator_service.browsing import Browsing, Timeline
    from collator_service.logs.storage.signals import Snapshot

MAX_RETENTION_DAYS = 36_500

Answer = TypeVar("Answer")
Numbers = Sequence[int] | Integers


class LogStore:
    """A person is a number that is never reused. No raw ID is stored, only `identity.identifier` digests."""

    def __init__(self, directory: Path) -> None:
        self._manifest = Manifest(Path(directory))
        self._manifest.check_version()

    @classmethod
    def create(cls, directory: Path) -> "LogStore":
        Manifest(Path(directory)).create()
        return cls(directory)

    # Rows and IDs coming in

    def ingest(
        self,
        sources: Inputs,
        options: LogOptions = LogOptions(),
        *,
        deny: DenyList = DenyList(),
        retention_days: int = 90,
        link_hosts: Collection[str] = (),
        progress: Progress = silent,
        parallel_map: ParallelMap = serial_map,
    ) -> IngestReport:
        """Store all of the sources or, on any failure, none. A file that the store holds is skipped."""
        from collator_service.logs.ingest.run import Ingest
        from collator_service.logs.ingest.staging import Rules
        from collator_service.logs.terms.deny import Denied
        from collator_service.logs.terms.hosts import public_hosts

        check_region(options.phone_region)
        if not 1 <= retention_days <= MAX_RETENTION_DAYS:
            raise InputError(f"Set retention_days to a number from 1 to {MAX_RETENTION_DAYS:,}.")
        inputs, denied = expand(sources), Denied(deny)
        with self._manifest.writing("ingest", progress) as db:
            expires = now() + retention_days * DAY
            blocked = frozenset(identifiers.blocked(db))
            within_files = progress if parallel_map is serial_map else silent  # it cannot travel to a worker
            rules = Rules(
                options, denied, blocked, public_hosts(link_hosts), self._manifest.scratch, within_files
            )
            done = Ingest(db, expires, progress, parallel_map)
            done.read(inputs, rules)
            done.store(self._manifest)
        tally = done.tally
        until = format_utc(expires) if tally.used else None
        counts = tally.used, len(done.people), tally.skipped, tally.read, tally.first
        return IngestReport(*counts, done.signals, done.untimed, self.population(), until)

    def link(
        self, sources: Inputs, options: LinkOptions = LinkOptions(), *, progress: Progress = silent
    ) -> LinkReport:
        """Tie the collator's person IDs to addresses and phones. This may merge people, and forget some."""
        from collator_service.logs.link import linking

        check_region(options.phone_region)
        if options.most_sharers < 1:
            raise InputError("--most-sharers must be 1 or more.")
        inputs = expand(sources)
        with self._manifest.writing("link", progress) as db:
            report = linking.link(db, inputs, options, self._manifest.scratch, progress)
            self._erase_rows(db, report.forgotten, progress)
        return report

    # Matching

    def identifiers(self, after: int, limit: int, *, opaque: bool) -> tuple[list[int], list[bytes]]:
        """Serial numbers above `after`, ascending, and their digests."""
        with self._manifest.reading() as db:
            query = f"SELECT serial, digest FROM {_later_identifiers(opaque)} ORDER BY serial LIMIT ?"
            rows = db.execute(query, (int(after), int(limit))).fetchall()
        return [row[0] for row in rows], [row[1] for row in rows]

    def count_identifiers(self, after: int, *, opaque: bool) -> int:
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
        with self._manifest.reading() as db:
            return _population(db)

    def people(self, first_seen_before: float | None = None) -> Integers:
        """Those with live rows, sorted. People whose rows have no times pass any `first_seen_before`."""
        before = np.inf if first_seen_before is None else max(first_seen_before, NO_TIME + 1)
        with self._manifest.reading() as db:
            live = "people WHERE expires > ? AND first_seen < ?"
            return np.sort(identifiers.columns(db, ["person"], live, now(), before)[0])

    def has_rows(self, people: Numbers) -> Flags:
        with self._manifest.reading() as db:
            live = f"people WHERE person IN {ASKED} AND expires > ?"
            return np.isin(people, identifiers.columns(db, ["person"], live, listed(people), now())[0])

    def merges(self, after: int) -> list[tuple[int, int, int]]:
        """Sequence number, absorbed person and surviving person, in order."""
        with self._manifest.reading() as db:
            return db.execute("SELECT * FROM merges WHERE sequence > ? ORDER BY 1", (int(after),)).fetchall()

    def revision(self) -> int:
        with self._manifest.reading() as db:
            return revision(db)

    # Browsing

    def vocabulary(self, least_people: int, people: Numbers | None = None) -> Vocabulary:
        """The terms that at least `least_people` of these people have; by default, of everybody."""
        asked = self.people() if people is None else np.asarray(people, np.int64)
        return self._read(lambda rows: rows.vocabulary(least_people, asked))

    def browsing(self, people: Numbers, vocabulary: Vocabulary | None = None) -> "Browsing":
        """One row for each of `people`. Without a vocabulary, the columns are all of their terms."""
        asked = np.asarray(people, np.int64)
        return self._read(
            lambda rows: rows.browsing(asked, rows.vocabulary(1, asked) if vocabulary is None else vocabulary)
        )

    def timelines(self, people: Numbers, vocabulary: Vocabulary) -> "dict[Signal, Timeline]":
        return self._read(lambda rows: rows.timelines(np.asarray(people, np.int64), vocabulary))

    # Erasure

    def forget(
        self, raw_ids: Iterable[str], phone_region: str | None = None, *, progress: Progress = silent
    ) -> Forgotten:
        """Delete these people's rows, tokens and identifiers for good. A repeat gives the same answer."""
        check_region(phone_region)
        keys = [normalize(raw, phone_region) for raw in ([raw_ids] if isinstance(raw_ids, str) else raw_ids)]
        if None in keys:
            raise InputError(
                f"ID number {keys.index(None) + 1} is empty or names nobody. Take it off the list."
            )
        return self.forget_digests((identifier(key) for key in keys if key), progress=progress)

    def forget_digests(self, digests: Iterable[bytes], *, progress: Progress = silent) -> Forgotten:
        with self._manifest.writing("forget", progress) as db:
            forgotten = identifiers.block(db, list(digests))
            self._erase_rows(db, forgotten, progress)
        return forgotten

    def blocked(self) -> list[bytes]:
        with self._manifest.reading() as db:
            return identifiers.blocked(db)

    def purge(self, deny: DenyList, *, progress: Progress = silent) -> int:
        """Delete the rows that this deny-list would have kept out, and return how many."""
        from collator_service.logs.storage import erasure
        from collator_service.logs.terms.deny import Denied

        denied = Denied(deny)
        with self._manifest.writing("purge", progress) as db:
            return erasure.erase_terms(self._manifest, db, denied, progress)

    def keep_tokens(self, hosts: Collection[str], *, progress: Progress = silent) -> None:
        """Delete the `sl_id` values of all hosts but these, as when a store has been revoked."""
        from collator_service.logs.terms.hosts import public_hosts

        with self._manifest.writing("revoke", progress) as db:
            names = json.dumps(public_hosts(hosts))
            if db.execute(f"DELETE FROM tokens WHERE host NOT IN {ASKED}", (names,)).rowcount:
                seen_files.read_all_again(db)

    def expire(self) -> None:
        """Delete expired rows, and what a killed writer left. Any write does both, so this never waits."""
        self._manifest.tidy()

    # Upkeep

    def summary(self) -> Summary:
        with self._manifest.reading() as db:
            sums = ", ".join(f"coalesce(sum({signal}), 0)" for signal in Signal)
            live = db.execute(
                f"SELECT min(expires), {sums} FROM parts WHERE expires > ?", (now(),)
            ).fetchone()
            (blocked,) = db.execute("SELECT count(*) FROM blocked").fetchone()
            return Summary(
                _population(db), dict(zip(map(str, Signal), live[1:], strict=True)), live[0], blocked
            )

    def copy_to(self, directory: Path) -> None:
        """Make a new store of one moment of this one. Others may write meanwhile."""
        self._manifest.copy_to(Path(directory))

    def _read(self, read: "Callable[[Snapshot], Answer]") -> Answer:
        from collator_service.logs.storage.parts import engine
        from collator_service.logs.storage.signals import Snapshot

        def attempt(db: sqlite3.Connection) -> Answer:
            with engine(None) as space:
                return read(Snapshot(self._manifest, db, space))

        return self._manifest.with_files(attempt)

    def _erase_rows(self, db: sqlite3.Connection, forgotten: Forgotten, progress: Progress) -> None:
        if forgotten.serials:
            from collator_service.logs.storage import erasure

            erasure.erase_people(self._manifest, db, forgotten.serials, progress)


def _later_identifiers(opaque: bool) -> str:
    return (
        "identifiers WHERE serial > ?"
        if opaque
        else "identifiers INDEXED BY contacts WHERE contact AND serial > ?"
    )


def _population(db: sqlite3.Connection) -> int:
    if has_expired(db, moment := now()):
        return int(db.execute("SELECT count(*) FROM people WHERE expires > ?", (moment,)).fetchone()[0])
    return int(db.execute("SELECT people FROM totals").fetchone()[0])
