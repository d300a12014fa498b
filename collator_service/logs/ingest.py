"""Log files into the store, in the writer's one transaction.

1. Each file is staged: turned into numbers, apart from the store.
2. The directory gives each of its people a number.
3. Its rows are sorted by that number into new parts, a few million at a time.

Steps 1 and 3 may run on other machines.
"""

import functools
import hashlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from collator_service.logs import directory, parts
from collator_service.logs.manifest import Manifest, Part, add_part
from collator_service.logs.reports import Skip
from collator_service.logs.staging import Rules, Staged, stage
from shared.arrays import NO_TIME, Integers
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.spread import Spread, here
from shared.tables.inputs import Input
from shared.tables.tally import Tally

BATCHES_PER_PART = 4


@dataclass
class Ingested:
    tally: Tally = field(default_factory=Tally)
    people: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    signals: dict[str, int] = field(default_factory=lambda: dict.fromkeys(map(str, Signal), 0))
    untimed: int = 0


@dataclass(frozen=True)
class _Filing:
    batches: list[Path]
    terms: list[Path]
    people: Path
    """An array from places to people."""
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

    filings: list[_Filing] = []
    stages = spread(functools.partial(stage, rules), [given for given, _ in unread])
    for done, ((_, stamp), staged) in enumerate(zip(unread, stages, strict=True), 1):
        if spread is not here:
            progress("Reading the files", done / len(unread))
        earlier = _earlier(db, staged.fingerprint)
        until = earlier[1] if earlier else expires
        for mark in filter(None, (stamp, staged.fingerprint)):
            db.execute("INSERT OR IGNORE INTO ingested VALUES (?, ?, ?)", (mark, staged.tally.read, until))
        people = np.full(staged.people, directory.NOBODY)
        people[staged.present] = directory.enrol(db, staged.digests, staged.is_contact)
        # Also from a repeated file, since the link join may have been turned on after its first ingest.
        directory.record_tokens(db, ((h, value, int(people[at])) for h, value, at in staged.tokens), until)
        if earlier:
            result.tally.skip(Skip.REPEATED.value, staged.tally.read, staged.label)
        else:
            _count(result, staged, people[staged.present])
            directory.record_rows(db, people[staged.present], staged.first_seen, expires)
            filings += _filings(manifest, staged, people, expires)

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
    """The rows and expiry of the file that was ingested under this stamp or fingerprint."""
    found = db.execute("SELECT read, expires FROM ingested WHERE mark = ?", (mark,)).fetchone()
    return (found[0], found[1]) if found else None


def _count(result: Ingested, staged: Staged, people: Integers) -> None:
    result.tally.used += staged.tally.used
    for reason, count in staged.tally.skipped.items():
        result.tally.skip(reason, count, staged.tally.first[reason])
    result.people = np.union1d(result.people, people)
    result.untimed += staged.untimed


def _filings(manifest: Manifest, staged: Staged, people: Integers, expires: float) -> Iterator[_Filing]:
    if staged.batches:
        np.save(numbers := staged.batches[0].with_name("people.npy"), people)
        for start in range(0, len(staged.batches), BATCHES_PER_PART):
            batches = staged.batches[start : start + BATCHES_PER_PART]
            yield _Filing(batches, staged.terms, numbers, manifest.new_part(expires))


def _file(filing: _Filing) -> dict[str, int]:
    def column(name: str) -> Integers:
        return np.concatenate([np.load(batch)[name] for batch in filing.batches])

    people = np.load(filing.people)[column("place")]
    # Sorting a row's person and place as one number is several times faster than `argsort`.
    bits = len(people).bit_length()
    order = np.sort(people << bits | np.arange(len(people))) & ((1 << bits) - 1)
    signals = [signal for signal in Signal if signal in np.load(filing.batches[0])]
    columns = {"person": people[order]} | {str(name): column(name)[order] for name in ("time", *signals)}
    keys = (f"{f'if({s} < 0, NULL, {s})' if s in signals else 'NULL::BIGINT'} AS {s}" for s in Signal)
    with parts.engine(filing.people.parent) as space:
        space.db.register("sorted", columns)
        rows = f"SELECT person, nullif(time, {NO_TIME}) AS time, {', '.join(keys)} FROM sorted"
        return parts.write(space, filing.part, rows, filing.terms)
