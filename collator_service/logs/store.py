"""The log store's API. Any number of processes and threads may use one store at once.

DuckDB is imported only by the methods that touch rows.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reader import LogReader
from collator_service.logs.reports import Forgotten, IngestReport, LinkReport
from collator_service.logs.storage import blocklist, identifiers, seen_files, subjects
from collator_service.logs.storage.identifiers import ASKED, NOBODY
from collator_service.logs.storage.manifest import Manifest
from shared.conditions import DAY
from shared.errors import InputError
from shared.identity import check_region
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.storage.files import BusyError
from shared.tables.inputs import Inputs, expand
from shared.utc import format_utc

MAX_RETENTION_DAYS = 36_500


class LogStore(LogReader):
    """Adds the methods that write. Writers take turns."""

    @classmethod
    def create(cls, directory: Path) -> "LogStore":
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
        from collator_service.logs.terms.deny import Denied
        from collator_service.logs.terms.hosts import public_hosts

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

    def adopt_erasures(self, newer: "LogStore | None") -> Forgotten:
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
        from collator_service.logs.terms.deny import Denied

        denied, retention = Denied(deny), _seconds(retention_days) if retention_days else None
        with self._manifest.writing("purge", progress) as db:
            if removed := erasure.purge(self._manifest, db, denied, retention, progress):
                before_removal()
        return removed

    def keep_tokens(self, hosts: Collection[str], *, progress: Progress = silent) -> None:
        """Delete the `sl_id` values of all hosts but these, as when a store has been revoked."""
        from collator_service.logs.terms.hosts import public_hosts

        with self._manifest.writing("revoke", progress) as db:
            names = json.dumps(public_hosts(hosts))
            if db.execute(f"DELETE FROM tokens WHERE host NOT IN {ASKED}", (names,)).rowcount:
                seen_files.read_all_again(db)

    def expire(self) -> None:
        """Delete expired rows, and what a killed writer left. An ingest does both, so this never waits."""
        with suppress(BusyError), self._manifest.writing("serve", wait=False) as db:
            self._erase_expired(db)

    def _erase_expired(self, db: sqlite3.Connection) -> None:
        """A part whose rows expire over many days is written again once a day."""
        moment = self._manifest.clock.read().earliest
        if due := [part for part in self._manifest.parts(db) if part.first_expiry + DAY <= moment]:
            from collator_service.logs.storage import erasure

            erasure.erase_expired(self._manifest, db, due, moment)

    def _erase_rows(self, db: sqlite3.Connection, forgotten: Forgotten, progress: Progress) -> None:
        if forgotten.serials:
            from collator_service.logs.storage import erasure

            erasure.erase_people(self._manifest, db, forgotten.serials, progress)


def _seconds(retention_days: int) -> int:
    if not 1 <= retention_days <= MAX_RETENTION_DAYS:
        raise InputError(f"Set retention_days to a number from 1 to {MAX_RETENTION_DAYS:,}.")
    return retention_days * DAY
