"""Log files into the store, in the writer's one transaction.

1. Each file is staged: turned into numbers, apart from the store.
2. The directory gives each of its people a number.
3. The rows are filed: sorted by that number into new parts.

Steps 1 and 3 may run on other machines.
"""

import functools
import hashlib
import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from collator_service.logs import directory
from collator_service.logs.filing import Filing, file, grouped
from collator_service.logs.manifest import Manifest, add_part
from collator_service.logs.reports import Skip
from collator_service.logs.staging import Chunk, Rules, Staged, stage
from shared.arrays import Integers
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.spread import Spread, here
from shared.tables.inputs import Input
from shared.tables.tally import Tally

_PARTS_AT_ONCE = 2


@dataclass
class Ingested:
    tally: Tally = field(default_factory=Tally)
    people: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    signals: dict[str, int] = field(default_factory=lambda: dict.fromkeys(map(str, Signal), 0))
    untimed: int = 0


def ingest(
    manifest: Manifest,
    db: sqlite3.Connection,
    inputs: list[Input],
    rules: Rules,
    expires: float,
    progress: Progress,
    spread: Spread,
) -> Ingested:
    result = Ingested()
    unread = []
    for given in inputs:
        stamp = _stamp(given, rules)
        if earlier := _earlier(db, stamp):
            result.tally.skip(Skip.REPEATED.value, earlier[0], str(given))
        else:
            unread.append((given, stamp))

    chunks: list[Chunk] = []
    stages = spread(functools.partial(stage, rules), [given for given, _ in unread])
    for done, ((_, stamp), staged) in enumerate(zip(unread, stages, strict=True), 1):
        if spread is not here:
            progress("Reading the files", done / len(unread))
        earlier = _earlier(db, staged.fingerprint)
        until = earlier[1] if earlier else expires
        # The stamp outlives the rows, or a timer that ingests one folder would bring expired rows back.
        for mark, expiry in ((stamp, math.inf), (staged.fingerprint, until)):
            if mark and staged.tally.used:
                db.execute(
                    "INSERT OR IGNORE INTO ingested VALUES (?, ?, ?)", (mark, staged.tally.read, expiry)
                )
        people = np.full(staged.people, directory.NOBODY)
        people[staged.present] = directory.enrol(db, staged.digests, staged.is_contact)
        # Also from a repeated file, since the link join may have been turned on after its first ingest.
        directory.record_tokens(db, ((h, value, int(people[at])) for h, value, at in staged.tokens), until)
        if earlier:
            result.tally.skip(Skip.REPEATED.value, staged.tally.read, staged.label)
        else:
            _count(result, staged, people[staged.present])
            directory.record_rows(db, people[staged.present], staged.first_seen, expires)
            np.save(staged.people_file, people)
            chunks += staged.chunks

    progress("Storing", 0.0)
    filings = [Filing(group, manifest.new_part(expires)) for group in grouped(chunks)]
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as threads:
        filed = threads.map(file, filings) if spread is here else spread(file, filings)
        try:
            for done, (filing, counts) in enumerate(zip(filings, filed, strict=True), 1):
                add_part(db, filing.part, counts)
                result.signals = {signal: count + counts[signal] for signal, count in result.signals.items()}
                progress("Storing", done / len(filings))
        finally:
            threads.shutdown(cancel_futures=True)
    return result


def _stamp(given: Input, rules: Rules) -> str | None:
    """Knows an untouched file without reading it, so that a growing folder costs only its new files."""
    if not (isinstance(given, Path) and given.is_file()):
        return None
    status = given.stat()
    facts = (given.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr((facts, rules.options, sorted(rules.link_hosts))).encode()).hexdigest()


def _earlier(db: sqlite3.Connection, mark: str | None) -> tuple[int, float] | None:
    """The rows and expiry of the file that was ingested under this stamp or fingerprint."""
    found = db.execute("SELECT read, expires FROM ingested WHERE mark = ?", (mark,)).fetchone()
    return (found[0], found[1]) if found else None


def _count(result: Ingested, staged: Staged, people: Integers) -> None:
    result.tally.used += staged.tally.used
    for reason, count in staged.tally.skipped.items():
        result.tally.skip(reason, count, staged.tally.first[reason])
    result.people = np.union1d(result.people, people)
    result.untimed += staged.untimed
