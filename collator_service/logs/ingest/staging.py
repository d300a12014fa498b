"""The first half of an ingest: one file turned into numbers, in a scratch folder, apart from the store."""

import functools
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute

from collator_service.logs.ingest.buffers import Numbers, arrow, numbers, save
from collator_service.logs.ingest.encode import PersonEncoder, TermEncoder, key_of
from collator_service.logs.ingest.extract import Batch, Extractor, Irregular
from collator_service.logs.options import LogOptions, named_columns
from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import LOGS
from collator_service.logs.storage.parts import engine
from collator_service.logs.terms.deny import Denied
from shared.arrays import NO_TIME, Integers
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.inputs import Input
from shared.tables.reading import open_table
from shared.tables.table import Table
from shared.tables.tally import Tally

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
    """A file of columns: person, time, and each signal of `terms`. People and terms are indexes in lists."""
    count: int
    terms: dict[Signal, Path]
    """Where the list of each signal's terms is saved."""
    people: Path
    """Where the caller saves the person at each index."""


@dataclass(frozen=True)
class Staged:
    """A file's `people` are numbered by index. `digests` and what follows it describe those `present`."""

    label: str
    fingerprint: str
    """The same for any file with the same rows."""
    tally: Tally
    untimed: int
    chunks: list[Chunk]
    people_file: Path
    people: int
    present: Integers
    """The indexes that have a used row."""
    digests: list[bytes]
    is_contact: list[bool]
    first_seen: Integers
    tokens: set[tuple[str, bytes, int]]
    """Host, value and index."""


def stage(rules: Rules, given: Input) -> Staged:
    options, named = rules.options, named_columns(rules.options)
    with (
        engine(rules.scratch) as space,
        open_table(
            space, given, LOGS, named, options.encoding, sheet=options.sheet, progress=rules.progress
        ) as table,
    ):
        extractor = Extractor(table, options.date_order, bool(rules.link_hosts))
        try:
            return _Stage(table, rules).run(extractor)
        except Irregular:
            # A scan by the table itself moves it to a tidy copy, or says what is wrong with the file.
            table.scan(lambda rows: f"SELECT count(COLUMNS(*)) FROM {rows}")
        return _Stage(table, rules).run(extractor)


class _Stage:
    def __init__(self, table: Table, rules: Rules) -> None:
        self._table, self._rules = table, rules
        self._folder = Path(tempfile.mkdtemp(dir=rules.scratch))
        self._people_file = self._folder / "people.npy"
        self._people = PersonEncoder(rules.options.phone_region, rules.blocked)
        self._terms: dict[Signal, TermEncoder] = {}
        self._link_hosts = {key_of(host.encode()): host for host in rules.link_hosts}
        self._tokens: set[tuple[str, bytes, int]] = set()
        self._first_seen = Numbers(np.int64)
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}
        self._chunks: list[Chunk] = []
        self._read = self._untimed = self._checksum = 0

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
        # In the order of their digests, the directory's index is walked once and not at random.
        present = np.argsort(np.frombuffer(b"".join(digests), ">u8")[::4].astype(np.uint64))
        present = present[self._first_seen.values[present] != _NEVER]
        first_seen = self._first_seen.values[present]
        region = self._rules.options.phone_region
        return Staged(
            self._table.label,
            f"{self._read} {self._checksum % 2**64} {' '.join(extractor.kinds)} {region}",
            tally,
            self._untimed,
            self._chunks,
            self._people_file,
            len(digests),
            present,
            [digests[index] for index in present.tolist()],
            [self._people.is_contact[index] for index in present.tolist()],
            np.where(first_seen == _UNTIMED, NO_TIME, first_seen),
            self._tokens,
        )

    def _add(self, batch: Batch) -> None:
        terms = {s: self._terms_of(s).of(batch.texts[s]) for s in Signal if s in batch.texts}
        if "other_host" in batch.texts:
            other = self._terms[Signal.HOST].of(batch.texts["other_host"])
            terms[Signal.HOST] = _better_host(terms[Signal.HOST], other)
        indexes = _row_codes(self._people.of(batch.texts["person"]), terms)
        self._first_seen.extend(np.full(len(self._people.indexes) - len(self._first_seen.values), _NEVER))
        used = indexes >= 0
        self._count_skips(indexes, np.flatnonzero(~used))
        if "token" in batch.texts:
            self._keep_tokens(batch.texts["token"].texts, indexes, terms[Signal.HOST])
        if used.any():
            self._keep_rows(indexes[used], batch.times[used], {s: terms[s][used] for s in terms})
        self._read += len(indexes)
        self._checksum += batch.checksum

    def _terms_of(self, signal: Signal) -> TermEncoder:
        """New queries never stop coming, so a list that is full is put away and another begun."""
        if signal in self._terms and self._terms[signal].is_full:
            self._terms.pop(signal).save()
        if signal not in self._terms:
            self._terms[signal] = TermEncoder(
                signal, self._rules.denied, self._folder / f"{self._read}.{signal}"
            )
        return self._terms[signal]

    def _count_skips(self, codes: Integers, skipped: Integers) -> None:
        for skip, code in CODES.items():
            if len(records := skipped[codes[skipped] == code]):
                self._skipped[skip.value] += len(records)
                self._first_skipped.setdefault(skip.value, self._read + int(records[0]))

    def _keep_tokens(self, values: pyarrow.Array, indexes: Integers, hosts: Integers) -> None:
        has_token = numbers(pyarrow.compute.binary_length(values)) > 0
        rows = np.flatnonzero(has_token & (indexes >= 0) & (hosts >= 0))
        keys, found = self._terms[Signal.HOST].keys.values[hosts[rows]], values.take(arrow(rows))
        for key, value, index in zip(keys.tolist(), found.to_pylist(), indexes[rows].tolist(), strict=True):
            if host := self._link_hosts.get(key):
                self._tokens.add((host, bytes.fromhex(value), index))

    def _keep_rows(self, indexes: Integers, times: Integers, terms: Mapping[Signal, Integers]) -> None:
        columns = [("person", indexes), ("time", times), *terms.items()]
        save(
            file := self._folder / f"{self._read}.rows", {name: arrow(each) for name, each in columns}, "lz4"
        )
        lists = {signal: self._terms[signal].file for signal in terms}
        self._chunks.append(Chunk(file, len(indexes), lists, self._people_file))
        np.minimum.at(self._first_seen.values, indexes, np.where(times == NO_TIME, _UNTIMED, times))
        self._untimed += int(np.count_nonzero(times == NO_TIME))


def _better_host(of_url: Integers, other: Integers) -> Integers:
    """A proxy may log a path or an IP address as the URL, and the name in a column of its own."""
    is_settled = (of_url >= 0) | np.isin(of_url, [CODES[Skip.DENIED], CODES[Skip.SCHEME]])
    says_more = (other >= 0) | (other == CODES[Skip.DENIED]) | (of_url == CODES[Skip.EMPTY])
    return np.where(says_more & ~is_settled, other, of_url)


def _row_codes(people: Integers, terms: Mapping[Signal, Integers]) -> Integers:
    """A row is used if it has a person and any term. One denied term keeps out the whole row."""
    denied = np.any([codes == CODES[Skip.DENIED] for codes in terms.values()], axis=0)
    has_term = np.any([codes >= 0 for codes in terms.values()], axis=0)
    no_term = terms.get(Signal.HOST, CODES[Skip.EMPTY])
    return np.select([people < 0, denied, has_term], [people, CODES[Skip.DENIED], people], no_term)
