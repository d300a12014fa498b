"""The first half of an ingest: one file cut down to numbers, in a scratch folder.

DuckDB reads the file once and keeps of each URL only its front, search terms and link token. Python then
judges each distinct ID, front, query and topic once, and a join gives the verdicts back to the rows.
"""

import functools
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collator_service.logs import hosts, queries
from collator_service.logs.deny import Denied
from collator_service.logs.options import LogOptions, named_columns
from collator_service.logs.parts import KEY, engine, parquet, save
from collator_service.logs.reports import Skip
from collator_service.logs.sources import LOGS
from shared.arrays import NO_TIME, Integers
from shared.identity import identifier, is_contact, normalize
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables import times
from shared.tables.inputs import Input
from shared.tables.reading import open_table
from shared.tables.table import Table
from shared.tables.tally import Tally
from shared.tables.workspace import Workspace, literal

_SKIPS = list(Skip)
_SKIP_CODE = {skip: -1 - place for place, skip in enumerate(_SKIPS)}
"""A verdict is a number: negative for a skip, else a person's place in the file or a term's key."""

_VALUES_AT_ONCE = 200_000
_TOKEN = "^[^?#]*\\?(?:[^#]*?&)??sl_id=([0-9a-fA-F]{64})(?:[&#\\s]|$)"


@dataclass(frozen=True)
class Rules:
    options: LogOptions
    denied: Denied
    blocked: Collection[bytes]
    link_hosts: Collection[str]
    scratch: Path
    progress: Progress


@dataclass(frozen=True)
class Staged:
    folder: Path
    """Holds `rows` and `terms` like a part's, but unsorted, and with a place in `digests` for a person."""
    fingerprint: str
    """The same for any file with the same rows."""
    tally: Tally
    untimed: int
    digests: list[bytes]
    is_contact: list[bool]
    first_seen: Integers
    places: Integers
    """The number under which `rows` has each of `digests`."""
    tokens: list[tuple[str, bytes, int]]
    """Host, value and place."""


def stage(rules: Rules, given: Input) -> Staged:
    options = rules.options
    folder = Path(tempfile.mkdtemp(dir=rules.scratch))
    size = given.stat().st_size if isinstance(given, Path) else 0
    with (
        engine(folder, size // 4) as space,
        open_table(
            space,
            given,
            LOGS,
            named_columns(options),
            options.encoding,
            sheet=options.sheet,
            progress=rules.progress,
        ) as table,
    ):
        signals = _cut(table, rules)
        report = functools.partial(rules.progress, f"Cutting {table.label} to hosts and terms")
        digests, contacts = _judge_people(space, rules, lambda done: report(done / 3))
        for signal in Signal:
            _judge_terms(space, signal, signal in signals, rules.denied, lambda done: report((1 + done) / 3))
        space.run(save(_verdicts(signals), folder / "rows"))
        terms = (
            f"SELECT DISTINCT '{s}' AS signal, key, text FROM {s}_verdicts WHERE key >= 0" for s in Signal
        )
        space.run(save(" UNION ALL ".join(terms), folder / "terms"))

        rows = parquet([folder / "rows"])
        seen = f"SELECT place, coalesce(min(time), {NO_TIME}) FROM {rows} WHERE place >= 0 GROUP BY place"
        places, first_seen = map(np.asarray, space.db.execute(seen).fetchnumpy().values())
        [(count, mixed)] = space.run("SELECT count(*), sum(hash(hash(*COLUMNS(* EXCLUDE token)))) FROM cut")
        [(untimed,)] = space.run(f"SELECT count(*) FROM {rows} WHERE place >= 0 AND time IS NULL")
        return Staged(
            folder,
            f"{count} {mixed} {options.phone_region}",
            _tally(table, rows, count),
            untimed,
            [digests[place] for place in places],
            [contacts[place] for place in places],
            first_seen,
            places,
            _tokens(space, rules.link_hosts) if rules.link_hosts and Signal.HOST in signals else [],
        )


def _cut(table: Table, rules: Rules) -> list[Signal]:
    """Make the table `cut`, and return the signals that it has."""
    roles = table.roles
    url = "url" if "url" in roles else "host"
    if {"url", "host"} <= roles:  # some proxies log only the path as the URL
        url = "CASE WHEN coalesce(url, '') IN ('', '-') THEN host WHEN url ^@ '/' AND NOT url ^@ '//' THEN host || url ELSE url END"
    cells = {}
    if roles & {"url", "host"}:
        cells[Signal.HOST] = f"regexp_extract(visited, '{hosts.FRONT}')"
    if asked := ["query"] * ("query" in roles) + [queries.search_terms("visited")] * ("url" in roles):
        cells[Signal.QUERY] = f"coalesce({', '.join(asked)})"
    if "topic" in roles:
        cells[Signal.TOPIC] = "topic"
    token = f"CASE WHEN contains(visited, 'sl_id=') THEN regexp_extract(visited, '{_TOKEN}', 1) END"
    selected = [
        "person",
        f"{times.seconds(table, 'time', rules.options.date_order, needed=True)} AS time",
        *(f"{sql} AS {signal}" for signal, sql in cells.items()),
        f"{token if rules.link_hosts and Signal.HOST in cells else 'NULL::BOOLEAN'} AS token",
    ]
    visited = url if Signal.HOST in cells else "NULL"
    table.scan(
        lambda rows: (
            f"CREATE TABLE cut AS SELECT {', '.join(selected)} FROM (SELECT *, {visited} AS visited FROM {rows})"
        )
    )
    return list(cells)


def _distinct(space: Workspace, column: str, report: Callable[[float], None]) -> Iterator[list[str]]:
    """The values of a column of `cut`, in batches, in the order of the table `COLUMN_values`."""
    values = f"{column}_values"
    space.run(f"CREATE TABLE {values} AS SELECT DISTINCT {column} AS raw FROM cut WHERE raw NOT NULL")
    [(count,)] = space.run(f"SELECT count(*) FROM {values}")
    for start in range(0, count, _VALUES_AT_ONCE):
        batch = f"SELECT raw FROM {values} WHERE rowid >= {start} AND rowid < {start + _VALUES_AT_ONCE}"
        yield space.db.execute(batch).fetchnumpy()["raw"].tolist()
        report(start / count)


def _judge_people(
    space: Workspace, rules: Rules, report: Callable[[float], None]
) -> tuple[list[bytes], list[bool]]:
    """Make `person_verdicts`. Returns the distinct digests, and whether each is an address or phone."""
    places: dict[bytes, int] = {}
    contacts: list[bool] = []

    def verdict(raw: str) -> int:
        if (key := normalize(raw, rules.options.phone_region)) is None:
            return _SKIP_CODE[Skip.NO_PERSON]
        if (digest := identifier(key)) in rules.blocked:
            return _SKIP_CODE[Skip.FORGOTTEN]
        if (place := places.setdefault(digest, len(places))) == len(contacts):
            contacts.append(is_contact(key))
        return place

    verdicts = (verdict(raw) for batch in _distinct(space, "person", report) for raw in batch)
    space.load("judged", {"place": np.fromiter(verdicts, np.int32)})
    space.run("CREATE TABLE person_verdicts AS FROM person_values POSITIONAL JOIN judged")
    return list(places), contacts


def _judge_terms(
    space: Workspace, signal: Signal, present: bool, denied: Denied, report: Callable[[float], None]
) -> None:
    """Make `SIGNAL_verdicts`: each raw value's stored text and key."""
    space.run(f"CREATE TABLE {signal}_verdicts (raw VARCHAR, text VARCHAR, key BIGINT)")
    if not present:
        return
    spell = {Signal.HOST: hosts.host_of, Signal.QUERY: queries.stemmed, Signal.TOPIC: _topic}[signal]
    for batch in _distinct(space, signal, report):
        texts = [spell(raw) or Skip.EMPTY for raw in batch]
        skips = [
            _SKIP_CODE[text]
            if isinstance(text, Skip)
            else denied.covers(signal, text) * _SKIP_CODE[Skip.DENIED]
            for text in texts
        ]
        space.load("judged", {"raw": batch, "text": texts, "skip": np.array(skips)})
        space.run(f"INSERT INTO {signal}_verdicts SELECT raw, text, if(skip < 0, skip, {KEY}) FROM judged")
    space.run(f"DROP TABLE {signal}_values")


def _topic(raw: str) -> str:
    return " ".join(raw.casefold().split()).strip("-")


def _verdicts(signals: list[Signal]) -> str:
    """SQL for each row of `cut` as numbers. A skipped row has its code as `place`, and its record number."""
    keys = {signal: f"{signal}_verdicts.key" if signal in signals else "NULL::BIGINT" for signal in Signal}
    person = f"coalesce(person_verdicts.place, {_SKIP_CODE[Skip.NO_PERSON]})"
    verdict = f"""CASE WHEN {person} < 0 THEN {person}
        WHEN {" OR ".join(f"{key} = {_SKIP_CODE[Skip.DENIED]}" for key in keys.values())} THEN {_SKIP_CODE[Skip.DENIED]}
        WHEN {" OR ".join(f"{key} >= 0" for key in keys.values())} THEN {person}
        ELSE coalesce({keys[Signal.HOST]}, {_SKIP_CODE[Skip.EMPTY]})::INTEGER END"""
    terms = ", ".join(f"if({key} >= 0, {key}, NULL) AS {signal}" for signal, key in keys.items())
    joins = " ".join(f"LEFT JOIN {c}_verdicts ON cut.{c} = {c}_verdicts.raw" for c in ("person", *signals))
    judged = f"SELECT {verdict} AS place, cut.rowid AS record, time, {terms} FROM cut {joins}"
    return f"SELECT * REPLACE (if(place < 0, record, NULL) AS record) FROM ({judged})"


def _tally(table: Table, rows: str, count: int) -> Tally:
    skips = table.space.run(f"SELECT place, count(*), min(record) FROM {rows} WHERE place < 0 GROUP BY place")
    skipped = {_SKIPS[-1 - code].value: number for code, number, _ in skips}
    first = {_SKIPS[-1 - code].value: record for code, _, record in skips}
    tally = Tally()
    tally.add(table, used=count - sum(skipped.values()), skipped=skipped, first=first)
    return tally


def _tokens(space: Workspace, link_hosts: Collection[str]) -> list[tuple[str, bytes, int]]:
    return space.run(f"""
        SELECT DISTINCT text, unhex(token), place FROM cut
        JOIN host_verdicts ON host = host_verdicts.raw JOIN person_verdicts ON person = person_verdicts.raw
        WHERE token <> '' AND place >= 0 AND key >= 0 AND text IN ({", ".join(map(literal, link_hosts))})
    """)
