"""Log files into the store, in the writer's one transaction.

1. Each file is staged: turned into numbers, apart from the store.
2. Each of its people gets a number.
3. The rows are sorted by that number into new parts.

Steps 1 and 3 may run on other machines.
"""

import functools
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np

from collator_service.logs.ingest.staging import Chunk, Rules, Staged, stage
from collator_service.logs.ingest.write import PartPlan, grouped, write_part
from collator_service.logs.reports import Skip
from collator_service.logs.storage import blocklist, identifiers, seen_files
from collator_service.logs.storage.manifest import Manifest, Part, add_part
from shared.conditions import DAY
from shared.errors import InputError
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.inputs import Input
from shared.tables.tally import Tally

_PARTS_AT_ONCE = 2
_UNDERSTOOD = {Skip.FORGOTTEN, Skip.NO_CONSENT, Skip.TOO_OLD, Skip.SENSITIVE, Skip.DENIED, Skip.REPEATED}
"""Rows that were read rightly, and left out on purpose."""


class Ingest:
    """One ingest, and its account so far."""

    def __init__(
        self, db: sqlite3.Connection, rules: Rules, progress: Progress, parallel_map: ParallelMap
    ) -> None:
        self._db, self._rules, self._progress, self._parallel_map = db, rules, progress, parallel_map
        self._suffix = "" if rules.options.historical else f" within {rules.retention}"
        self._chunks: list[Chunk] = []
        self.tally = Tally()
        self.people: set[int] = set()
        self.signals = dict.fromkeys(map(str, Signal), 0)
        self.untimed = 0

    @property
    def expires(self) -> int | None:
        """When the last of the stored rows expires."""
        return max((chunk.seen + self._rules.retention for chunk in self._chunks), default=None)

    def read(self, inputs: list[Input]) -> None:
        """Stage the files that the store does not hold, and number their people."""
        unread = []
        for given in inputs:
            stamps = seen_files.Stamps(given, (self._rules.options, sorted(self._rules.link_hosts)))
            if earlier := seen_files.earlier(self._db, self._suffix, stamps.untouched):
                self._skip(earlier, str(given))
            else:
                unread.append((given, stamps))
        stages = self._parallel_map(functools.partial(stage, self._rules), [given for given, _ in unread])
        for done, ((_, stamps), staged) in enumerate(zip(unread, stages, strict=True), 1):
            if self._parallel_map is not serial_map:
                self._progress("Reading the files", done / len(unread))
            self._take(staged, stamps)
        skipped = self.tally.skipped
        if Skip.TOO_OLD in skipped and not (self.tally.used or {Skip.REPEATED, Skip.EXPIRED} & {*skipped}):
            raise InputError(
                f"Nothing was stored: the rows are older than retention_days, which is "
                f"{self._rules.retention // DAY}. Raise it in settings.toml, or give --historical."
            )

    def store(self, manifest: Manifest) -> None:
        """Write the staged rows as new parts."""
        self._progress("Storing", 0.0)
        plans = [PartPlan(group, self._part(manifest, group)) for group in grouped(self._chunks)]
        with _threads() if self._parallel_map is serial_map else nullcontext(self._parallel_map) as run:
            for done, (plan, counts) in enumerate(zip(plans, run(write_part, plans), strict=True), 1):
                add_part(self._db, plan.part, counts)
                self.signals = {signal: count + counts[signal] for signal, count in self.signals.items()}
                for chunk in plan.chunks:  # on some disks this is slow, so it overlaps with the next parts
                    chunk.rows.unlink()
                self._progress("Storing", done / len(plans))

    def _part(self, manifest: Manifest, chunks: list[Chunk]) -> Part:
        rules, seen = self._rules, max(chunk.seen for chunk in chunks)
        oldest = None if rules.options.historical else min(chunk.oldest for chunk in chunks)
        return Part(manifest.new_stem(), seen + rules.retention, seen, oldest, rules.denied.fingerprint)

    def _take(self, staged: Staged, stamps: seen_files.Stamps) -> None:
        moved, retention = stamps.moved(staged.fingerprint), self._rules.retention
        earlier = seen_files.earlier(self._db, self._suffix, moved, staged.fingerprint)
        last = int(max(staged.seen.max(initial=0), staged.sensitive[:, 2].max(initial=0)))
        stored = earlier or seen_files.Stored(staged.tally.read, last + retention, last)
        if earlier:
            self._skip(earlier._replace(read=staged.tally.read), staged.label)
        else:
            self._count(staged)
        if not last:
            return
        # A longer retention must let the rest of a file in.
        suffix = self._suffix if Skip.TOO_OLD in staged.tally.skipped else ""
        seen_files.record_stamps(self._db, (s + suffix for s in (stamps.untouched, moved) if s), stored)
        seen_files.record_stamps(self._db, staged.stamps, stored)
        if stored.expires <= self._rules.present.earliest:
            return
        people = np.full(staged.people, identifiers.NOBODY)
        identifiers.rename(self._db, staged.former)
        people[staged.present] = present = identifiers.enrol(self._db, staged.digests, staged.is_contact)
        # Also from a repeated file, since the link join may have been turned on after its first ingest.
        tokens = (
            (host, value, int(people[index]), min(seen + retention, stored.expires), min(seen, stored.seen))
            for (host, value, index), seen in staged.tokens.items()
        )
        identifiers.record_tokens(self._db, tokens)
        if earlier:
            return
        seen_files.record_rows(self._db, staged.fingerprint + suffix, stored)
        blocklist.record_region(self._db, self._rules.options.phone_region)
        indexes, categories, days = staged.sensitive.T
        visits = np.column_stack([people[indexes], categories, days + retention, days])
        identifiers.record_sensitive(self._db, visits.tolist())
        has_rows = staged.seen > 0
        seen = staged.seen[has_rows]
        # A time in the future would put off a newcomer's draw until then.
        first_seen = np.minimum(staged.first_seen[has_rows], seen)
        identifiers.record_rows(self._db, present[has_rows], first_seen, seen + retention, seen)
        np.save(staged.people_file, people)
        self.people.update(present[has_rows].tolist())
        self._chunks += staged.chunks

    def _skip(self, earlier: seen_files.Stored, label: str) -> None:
        skip = Skip.REPEATED if earlier.expires > self._rules.present.earliest else Skip.EXPIRED
        self.tally.skip(skip.value, earlier.read, label)

    def _count(self, staged: Staged) -> None:
        tally = staged.tally
        if tally.read and not tally.used and _UNDERSTOOD.isdisjoint(tally.skipped):
            reason = max(tally.skipped, key=tally.skipped.__getitem__)
            raise InputError(
                f"Cannot use {staged.label}. None of its rows can be stored, mostly for the reason "
                f"'{reason}'. {staged.advice.get(reason, 'Check that it is the right file.')}"
            )
        self.tally.used += tally.used
        for reason, count in tally.skipped.items():
            self.tally.skip(reason, count, tally.first[reason])
        self.untimed += staged.untimed


@contextmanager
def _threads() -> Iterator[ParallelMap]:
    """After a failure, parts that have not begun are given up."""
    threads = ThreadPoolExecutor(_PARTS_AT_ONCE)
    try:
        yield threads.map
    finally:
        threads.shutdown(cancel_futures=True)
