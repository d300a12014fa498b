"""The log store's API. Any number of processes and threads may use one store at once.

Writers take turns, and readers take no lock. DuckDB is imported only by the methods that touch rows.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import Forgotten, IngestReport, LinkReport, Summary, Vocabulary
from collator_service.logs.storage import blocklist, identifiers, seen_files, subjects
from collator_service.logs.storage.identifiers import ASKED, NOBODY, listed
from collator_service.logs.storage.manifest import Manifest, revision
from collator_service.logs.terms.deny import Denied
from collator_service.logs.terms.hosts import public_hosts
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared.arrays import NO_TIME, Flags, Integers
from shared.conditions import DAY, now
from shared.errors import InputError
from shared.identity import check_region
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.storage.files import BusyError
from shared.tables.inputs import Inputs, expand
from shared.utc import format_utc

if TYPE_CHECKING:
    from collator_service.browsing import Browsing, Timeline
    from collator_service.logs.storage.signals import Snapshot

Numbers = Sequence[int] | Integers

MAX_RETENTION_DAYS = 36_500


class LogStore:
    """The stored logs. A person is a number that is never reused, and an ID is kept only as its digest."""

    def __init__(self, directory: Path, lists: Callable[[], DenyList] = DenyList) -> None:
        self._manifest, self._lists = Manifest(Path(directory)), lists
        self._manifest.open()

    @classmethod
    def of(cls, state: State) -> Self:
        """Open a collator's store so that each read of rows also obeys the lists in its settings."""

        return cls(state.logs, lambda: DenyList.of(CollatorSettings.load(state.root)))

    @classmethod
    def create(cls, directory: Path) -> LogStore:
        """Make an empty store."""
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

        check_region(options.phone_region)
        retention, inputs, denied = _seconds(retention_days), expand(sources), Denied(deny)
        with self._manifest.writing("ingest", progress) as db:
            rules = Rules(
                options,
                denied,
                blocklist.load(db),
                seen_files.Beginnings(db),
                public_hosts(link_hosts),
                self._manifest.clock.read(),
                retention,
                self._manifest.scratch,
                progress if parallel_map is serial_map else silent,  # it cannot travel to a worker
            )
            done = Ingest(db, rules, progress, parallel_map)
            done.read(inputs)
            done.store(self._manifest)
            self._erase_expired(db)
        tally, until = done.tally, format_utc(done.expires) if done.expires else None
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
            blocklist.record_region(db, options.phone_region)
            self._erase_rows(db, report.forgotten, progress)
        return report

    # Erasure

    def forget(
        self,
        raw_ids: Iterable[str] | Mapping[int, str],
        phone_region: str | None = None,
        *,
        progress: Progress = silent,
    ) -> Forgotten:
        """Delete these people for good, and block their IDs. A mapping gives each ID's line.

        A repeat gives the same answer until `finish_erasure`.
        """
        check_region(phone_region)
        raw_ids = [raw_ids] if isinstance(raw_ids, str) else raw_ids
        lines = raw_ids.items() if isinstance(raw_ids, Mapping) else enumerate(raw_ids, 1)
        with self._manifest.writing("forget", progress) as db:
            digests = {line: subjects.digests_of(db, raw, phone_region, line) for line, raw in lines}
            unknown = {line for line, each in digests.items() if identifiers.find(db, each).max() == NOBODY}
            blocked = blocklist.load(db)
            earlier = {line for line in unknown if any(map(blocked.blocks, digests[line]))}
            forgotten = blocklist.forget(db, [digest for each in digests.values() for digest in each])
            self._erase_rows(db, forgotten, progress)
        return replace(forgotten, not_found=sorted(unknown - earlier), erased_before=sorted(earlier))

    def finish_erasure(self, forgotten: Forgotten, *, progress: Progress = silent) -> None:
        """Drop the record of who these people were, once everything else has erased them too."""
        with self._manifest.writing("forget", progress) as db:
            blocklist.finish(db, forgotten)

    def adopt_erasures(self, newer: LogStore | None) -> Forgotten:
        """For a restored store: repeat the erasures of its successor, and return everyone ever erased."""
        with self._manifest.writing("restore") as db:
            doomed = []
            if newer:
                with newer._manifest.reading() as theirs:
                    blocklist.extend(db, blocked := blocklist.load(theirs))
                    doomed = blocklist.unfinished(theirs).digests
                doomed += (d for (d,) in db.execute("SELECT digest FROM identifiers") if blocked.blocks(d))
            self._erase_rows(db, blocklist.forget(db, doomed), silent)
            # The backup may have copied a cache just before an erasure, and the logs just after it.
            (kept,) = identifiers.columns(db, ["serial"], "identifiers")
            erased = np.setdiff1d(np.arange(identifiers.last_serial(db)) + 1, kept)
            return replace(blocklist.unfinished(db), serials=erased.tolist())

    def purge(
        self,
        deny: DenyList,
        retention_days: int | None = None,
        *,
        before_removal: Callable[[], object] = lambda: None,
        progress: Progress = silent,
    ) -> int:
        """Delete the rows that these lists and this retention would have kept out, and return how many."""
        from collator_service.logs.storage import erasure

        denied, retention = Denied(deny), _seconds(retention_days) if retention_days else None
        with self._manifest.writing("purge", progress) as db:
            if removed := erasure.purge(self._manifest, db, denied, retention, progress):
                before_removal()
        return removed

    def keep_tokens(self, hosts: Collection[str], *, progress: Progress = silent) -> None:
        """Delete the `sl_id` values of all hosts but these, as when a store has been revoked."""

        with self._manifest.writing("revoke", progress) as db:
            names = json.dumps(public_hosts(hosts))
            if db.execute(f"DELETE FROM tokens WHERE host NOT IN {ASKED}", (names,)).rowcount:
                seen_files.read_all_again(db)

    def expire(self) -> None:
        """Delete expired rows, and what a killed writer left. An ingest does both, so this never waits."""
        with suppress(BusyError), self._manifest.writing("serve", wait=False) as db:
            self._erase_expired(db)

    # Matching

    def identifiers(self, after: int, limit: int, *, opaque: bool) -> tuple[list[int], list[bytes]]:
        """Serial numbers above `after`, ascending, and their digests."""
        query = f"SELECT serial, digest FROM {_later_identifiers(opaque)} ORDER BY serial LIMIT ?"
        rows = self._query(query, int(after), int(limit))
        return [row[0] for row in rows], [row[1] for row in rows]

    def count_identifiers(self, after: int, *, opaque: bool) -> int:
        """Count the identifiers above the serial number `after`."""
        return int(self._query(f"SELECT count(*) FROM {_later_identifiers(opaque)}", int(after))[0][0])

    def people_of(self, serials: Numbers) -> Integers:
        """Whose each identifier is today, or -1. An earlier number of a person works as a serial."""
        with self._manifest.reading() as db:
            return identifiers.people_of(db, serials)

    def link_tokens(self, hosts: Collection[str]) -> dict[bytes, int]:
        """The person of each `sl_id` value logged on these hosts, unless two people were seen with it."""

        query = f"""
            SELECT value, min(identifiers.person) FROM tokens JOIN identifiers ON serial = tokens.person
            WHERE host IN {ASKED} AND expires > ?
            GROUP BY value HAVING count(DISTINCT identifiers.person) = 1
        """
        return dict(self._query(query, json.dumps(public_hosts(hosts)), now()))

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
        return self._query("SELECT * FROM merges WHERE sequence > ? ORDER BY 1", int(after))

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
    ) -> Browsing:
        """One row for each of `people`. Without a vocabulary, the columns are all of their terms."""
        asked = np.asarray(people, np.int64)
        return self._read(lambda rows: rows.browsing(asked, vocabulary or rows.vocabulary(1, asked)), before)

    def timelines(
        self, people: Numbers, vocabulary: Vocabulary, *, before: int | None = None
    ) -> dict[Signal, Timeline]:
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
            live = [part for part in self._manifest.parts(db) if part.expires > moment]
            (blocked,) = db.execute("SELECT blocked FROM totals").fetchone()
            next_expiry = min((max(part.first_expiry, moment) for part in live), default=None)
            by_signal = dict(zip(map(str, Signal), rows, strict=True))
            return Summary(_population(db), by_signal, next_expiry, blocked)

    def copy_to(self, directory: Path) -> None:
        """Make a new store of one moment of this one. Others may write meanwhile."""
        self._manifest.copy_to(Path(directory))

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        with self._manifest.reading() as db:
            return db.execute(sql, parameters).fetchall()

    def _read[Answer](self, read: Callable[[Snapshot], Answer], before: int | None = None) -> Answer:
        from collator_service.logs.storage.parts import engine
        from collator_service.logs.storage.signals import Snapshot

        denied = Denied(self._lists())

        def attempt(db: sqlite3.Connection) -> Answer:
            with engine(None) as space:
                return read(Snapshot(self._manifest, db, space, denied, before))

        return self._manifest.with_files(attempt)

    def _erase_expired(self, db: sqlite3.Connection) -> None:
        """Rewrite parts without their expired rows, each at most once a day."""
        moment = self._manifest.clock.read().earliest
        if due := [part for part in self._manifest.parts(db) if part.first_expiry + DAY <= moment]:
            from collator_service.logs.storage import erasure

            erasure.erase_expired(self._manifest, db, due, moment)

    def _erase_rows(self, db: sqlite3.Connection, forgotten: Forgotten, progress: Progress) -> None:
        if forgotten.serials:
            from collator_service.logs.storage import erasure

            erasure.erase_people(self._manifest, db, forgotten.serials, progress)


def _later_identifiers(opaque: bool) -> str:
    return f"identifiers {'WHERE' if opaque else 'INDEXED BY contacts WHERE contact AND'} serial > ?"


def _population(db: sqlite3.Connection) -> int:
    moment = now()
    people, first_expiry = db.execute("SELECT people, first_expiry FROM totals").fetchone()
    if people and first_expiry <= moment:
        (people,) = db.execute("SELECT count(*) FROM people WHERE expires > ?", (moment,)).fetchone()
    return int(people)


def _seconds(retention_days: int) -> int:
    if not 1 <= retention_days <= MAX_RETENTION_DAYS:
        raise InputError(f"Set retention_days to a number from 1 to {MAX_RETENTION_DAYS:,}.")
    return retention_days * DAY
