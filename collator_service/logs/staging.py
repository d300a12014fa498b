"""The first half of an ingest: one file turned into numbers, in a scratch folder, apart from the store."""

import functools
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collator_service.logs.cutting import Batch, Cut, Irregular
from collator_service.logs.deny import Denied
from collator_service.logs.options import LogOptions, named_columns
from collator_service.logs.parts import engine, save
from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import LOGS
from collator_service.logs.verdicts import People, Terms, key_of
from shared.arrays import NO_TIME, Integers
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.inputs import Input
from shared.tables.reading import open_table
from shared.tables.table import Table
from shared.tables.tally import Tally
from shared.tables.workspace import Workspace

_NEVER = np.iinfo(np.int64).max
_UNTIMED = _NEVER - 1
"""Later than any time, so that it is a person's first time only when none of their rows has one."""


@dataclass(frozen=True)
class Rules:
    options: LogOptions
    denied: Denied
    blocked: Collection[bytes]
    link_hosts: Collection[str]
    scratch: Path
    progress: Progress


@dataclass(frozen=True)
class Chunk:
    """The used rows of one batch."""

    rows: Path
    """A folder of NumPy arrays: place, time, and a key or a negative number for each of `signals`."""
    count: int
    signals: list[Signal]
    terms: list[Path]
    """Parquet files that hold the text of these keys, and of others."""
    people: Path
    """Where the caller saves the person at each place."""


@dataclass(frozen=True)
class Staged:
    """A file's `people` are numbered by place. `digests` and what follows it describe those `present`."""

    label: str
    fingerprint: str
    """The same for any file with the same rows."""
    tally: Tally
    untimed: int
    chunks: list[Chunk]
    people_file: Path
    people: int
    present: Integers
    """The places that have a used row."""
    digests: list[bytes]
    is_contact: list[bool]
    first_seen: Integers
    tokens: set[tuple[str, bytes, int]]
    """Host, value and place."""


def stage(rules: Rules, given: Input) -> Staged:
    options, named = rules.options, named_columns(rules.options)
    with (
        engine(rules.scratch) as space,
        open_table(
            space, given, LOGS, named, options.encoding, sheet=options.sheet, progress=rules.progress
        ) as table,
    ):
        cut = Cut(table, options.date_order, bool(rules.link_hosts))
        try:
            return _Stage(table, rules).run(cut)
        except Irregular:
            # A scan by the table itself moves it to a tidy copy, or says what is wrong with the file.
            table.scan(lambda rows: f"SELECT count(COLUMNS(*)) FROM {rows}")
        return _Stage(table, rules).run(cut)


class _Stage:
    def __init__(self, table: Table, rules: Rules) -> None:
        self._table, self._rules = table, rules
        self._folder = Path(tempfile.mkdtemp(dir=rules.scratch))
        self._people_file = self._folder / "people.npy"
        # The table's own connection is busy with the stream.
        self._writer = Workspace(table.space.db.cursor(), self._folder)
        self._people = People(rules.options.phone_region, rules.blocked)
        self._terms = {signal: Terms(signal, rules.denied) for signal in Signal}
        self._link_hosts = {key_of(host): host for host in rules.link_hosts}
        self._tokens: set[tuple[str, bytes, int]] = set()
        self._first_seen = np.empty(0, np.int64)
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}
        self._chunks: list[Chunk] = []
        self._read = self._untimed = self._checksum = 0

    def run(self, cut: Cut) -> Staged:
        report = functools.partial(self._rules.progress, f"Reading {self._table.label}")
        with closing(cut.batches(report)) as batches:
            for batch in batches:
                self._add(batch)
        tally, used = Tally(), self._read - self._skipped.total()
        tally.add(self._table, used=used, skipped=self._skipped, first=self._first_skipped)
        digests = list(self._people.places)
        # In the order of their digests, the directory's index is walked once and not at random.
        present = np.argsort(np.frombuffer(b"".join(digests), ">u8")[::4].astype(np.uint64))
        present = present[self._first_seen[present] != _NEVER]
        first_seen = self._first_seen[present]
        return Staged(
            self._table.label,
            f"{self._read} {self._checksum % 2**64} {self._rules.options.phone_region}",
            tally,
            self._untimed,
            self._chunks,
            self._people_file,
            len(digests),
            present,
            [digests[place] for place in present.tolist()],
            [self._people.is_contact[place] for place in present.tolist()],
            np.where(first_seen == _UNTIMED, NO_TIME, first_seen),
            self._tokens,
        )

    def _add(self, batch: Batch) -> None:
        keys = {
            signal: self._terms[signal].of(batch.texts[signal]) for signal in Signal if signal in batch.texts
        }
        places = _row_verdicts(self._people.of(batch.texts["person"]), keys)
        newcomers = np.full(len(self._people.places) - len(self._first_seen), _NEVER)
        self._first_seen = np.concatenate([self._first_seen, newcomers])
        used = places >= 0
        self._count_skips(places, np.flatnonzero(~used))
        if "token" in batch.texts:
            self._keep_tokens(batch, places, keys[Signal.HOST])
        self._keep_terms()
        if used.any():
            self._keep_rows(places[used], batch.times[used], {signal: keys[signal][used] for signal in keys})
        self._read += len(places)
        self._checksum += batch.checksum

    def _count_skips(self, codes: Integers, skipped: Integers) -> None:
        for skip, code in CODES.items():
            if len(records := skipped[codes[skipped] == code]):
                self._skipped[skip.value] += len(records)
                self._first_skipped.setdefault(skip.value, self._read + int(records[0]))

    def _keep_tokens(self, batch: Batch, places: Integers, hosts: Integers) -> None:
        values, found = batch.texts["token"].values.to_pylist(), batch.texts["token"].places
        has_token = np.array([bool(value) for value in values])[found]
        for row in np.flatnonzero(has_token & (places >= 0)):
            if host := self._link_hosts.get(int(hosts[row])):
                self._tokens.add((host, bytes.fromhex(values[found[row]]), int(places[row])))

    def _keep_rows(self, places: Integers, times: Integers, keys: Mapping[Signal, Integers]) -> None:
        (folder := self._folder / str(self._read)).mkdir()
        for name, column in [("place", places.astype(np.int32)), ("time", times), *keys.items()]:
            np.save(folder / name, column)
        terms = [path for terms in self._terms.values() for path in terms.saved]
        self._chunks.append(Chunk(folder, len(places), list(keys), terms, self._people_file))
        np.minimum.at(self._first_seen, places, np.where(times == NO_TIME, _UNTIMED, times))
        self._untimed += int(np.count_nonzero(times == NO_TIME))

    def _keep_terms(self) -> None:
        for signal, terms in self._terms.items():
            if terms.new:
                keys = np.fromiter(terms.new, np.int64)
                self._writer.load("terms", {"key": keys, "text": list(terms.new.values())})
                file = self._folder / f"{self._read}.{signal}.terms"
                self._writer.run(save(f"SELECT '{signal}' AS signal, key, text FROM terms", file))
                terms.saved.append(file)
                terms.new.clear()


def _row_verdicts(people: Integers, keys: Mapping[Signal, Integers]) -> Integers:
    """A row is used if it has a person and any term. One denied term keeps out the whole row."""
    denied = np.any([verdicts == CODES[Skip.DENIED] for verdicts in keys.values()], axis=0)
    has_term = np.any([verdicts >= 0 for verdicts in keys.values()], axis=0)
    no_term = keys.get(Signal.HOST, CODES[Skip.EMPTY])
    return np.select([people < 0, denied, has_term], [people, CODES[Skip.DENIED], people], no_term)
