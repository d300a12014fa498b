"""Stored rows read back as numbers. This is the only way that browsing leaves the store."""

import sqlite3
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Browsing, Timeline
from collator_service.logs.reports import CATEGORIES, Vocabulary
from collator_service.logs.storage import identifiers, screening
from collator_service.logs.storage.manifest import Manifest, Part
from collator_service.logs.storage.parts import parquet
from collator_service.logs.terms.deny import Denied
from shared.arrays import Flags, Integers
from shared.conditions import now
from shared.recipe.options import Signal
from shared.tables.workspace import Workspace

_PEOPLE_AT_ONCE = 250_000
_NONE = np.empty(0, np.int64)


class Snapshot:
    """The live rows as one transaction sees them, without sensitive or denied ones.

    Overlapping files are harmless, since every read is DISTINCT.
    """

    def __init__(
        self, manifest: Manifest, db: sqlite3.Connection, space: Workspace, denied: Denied, before: int | None
    ) -> None:
        self._db, self._space, self._moment = db, space, now()
        self._parts = {s: [p for p in manifest.parts(db, s) if p.expires > self._moment] for s in Signal}
        live = [part for part in manifest.parts(db) if part.expires > self._moment]
        self._unscreened = [part for part in live if part.screened != denied.fingerprint]
        screening.load_listed(space, self._unscreened, denied)
        self._in_time = "true" if before is None else f"coalesce(time < {int(before)}, true)"

    def vocabulary(self, least_people: int, people: Integers) -> Vocabulary:
        """Return the terms that at least `least_people` of these people have."""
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
        """Return who has which term."""
        matrices = {}
        events = self._events_of(people, vocabulary)
        for signal in Signal:
            cells = _NONE
            if signal in events:
                pairs = f"SELECT DISTINCT (row_index << 32) | term FROM {events[signal]}"
                cells = np.sort(self._fetch(pairs)[0])
            starts = np.searchsorted(cells, np.arange(len(people) + 1) << 32)
            matrices[signal] = csr_array(
                (np.ones(len(cells), np.float32), cells.astype(np.int32), starts.astype(np.int32)),
                shape=(len(people), len(vocabulary.get(signal, ()))),
            )
        return matrices

    def timelines(self, people: Integers, vocabulary: Vocabulary) -> dict[Signal, Timeline]:
        """Return when each person had each term."""
        timelines = dict.fromkeys(Signal, Timeline(_NONE, _NONE, _NONE))
        for signal, events in self._events_of(people, vocabulary).items():
            timed = f"SELECT DISTINCT row_index, term, time FROM {events} WHERE time NOT NULL"
            timelines[signal] = Timeline(*self._fetch(f"{timed} ORDER BY row_index, time, term"))
        return timelines

    def sensitive(self, people: Integers) -> Flags:
        """Return who has a live visit in each sensitive category."""
        found = np.zeros((len(people), len(CATEGORIES)), bool)
        tables = """json_each(?) CROSS JOIN identifiers ON identifiers.person = value
            CROSS JOIN sensitive ON sensitive.person = serial WHERE expires > ?"""
        asked = identifiers.listed(people), self._moment
        found[tuple(identifiers.columns(self._db, ("key", "category"), tables, *asked))] = True
        if self._unscreened and self._ask(people):
            rows = " UNION ALL ".join(self._live(self._unscreened))
            visits = f"SELECT DISTINCT row_index, category FROM {screening.sensitive_visits(f'({rows})')}"
            found[tuple(self._fetch(f"{visits} JOIN asked USING (person)"))] = True
        return found

    def names(self, vocabulary: Vocabulary) -> dict[Signal, list[str]]:
        """Return the text of each term, or '' if no live part has it."""
        texts: dict[Signal, dict[int, str]] = {signal: {} for signal in vocabulary}
        for signal, keys in vocabulary.items():
            if self._parts[signal] and len(keys):
                self._space.load("named", {"key": keys})
                terms = f"{parquet(part.terms for part in self._parts[signal])} SEMI JOIN named USING (key)"
                texts[signal] = dict(self._space.run(f"SELECT DISTINCT key, text FROM {terms}"))
        return {s: [texts[s].get(key, "") for key in keys.tolist()] for s, keys in vocabulary.items()}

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
        if not (near := self._ask(people)):
            return {}
        return {
            signal: f"""(SELECT row_index, {signal} AS key, time
                FROM ({" UNION ALL ".join(self._live(parts, screened=True))}) JOIN asked USING (person)
                WHERE {near} AND {signal} NOT NULL AND {self._in_time})"""
            for signal, parts in self._parts.items()
            if parts
        }

    def _ask(self, people: Integers) -> str:
        """Load the table `asked`. Returns SQL that lets DuckDB pass over everybody else's row groups."""
        indexes, numbers = identifiers.filed_under(self._db, np.asarray(people, np.int64))
        self._space.load("asked", {"row_index": indexes, "person": numbers})
        return f"person BETWEEN {numbers.min()} AND {numbers.max()}" if len(numbers) else ""

    def _live(self, parts: list[Part], screened: bool = False) -> Iterator[str]:
        """Yield a query for the live rows of each group of parts that one condition suits."""
        groups: dict[str, list[Part]] = {}
        for part in parts:
            unlisted = f" AND NOT {screening.IS_LISTED}" if screened and part in self._unscreened else ""
            groups.setdefault(part.is_live(self._moment) + unlisted, []).append(part)
        for condition, group in groups.items():
            yield f"FROM {parquet(part.rows for part in group)} WHERE {condition}"

    def _fetch(self, query: str) -> list[Integers]:
        return [np.asarray(column) for column in self._space.db.execute(query).fetchnumpy().values()]
