"""The directory of people: which identifiers are whose, who has rows, and who is forgotten.

An identifier's serial number is never reused. A person's number is the serial of their first identifier, so
`identifiers` also says who an absorbed number is today.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence

import numpy as np

from collator_service.logs.reports import Forgotten
from shared.arrays import Integers

SCHEMA = """
CREATE TABLE identifiers (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    contact INTEGER NOT NULL,  -- an e-mail address or phone, not an opaque ID
    person INTEGER NOT NULL
);
CREATE INDEX identifiers_by_person ON identifiers (person);
CREATE INDEX contacts ON identifiers (serial) WHERE contact;
CREATE TABLE people (person INTEGER PRIMARY KEY, first_seen INTEGER NOT NULL, expires REAL NOT NULL);
CREATE TABLE merges (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, absorbed INTEGER NOT NULL UNIQUE, surviving INTEGER NOT NULL
);
CREATE TABLE blocked (digest BLOB PRIMARY KEY, serial INTEGER, person INTEGER) WITHOUT ROWID;
CREATE TABLE widely_shared (digest BLOB PRIMARY KEY, sharers INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE tokens (
    host TEXT, value BLOB, person INTEGER, expires REAL NOT NULL, PRIMARY KEY (host, value, person)
) WITHOUT ROWID
"""

NOBODY = -1
ASKED = "(SELECT value FROM json_each(?))"
"""SQL for the members of one parameter, a JSON list such as `listed` makes."""

_KEEP_BOTH = """ON CONFLICT DO UPDATE
    SET first_seen = min(first_seen, excluded.first_seen), expires = max(expires, excluded.expires)"""


def listed(numbers: Sequence[int] | Integers) -> str:
    return json.dumps(np.asarray(numbers, np.int64).tolist())


def columns(db: sqlite3.Connection, names: Sequence[str], tables: str, *parameters: object) -> list[Integers]:
    """Integer columns as arrays. Passing them as text is several times faster than a tuple per row."""
    joined = ", ".join(f"group_concat({name}, ' ')" for name in names)
    texts = db.execute(f"SELECT {joined} FROM {tables}", parameters).fetchone()
    return [np.fromstring(text or "", np.int64, sep=" ") for text in texts]


def people_of(db: sqlite3.Connection, serials: Sequence[int] | Integers) -> Integers:
    tables = "json_each(?) CROSS JOIN identifiers ON serial = value"
    indexes, found = columns(db, ("key", "person"), tables, listed(serials))
    people = np.full(len(serials), NOBODY, np.int64)
    people[indexes] = found
    return people


def find(db: sqlite3.Connection, digests: Sequence[bytes]) -> Integers:
    """The person who has each digest, or `NOBODY`."""
    people = np.full(len(digests), NOBODY, np.int64)
    if last_serial(db):
        lookup = "SELECT person FROM identifiers WHERE digest = ?"
        for index, digest in enumerate(digests):
            if found := db.execute(lookup, (digest,)).fetchone():
                people[index] = found[0]
    return people


def last_serial(db: sqlite3.Connection) -> int:
    found = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'identifiers'").fetchone()
    return int(found[0]) if found else 0


def add(db: sqlite3.Connection, identifiers: Iterable[tuple[int, bytes, bool, int]]) -> None:
    db.executemany("INSERT INTO identifiers VALUES (?, ?, ?, ?)", identifiers)


def enrol(db: sqlite3.Connection, digests: Sequence[bytes], contacts: Sequence[bool]) -> Integers:
    """The person who has each of these distinct digests; a new person for one that is new."""
    people = find(db, digests)
    new = np.flatnonzero(people == NOBODY).tolist()
    serials = range(last_serial(db) + 1, last_serial(db) + 1 + len(new))
    add(db, ((serial, digests[at], contacts[at], serial) for serial, at in zip(serials, new, strict=True)))
    people[new] = serials
    return people


def record_rows(db: sqlite3.Connection, people: Integers, first_seen: Integers, expires: float) -> None:
    order = np.argsort(people)
    rows = zip(people[order].tolist(), first_seen[order].tolist(), strict=True)
    db.executemany(f"INSERT INTO people VALUES (?, ?, {expires!r}) {_KEEP_BOTH}", rows)


def record_tokens(db: sqlite3.Connection, tokens: Iterable[tuple[str, bytes, int]], expires: float) -> None:
    later = "ON CONFLICT DO UPDATE SET expires = max(expires, excluded.expires)"
    db.executemany(f"INSERT INTO tokens VALUES (?, ?, ?, {expires!r}) {later}", tokens)


def merge(db: sqlite3.Connection, pairs: Sequence[tuple[int, int]]) -> None:
    """Make each pair's first person part of its second. Their rows stay filed under the old number."""
    for statement in (
        "INSERT INTO merges (absorbed, surviving) VALUES (?1, ?2)",
        "UPDATE identifiers SET person = ?2 WHERE person = ?1",
        f"INSERT INTO people SELECT ?2, first_seen, expires FROM people WHERE person = ?1 {_KEEP_BOTH}",
    ):
        db.executemany(statement, pairs)
    db.execute(f"DELETE FROM people WHERE person IN {ASKED}", (listed([pair[0] for pair in pairs]),))


def filed_under(db: sqlite3.Connection, people: Integers) -> tuple[Integers, Integers]:
    """Pairs of a index in `people` and a number under which that person's rows may be filed."""
    indexes = np.arange(len(people))
    if db.execute("SELECT 1 FROM merges LIMIT 1").fetchone() is None:
        return indexes, people
    tables = """json_each(?) CROSS JOIN identifiers ON person = value
        WHERE serial = person OR serial IN (SELECT absorbed FROM merges)"""
    found, numbers = columns(db, ("key", "serial"), tables, listed(people))
    return found, numbers


def blocked(db: sqlite3.Connection) -> list[bytes]:
    return [digest for (digest,) in db.execute("SELECT digest FROM blocked")]


def block(db: sqlite3.Connection, digests: Sequence[bytes]) -> Forgotten:
    """Remove whoever has one of these digests. A second call gives the same answer as the first."""
    theirs = f"FROM identifiers WHERE person IN {ASKED}"
    people = (listed(find(db, digests)),)
    db.execute(f"INSERT INTO blocked SELECT digest, serial, person {theirs}", people)
    db.executemany("INSERT OR IGNORE INTO blocked (digest) VALUES (?)", zip(digests))
    # The whole value goes: without this person, a link that two people followed would name the other.
    their_tokens = f"SELECT value FROM tokens WHERE person IN (SELECT serial {theirs})"
    db.execute(f"DELETE FROM tokens WHERE value IN ({their_tokens})", people)
    db.execute(f"DELETE FROM people WHERE person IN {ASKED}", people)
    db.execute(f"DELETE {theirs}", people)

    asked = set(digests)
    everyone = db.execute("SELECT digest, serial, person FROM blocked WHERE person NOT NULL").fetchall()
    erased = {person for digest, _, person in everyone if digest in asked}
    identifiers = {digest: serial for digest, serial, person in everyone if person in erased}
    return Forgotten(sorted(erased), sorted(identifiers.values()), sorted(asked | identifiers.keys()))
