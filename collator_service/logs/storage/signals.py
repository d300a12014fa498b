"""Stored rows read back as numbers. This is the only way that browsing leaves the store."""

import sqlite3

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Browsing, Timeline
from collator_service.logs.reports import Vocabulary
from collator_service.logs.storage import identifiers
from collator_service.logs.storage.manifest import Manifest
from collator_service.logs.storage.parts import parquet
from shared.arrays import Integers
from shared.conditions import now
from shared.recipe.options import Signal
from shared.tables.workspace import Workspace

_PEOPLE_AT_ONCE = 250_000
_NONE = np.empty(0, np.int64)


class Snapshot:
    """The live rows as one transaction sees them. Overlapping files are harmless: every read is DISTINCT."""

    def __init__(self, manifest: Manifest, db: sqlite3.Connection, space: Workspace) -> None:
        self._db, self._space = db, space
        moment = now()
        self._files = {
            signal: parquet(files)
            for signal in Signal
            if (files := [part.rows for part in manifest.parts(db, signal) if part.expires > moment])
        }

    def vocabulary(self, least_people: int, people: Integers) -> Vocabulary:
        people = np.unique(people)
        self._space.db.execute("CREATE TABLE support (signal VARCHAR, key BIGINT, people BIGINT)")
        for start in range(0, len(people), _PEOPLE_AT_ONCE):
            for signal, rows in self._rows_of(people[start : start + _PEOPLE_AT_ONCE]).items():
                self._space.run(
                    f"INSERT INTO support SELECT '{signal}', key, count(*) "
                    f"FROM (SELECT DISTINCT row_index, key FROM {rows}) GROUP BY key"
                )
        common = f"GROUP BY key HAVING sum(people) >= {least_people:d} ORDER BY key"
        return {
            signal: self._fetch(f"SELECT key FROM support WHERE signal = '{signal}' {common}")[0]
            for signal in Signal
        }

    def browsing(self, people: Integers, vocabulary: Vocabulary) -> Browsing:
        matrices = {}
        events = self._events_of(people, vocabulary)
        for signal in Signal:
            cells = _NONE
            if signal in events:
                cells = np.sort(
                    self._fetch(f"SELECT DISTINCT (row_index << 32) | term FROM {events[signal]}")[0]
                )
            starts = np.searchsorted(cells, np.arange(len(people) + 1) << 32)
            matrices[signal] = csr_array(
                (np.ones(len(cells), np.float32), cells.astype(np.int32), starts.astype(np.int32)),
                shape=(len(people), len(vocabulary.get(signal, ()))),
            )
        return matrices

    def timelines(self, people: Integers, vocabulary: Vocabulary) -> dict[Signal, Timeline]:
        timelines = dict.fromkeys(Signal, Timeline(_NONE, _NONE, _NONE))
        for signal, events in self._events_of(people, vocabulary).items():
            timed = f"SELECT DISTINCT row_index, term, time FROM {events} WHERE time NOT NULL"
            timelines[signal] = Timeline(*self._fetch(f"{timed} ORDER BY row_index, time, term"))
        return timelines

    def _events_of(self, people: Integers, vocabulary: Vocabulary) -> dict[Signal, str]:
        """`_rows_of`, cut to the vocabulary, with `term` for a key's index in it."""
        events = {}
        for signal, rows in self._rows_of(people).items():
            if len(keys := vocabulary.get(signal, _NONE)):
                self._space.load(f"{signal}_terms", {"key": keys, "term": np.arange(len(keys))})
                events[signal] = f"{rows} JOIN {signal}_terms USING (key)"
        return events

    def _rows_of(self, people: Integers) -> dict[Signal, str]:
        """For each signal that has rows, SQL for (row_index in `people`, key, time)."""
        indexes, numbers = identifiers.filed_under(self._db, np.asarray(people, np.int64))
        if not len(numbers):
            return {}
        self._space.load("asked", {"row_index": indexes, "person": numbers})
        # The range lets DuckDB pass over the row groups of everybody else.
        near = f"person BETWEEN {numbers.min()} AND {numbers.max()}"
        return {
            signal: f"""(SELECT row_index, {signal} AS key, time FROM {files} JOIN asked USING (person)
                WHERE {near} AND {signal} NOT NULL)"""
            for signal, files in self._files.items()
        }

    def _fetch(self, query: str) -> list[Integers]:
        return [np.asarray(column) for column in self._space.db.execute(query).fetchnumpy().values()]
