"""Log files into the store, in the writer's one transaction.

1. Each file is staged: turned into numbers, apart from the store.
2. The directory gives each of its people a number.
3. The rows are filed: sorted by that number into new parts.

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
from collator_service.logs.storage import identifiers, seen_files
from collator_service.logs.storage.manifest import Manifest, add_part
from shared.conditions import now
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.inputs import Input
from shared.tables.tally import Tally

_PARTS_AT_ONCE = 2


class Ingest:
    def __init__(
        self, db: sqlite3.Connection, expires: float, progress: Progress, parallel_map: ParallelMap
    ) -> None:
        self._db, self._expires, self._progress, self._parallel_map = db, expires, progress, parallel_map
        self._chunks: list[Chunk] = []
        self.tally = Tally()
        self.people: set[int] = set()
        self.signals = dict.fromkeys(map(str, Signal), 0)
        self.untimed = 0

    def read(self, inputs: list[Input], rules: Rules) -> None:
        unread = []
        for given in inputs:
            stamps = seen_files.Stamps(given, (rules.options, sorted(rules.link_hosts)))
            if earlier := seen_files.earlier(self._db, stamps.untouched):
                self._skip(earlier, str(given))
            else:
                unread.append((given, stamps))
        stages = self._parallel_map(functools.partial(stage, rules), [given for given, _ in unread])
        for done, ((_, stamps), staged) in enumerate(zip(unread, stages, strict=True), 1):
            if self._parallel_map is not serial_map:
                self._progress("Reading the files", done / len(unread))
            self._take(staged, stamps)

    def store(self, manifest: Manifest) -> None:
        self._progress("Storing", 0.0)
        plans = [PartPlan(group, manifest.new_part(self._expires)) for group in grouped(self._chunks)]
        with (
            _threads()
            if self._parallel_map is serial_map
            else nullcontext(self._parallel_map) as parallel_map
        ):
            for done, (plan, counts) in enumerate(
                zip(plans, parallel_map(write_part, plans), strict=True), 1
            ):
                add_part(self._db, plan.part, counts)
                self.signals = {signal: count + counts[signal] for signal, count in self.signals.items()}
                for chunk in plan.chunks:  # on some disks this is slow, so it overlaps with the next parts
                    chunk.rows.unlink()
                self._progress("Storing", done / len(plans))

    def _take(self, staged: Staged, stamps: seen_files.Stamps) -> None:
        moved = stamps.moved(staged.fingerprint)
        earlier = seen_files.earlier(self._db, moved, staged.fingerprint)
        stored = earlier or seen_files.Stored(staged.tally.read, self._expires)
        if earlier:
            self._skip(earlier._replace(read=staged.tally.read), staged.label)
        else:
            self._count(staged)
        if not staged.tally.used:
            return
        seen_files.record_stamps(self._db, (stamps.untouched, moved), stored)
        if stored.expires <= now():
            return
        people = np.full(staged.people, identifiers.NOBODY)
        people[staged.present] = present = identifiers.enrol(self._db, staged.digests, staged.is_contact)
        # Also from a repeated file, since the link join may have been turned on after its first ingest.
        tokens = ((host, value, int(people[index])) for host, value, index in staged.tokens)
        identifiers.record_tokens(self._db, tokens, stored.expires)
        if not earlier:
            seen_files.record_rows(self._db, staged.fingerprint, stored)
            # A time in the future would put off a newcomer's draw until then.
            identifiers.record_rows(
                self._db, present, np.minimum(staged.first_seen, int(now())), stored.expires
            )
            np.save(staged.people_file, people)
            self.people.update(present.tolist())
            self._chunks += staged.chunks

    def _skip(self, earlier: seen_files.Stored, label: str) -> None:
        self.tally.skip(
            (Skip.REPEATED if earlier.expires > now() else Skip.EXPIRED).value, earlier.read, label
        )

    def _count(self, staged: Staged) -> None:
        self.tally.used += staged.tally.used
        for reason, count in staged.tally.skipped.items():
            self.tally.skip(reason, count, staged.tally.first[reason])
        self.untimed += staged.untimed


@contextmanager
def _threads() -> Iterator[ParallelMap]:
    """After a failure, parts that have not begun are given up."""
    threads = ThreadPoolExecutor(_PARTS_AT_ONCE)
    try:
        yield threads.map
    finally:
        threads.shutdown(cancel_futures=True)
