"""The second half of an ingest: staged rows sorted by person into parts.

A part holds a few million rows, so that it is sorted in memory, and many small files make one part.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow

from collator_service.logs.ingest.buffers import Texts, arrow, load, numbers
from collator_service.logs.ingest.staging import Chunk
from collator_service.logs.storage import parts
from collator_service.logs.storage.manifest import Part
from shared.arrays import NO_TIME, Integers
from shared.recipe.options import Signal

ROWS_PER_PART = 4_000_000
"""A part is closed once it has this many."""
_TERM_LIST = pyarrow.schema({"key": pyarrow.int64(), "text": pyarrow.large_string()})


class PartPlan(NamedTuple):
    """The staged rows that are to become one part."""

    chunks: list[Chunk]
    part: Part


class _Loaded(NamedTuple):
    chunk: Chunk
    columns: pyarrow.RecordBatch
    span: slice
    """Of its rows among the part's."""


def grouped(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    """Divide chunks among parts."""
    groups: list[list[Chunk]] = []
    rows = ROWS_PER_PART
    for chunk in chunks:
        if rows >= ROWS_PER_PART:
            groups.append([])
            rows = 0
        groups[-1].append(chunk)
        rows += chunk.count
    return groups


def write_part(plan: PartPlan) -> dict[str, int]:
    """Write the part, and return its number of rows by signal."""
    ends = itertools.accumulate(chunk.count for chunk in plan.chunks)
    loaded = [
        _Loaded(c, load(c.rows), slice(end - c.count, end)) for c, end in zip(plan.chunks, ends, strict=True)
    ]
    terms = {signal: _Terms(loaded, signal) for signal in Signal}
    used = pyarrow.concat_tables(each.used() for each in terms.values())
    return parts.write(plan.part, _sorted_rows(loaded, terms), used)


class _Terms:
    """One signal's lists of terms, end to end, and each row's index in them."""

    def __init__(self, loaded: list[_Loaded], signal: Signal) -> None:
        self._signal = signal
        paths = dict.fromkeys(chunk.terms[signal] for chunk, _, _ in loaded if signal in chunk.terms)
        self._lists = [load(path) for path in paths]
        starts = dict(zip(paths, itertools.accumulate(map(len, self._lists), initial=1), strict=False))
        self._keys = np.concatenate([[0], *(numbers(listed["key"]) for listed in self._lists)])
        self._indexes = np.zeros(loaded[-1].span.stop, np.int32)
        """From 1, and 0 for a row without this signal."""
        for chunk, columns, span in loaded:
            if signal in chunk.terms:
                indexes = numbers(columns[signal])
                self._indexes[span] = np.where(indexes < 0, 0, indexes + starts[chunk.terms[signal]])

    def keys(self, rows: Integers) -> pyarrow.Array:
        indexes = self._indexes.take(rows)
        return arrow(self._keys.take(indexes), indexes > 0)

    def used(self) -> pyarrow.Table:
        """Return only the terms of these rows. A list also has the terms of rows that were skipped."""
        is_used = np.zeros(len(self._keys), bool)
        is_used[self._indexes] = True
        indexes = np.flatnonzero(is_used[1:])
        if len(self._lists) > 1:
            indexes = np.sort(indexes[np.unique(self._keys[1:][indexes], return_index=True)[1]])
        terms = pyarrow.Table.from_batches(self._lists, _TERM_LIST).take(arrow(indexes))
        (name := Texts()).extend([self._signal.encode()])
        return terms.add_column(0, "signal", name.arrow().take(arrow(np.zeros(len(terms), np.int8))))


def _sorted_rows(loaded: list[_Loaded], terms: dict[Signal, _Terms]) -> Iterator[pyarrow.RecordBatch]:
    count = loaded[-1].span.stop
    # Sorting a row's person and position as one number is several times faster than `argsort`.
    ranks, times, bits = np.empty(count, np.int64), np.empty(count, np.int64), count.bit_length()
    people = {path: np.load(path, mmap_mode="r") for path in {chunk.people for chunk, _, _ in loaded}}
    for chunk, columns, span in loaded:
        person = people[chunk.people].take(numbers(columns["person"]))
        ranks[span] = person << bits | np.arange(span.start, span.stop)
        times[span] = numbers(columns["time"])
    ranks.sort()
    for start in range(0, count, parts.ROWS_PER_GROUP):
        group = ranks[start : start + parts.ROWS_PER_GROUP]
        person, order = group >> bits, group & (1 << bits) - 1
        time = times.take(order)
        columns = [arrow(person), arrow(time, time != NO_TIME), *(terms[s].keys(order) for s in Signal)]
        yield pyarrow.record_batch(columns, schema=parts.ROWS)
