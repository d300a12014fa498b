"""Log files into the store, in the writer's one transaction.

1. Each file is staged: cut to numbers, apart from the store. 2. The directory gives each of its people a
number. 3. Its rows are sorted by that number into a new part. Steps 1 and 3 may run on other machines.
"""

import functools
import hashlib
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from collator_service.logs import directory, parts
from collator_service.logs.manifest import Manifest, Part, add_part
from collator_service.logs.reports import Skip
from collator_service.logs.staging import Rules, Staged, stage
from shared.arrays import Integers
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.spread import Spread
from shared.tables.inputs import Input
from shared.tables.tally import Tally

_BYTES_PER_SORTED_ROW = 50


@dataclass
class Ingested:
    tally: Tally = field(default_factory=Tally)
    people: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    signals: dict[str, int] = field(default_factory=lambda: dict.fromkeys(map(str, Signal), 0))
    untimed: int = 0


@dataclass(frozen=True)
class _Filing:
    staged: Path
    rows: int
    people: Path
    part: Part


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

    filings = []
    stages = spread(functools.partial(stage, rules), [given for given, _ in unread])
    for done, ((given, stamp), staged) in enumerate(zip(unread, stages, strict=True), 1):
        if len(unread) > 1:
            progress("Reading the files", done / len(unread))
        earlier = _earlier(db, staged.fingerprint)
        until = earlier[1] if earlier else expires
        for mark in filter(None, (stamp, staged.fingerprint)):
            db.execute("INSERT OR IGNORE INTO ingested VALUES (?, ?, ?)", (mark, staged.tally.read, until))
        people = directory.enrol(db, staged.digests, staged.is_contact)
        _keep_tokens(db, staged, people, until)
        if earlier:
            label = str(given) if isinstance(given, Path) else "the table"
            result.tally.skip(Skip.REPEATED.value, staged.tally.read, label)
            continue
        _count(result, staged, people)
        if staged.tally.used:
            directory.record_rows(db, people, staged.first_seen, expires)
            numbers = staged.folder / "people.npy"
            np.save(numbers, np.stack([staged.places, people]))
            filings.append(_Filing(staged.folder, staged.tally.used, numbers, manifest.new_part(expires)))

    progress("Storing", 0.0)
    for done, (filing, counts) in enumerate(zip(filings, spread(_file, filings), strict=True), 1):
        add_part(db, filing.part, counts)
        result.signals = {signal: count + counts[signal] for signal, count in result.signals.items()}
        progress("Storing", done / len(filings))
    return result


def _stamp(given: Input, rules: Rules) -> str | None:
    """Knows an untouched file without reading it, so that a growing folder costs only its new files."""
    if not (isinstance(given, Path) and given.is_file()):
        return None
    file = given.stat()
    facts = (given.resolve(), file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)
    return hashlib.sha256(repr((facts, rules.options, sorted(rules.link_hosts))).encode()).hexdigest()


def _earlier(db: sqlite3.Connection, mark: str | None) -> tuple[int, float] | None:
    found = db.execute("SELECT read, expires FROM ingested WHERE mark = ?", (mark,)).fetchone()
    return (found[0], found[1]) if found else None


def _keep_tokens(db: sqlite3.Connection, staged: Staged, people: Integers, expires: float) -> None:
    if staged.tokens:
        person = dict(zip(staged.places.tolist(), people.tolist(), strict=True))
        db.executemany(
            "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET expires = ?4 WHERE expires < ?4",
            ((host, value, person[at], expires) for host, value, at in staged.tokens if at in person),
        )


def _count(result: Ingested, staged: Staged, people: Integers) -> None:
    result.tally.used += staged.tally.used
    for reason, count in staged.tally.skipped.items():
        result.tally.skip(reason, count, staged.tally.first[reason])
    result.people = np.union1d(result.people, people)
    result.untimed += staged.untimed


def _file(filing: _Filing) -> dict[str, int]:
    with parts.engine(filing.staged, filing.rows * _BYTES_PER_SORTED_ROW) as space:
        places, people = np.load(filing.people)
        space.load("people", {"place": places.astype(np.int32), "person": people})
        staged = parts.parquet([filing.staged / "rows"])
        rows = f"SELECT person, time, {', '.join(Signal)} FROM {staged} JOIN people USING (place) ORDER BY person"
        return parts.write(space, filing.part, rows, filing.staged / "terms")
