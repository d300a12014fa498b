"""The first half of an ingest: one file turned into numbers, in a scratch folder, apart from the store."""

import functools
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute

from collator_service.logs import columns
from collator_service.logs.ingest.buffers import Numbers, arrow, numbers, save
from collator_service.logs.ingest.encode import PersonEncoder, TermEncoder
from collator_service.logs.ingest.extract import Batch, Extractor, Irregular
from collator_service.logs.options import LogOptions
from collator_service.logs.reports import CATEGORIES, CODES, Skip
from collator_service.logs.sources import LOGS
from collator_service.logs.storage.blocklist import Blocklist
from collator_service.logs.storage.parts import engine
from collator_service.logs.storage.seen_files import Beginnings, beginning_stamp
from collator_service.logs.terms.deny import DENIED, Denied
from collator_service.logs.terms.keys import keys_of
from shared.arrays import NO_TIME, Flags, Integers
from shared.conditions import DAY
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.storage.clock import Reading
from shared.tables.inputs import Input
from shared.tables.table import Table
from shared.tables.tally import Tally

_NEVER = np.iinfo(np.int64).max
_UNTIMED = _NEVER - 1
"""Later than any time, so that it is a person's first time only when none of their rows has one."""
_FIRST_PLAUSIBLE = 662_688_000
"""1991, when the web began."""
_MAX_AHEAD = 2 * DAY
"""A log's zone may be unknown, and its machine's clock a little wrong."""


@dataclass(frozen=True)
class Rules:
    """What one ingest applies to all of its files."""

    options: LogOptions
    denied: Denied
    blocked: Blocklist
    beginnings: Beginnings
    link_hosts: Collection[str]
    present: Reading
    retention: int
    """In seconds."""
    scratch: Path
    progress: Progress


@dataclass(frozen=True)
class Chunk:
    """The used rows of one batch."""

    rows: Path
    """A file of columns: person, time, and each signal of `terms`. People and terms are list indexes."""
    count: int
    terms: dict[Signal, Path]
    """Where the list of each signal's terms is saved."""
    people: Path
    """Where the caller saves the person at each index."""
    oldest: int
    seen: int
    """The first and the last of the times from which its rows' retention counts."""


@dataclass(frozen=True)
class Staged:
    """One file. Its `people` are numbered by index, and the fields after `present` follow that array."""

    label: str
    fingerprint: str
    """The same for any file with the same rows."""
    stamps: list[str]
    """By which it is known once it has grown. A file needs them only if it has rows without a time."""
    tally: Tally
    advice: dict[str, str]
    """What to do if a reason for skipping keeps out every row."""
    untimed: int
    chunks: list[Chunk]
    people_file: Path
    people: int
    former: dict[bytes, bytes]
    tokens: dict[tuple[str, bytes, int], int]
    """By host, value and person's index: when it was last seen."""
    sensitive: Integers
    """Rows of a person's index, a category, and the last day on which they were seen in it."""
    present: Integers
    """The indexes of those who have a used row or a sensitive one."""
    digests: list[bytes]
    is_contact: list[bool]
    first_seen: Integers
    seen: Integers
    """The time from which the retention of their last used row counts, or 0 if they have none."""


def stage(rules: Rules, given: Input) -> Staged:
    """Read one file. Of a log that has grown, the old rows without a time are left out, or they would never
    expire. Which rows are old shows only at the end, so such a log is read twice."""
    options = rules.options
    with engine(rules.scratch) as space, columns.opened(space, given, LOGS, options, rules.progress) as table:
        columns.confirm(table, options)
        extractor = Extractor(table, options, bool(rules.link_hosts))
        try:
            staged = (first := _Stage(given, table, rules)).run(extractor)
        except Irregular:
            # A scan by the table itself moves it to a tidy copy, or says what is wrong with the file.
            table.scan(lambda rows: f"SELECT count(COLUMNS(*)) FROM {rows}")
            staged = (first := _Stage(given, table, rules)).run(extractor)
        if old_rows := first.old_rows(extractor):
            del first, staged  # or the memory would double
            staged = _Stage(given, table, rules, old_rows).run(extractor)
        return staged


class _Stage:
    def __init__(self, given: Input, table: Table, rules: Rules, old_rows: int = 0) -> None:
        self._given, self._table, self._rules, self._old_rows = given, table, rules, old_rows
        self._folder = Path(tempfile.mkdtemp(dir=rules.scratch))
        self._people_file = self._folder / "people.npy"
        self._people = PersonEncoder(rules.options.phone_region, rules.blocked)
        self._terms: dict[Signal, TermEncoder] = {}
        self._link_hosts = {int(keys_of([host.encode()])[0]): host for host in rules.link_hosts}
        self._tokens: dict[tuple[str, bytes, int], int] = {}
        self._sensitive = [np.empty(0, np.int64)]
        self._first_seen, self._seen = Numbers(np.int64), Numbers(np.int64)
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}
        self._chunks: list[Chunk] = []
        self._read = self._untimed = 0
        self._first_untimed = _NEVER
        self._checksums = {0: 0}
        """For some numbers of rows, the sum of the checksums of so many first rows."""

    def run(self, extractor: Extractor) -> Staged:
        report = functools.partial(self._rules.progress, f"Reading {self._table.label}")
        with closing(extractor.batches(report)) as batches:
            for batch in batches:
                self._add(batch)
        for terms in self._terms.values():
            terms.save()
        tally, used = Tally(), self._read - self._skipped.total()
        tally.add(self._table, used=used, skipped=self._skipped, first=self._first_skipped)
        digests = list(self._people.indexes)
        # In the order of their digests, the index of identifiers is walked once and not at random.
        present = np.argsort(np.frombuffer(b"".join(digests), ">u8")[::4].astype(np.uint64))
        sensitive, is_present = self._last_sensitive_visits(), self._seen.values > 0
        is_present[sensitive[:, 0]] = True
        present = present[is_present[present]]
        first_seen = self._first_seen.values[present]
        # The last line of a log that is being written may be cut short, and so differ next time.
        ends = (self._read - 1, self._read) if self._first_untimed < self._read else ()
        stamps = (beginning_stamp(self._given, self._fingerprint(extractor, end)) for end in ends)
        return Staged(
            self._table.label,
            self._fingerprint(extractor, self._read),
            [stamp for stamp in stamps if stamp],
            tally,
            columns.advice(self._table),
            self._untimed,
            self._chunks,
            self._people_file,
            len(digests),
            self._people.former,
            self._tokens,
            sensitive,
            present,
            [digests[index] for index in present.tolist()],
            [self._people.is_contact[index] for index in present.tolist()],
            np.where(first_seen == _UNTIMED, NO_TIME, first_seen),
            self._seen.values[present],
        )

    def old_rows(self, extractor: Extractor) -> int:
        """After `run`: how many rows this log had before it grew, or 0 if none of them lacks a time."""
        ends = (end for end in sorted(self._checksums, reverse=True) if end > self._first_untimed)
        is_known = functools.partial(self._rules.beginnings.include, self._given)
        end = next((end for end in ends if is_known(self._fingerprint(extractor, end))), 0)
        return end if end < self._read else 0  # a file that has not grown is a repeat, or a new copy

    def _fingerprint(self, extractor: Extractor, rows: int) -> str:
        region = self._rules.options.phone_region
        return f"{rows} {self._checksums[rows] % 2**64} {' '.join(extractor.kinds)} {region}"

    def _add(self, batch: Batch) -> None:
        terms = {s: self._terms_of(s).of(batch.texts[s]) for s in Signal if s in batch.texts}
        if "other_host" in batch.texts:
            other = self._terms[Signal.HOST].of(batch.texts["other_host"])
            terms[Signal.HOST] = _better_host(terms[Signal.HOST], other)
        people = self._people.of(batch.texts["person"])
        new = len(self._people.indexes) - len(self._seen.values)
        self._first_seen.extend(np.full(new, _NEVER))
        self._seen.extend(np.zeros(new, np.int64))
        times, seen = self._dates(batch.times)
        # Under a clock that is in doubt, a row that may still be live is stored.
        is_too_old = seen <= self._rules.present.earliest - self._rules.retention
        reasons = np.bitwise_or.reduce([self._terms[s].reasons(codes) for s, codes in terms.items()])
        may_keep = (people >= 0) & (batch.consent == 0) & ~is_too_old
        untimed = np.flatnonzero(may_keep & (times == NO_TIME))
        self._first_untimed = min([self._first_untimed, *self._read + untimed[:1]])
        repeats = np.zeros(len(people), np.int8)
        repeats[untimed[self._read + untimed < self._old_rows]] = CODES[Skip.REPEATED]
        may_keep &= repeats == 0
        used = may_keep & (reasons == 0) & np.any([codes >= 0 for codes in terms.values()], axis=0)
        refusals = people, batch.consent, np.where(is_too_old, CODES[Skip.TOO_OLD], repeats)
        self._count_skips(np.flatnonzero(~used), refusals, reasons, terms.get(Signal.HOST))
        self._keep_sensitive(np.flatnonzero(may_keep & (reasons > 0)), people, reasons, seen)
        if "token" in batch.texts:
            allowed = may_keep & (reasons < DENIED)
            self._keep_tokens(batch.texts["token"].texts, allowed, people, terms[Signal.HOST], seen)
        if len(rows := np.flatnonzero(used)):
            kept = {signal: codes.take(rows) for signal, codes in terms.items()}
            self._keep_rows(people.take(rows), times.take(rows), seen.take(rows), kept)
        self._sum_checksums(batch.checksums)
        self._read += len(people)

    def _sum_checksums(self, checksums: Integers) -> None:
        """Note the sum wherever an earlier file ended, and wherever this one may."""
        start, end, sums = self._read, self._read + len(checksums), np.cumsum(checksums)
        for rows in (*self._rules.beginnings.lengths, end - 1, end):
            if start < rows <= end:
                self._checksums[rows] = self._checksums[start] + int(sums[rows - start - 1])

    def _dates(self, times: Integers) -> tuple[Integers, Integers]:
        """Return the plausible times, and for each row the time from which its retention counts."""
        today = int(self._rules.present.latest)
        is_plausible = (times >= _FIRST_PLAUSIBLE) & (times <= today + _MAX_AHEAD)
        counts = is_plausible & (not self._rules.options.historical)
        return np.where(is_plausible, times, NO_TIME), np.where(counts, np.minimum(times, today), today)

    def _terms_of(self, signal: Signal) -> TermEncoder:
        """New queries never stop coming, so a list that is full is put away and another begun."""
        if signal in self._terms and self._terms[signal].is_full:
            self._terms.pop(signal).save()
        if signal not in self._terms:
            file = self._folder / f"{self._read}.{signal}"
            self._terms[signal] = TermEncoder(signal, self._rules.denied, file)
        return self._terms[signal]

    def _count_skips(
        self, rows: Integers, refusals: Sequence[Integers], reasons: Integers, hosts: Integers | None
    ) -> None:
        """Count each of these rows under the first reason that applies to it."""
        firsts, listed = [codes[rows] for codes in refusals], reasons[rows]
        codes = np.select(
            [*(each < 0 for each in firsts), listed >= DENIED, listed > 0],
            [*firsts, CODES[Skip.DENIED], CODES[Skip.SENSITIVE]],
            CODES[Skip.EMPTY] if hosts is None else hosts[rows],
        )
        for skip, code in CODES.items():
            if len(records := rows[codes == code]):
                self._skipped[skip.value] += len(records)
                self._first_skipped.setdefault(skip.value, self._read + int(records[0]))

    def _keep_sensitive(self, rows: Integers, people: Integers, reasons: Integers, seen: Integers) -> None:
        """Note each visit as one number, of its person, category and day, so that they sort in that order."""
        at, categories = np.nonzero(reasons[rows, None] >> np.arange(len(CATEGORIES)) & 1)
        visits = people[rows[at]].astype(np.int64) << 32 | categories << 24 | seen[rows[at]] // DAY
        self._sensitive.append(np.unique(visits))

    def _last_sensitive_visits(self) -> Integers:
        visits = np.sort(np.concatenate(self._sensitive))
        last = visits[np.diff(visits >> 24, append=-1) != 0]
        return np.column_stack([last >> 32, last >> 24 & 0xFF, (last & 0xFFFFFF) * DAY])

    def _keep_tokens(
        self, values: pyarrow.Array, allowed: Flags, people: Integers, hosts: Integers, seen: Integers
    ) -> None:
        has_token = numbers(pyarrow.compute.binary_length(values)) > 0
        rows = np.flatnonzero(has_token & allowed & (hosts >= 0))
        keys, found = self._terms[Signal.HOST].keys.values[hosts[rows]], values.take(arrow(rows))
        for key, value, row in zip(keys.tolist(), found.to_pylist(), rows.tolist(), strict=True):
            if host := self._link_hosts.get(key):
                token = host, bytes.fromhex(value), int(people[row])
                self._tokens[token] = max(self._tokens.get(token, 0), int(seen[row]))

    def _keep_rows(
        self, people: Integers, times: Integers, seen: Integers, terms: Mapping[Signal, Integers]
    ) -> None:
        cells = [("person", people), ("time", times), *terms.items()]
        file = self._folder / f"{self._read}.rows"
        save(file, {name: arrow(each) for name, each in cells}, "lz4")
        lists = {signal: self._terms[signal].file for signal in terms}
        self._chunks.append(
            Chunk(file, len(people), lists, self._people_file, int(seen.min()), int(seen.max()))
        )
        people = people.astype(np.intp)
        np.minimum.at(self._first_seen.values, people, np.where(times == NO_TIME, _UNTIMED, times))
        np.maximum.at(self._seen.values, people, seen)
        self._untimed += int(np.count_nonzero(times == NO_TIME))


def _better_host(of_url: Integers, other: Integers) -> Integers:
    """A proxy may log a path or an IP address as the URL, and the name in a column of its own."""
    is_settled = (of_url >= 0) | (of_url == CODES[Skip.SCHEME])
    return np.where(~is_settled & ((other >= 0) | (of_url == CODES[Skip.EMPTY])), other, of_url)
