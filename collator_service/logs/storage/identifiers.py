"""Which identifiers are whose, and what is kept about each person besides their rows.

An identifier's serial number is never reused. A person's number is the serial of their first identifier, so
`identifiers` also says who an absorbed number is today.
"""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from shared.arrays import Floats, Integers
from shared.conditions import DAY

SCHEMA = """
CREATE TABLE identifiers (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    contact INTEGER NOT NULL,  -- an e-mail address or phone, not an opaque ID
    person INTEGER NOT NULL
);
CREATE INDEX identifiers_by_person ON identifiers (person);
CREATE INDEX contacts ON identifiers (serial) WHERE contact;
CREATE TABLE people (
    person INTEGER PRIMARY KEY, first_seen INTEGER NOT NULL, expires REAL NOT NULL, seen REAL NOT NULL
);
CREATE TABLE merges (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, absorbed INTEGER NOT NULL UNIQUE, surviving INTEGER NOT NULL
);
CREATE TABLE widely_shared (digest BLOB PRIMARY KEY, sharers INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE tokens (
    host TEXT, value BLOB, person INTEGER, expires REAL NOT NULL, seen REAL NOT NULL,
    PRIMARY KEY (host, value, person)
) WITHOUT ROWID
"""
SENSITIVE_SCHEMA = """
CREATE TABLE sensitive (  -- all that is kept of a sensitive row: who, which category, and the last day
    person INTEGER, category INTEGER, expires REAL NOT NULL, seen REAL NOT NULL,
    PRIMARY KEY (person, category)
) WITHOUT ROWID
"""

NOBODY = -1
ASKED = "(SELECT value FROM json_each(?))"
"""SQL for the members of one parameter, a JSON list such as `listed` makes."""

_LATER = "SET expires = max(expires, excluded.expires), seen = max(seen, excluded.seen)"
_KEEP_BOTH = f"ON CONFLICT (person) DO UPDATE {_LATER}, first_seen = min(first_seen, excluded.first_seen)"


def listed(numbers: Sequence[int] | Integers) -> str:
    """Make the parameter of `ASKED`."""
    return json.dumps(np.asarray(numbers, np.int64).tolist())


def columns(db: sqlite3.Connection, names: Sequence[str], tables: str, *parameters: object) -> list[Integers]:
    """Integer columns as arrays. Passing them as text is several times faster than a tuple per row."""
    joined = ", ".join(f"group_concat({name}, ' ')" for name in names)
    texts = db.execute(f"SELECT {joined} FROM {tables}", parameters).fetchone()
    return [np.fromstring(text or "", np.int64, sep=" ") for text in texts]


def people_of(db: sqlite3.Connection, serials: Sequence[int] | Integers) -> Integers:
    """Return whose each identifier is today, or `NOBODY`."""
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
    """Return the highest serial number that was ever given out."""
    found = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'identifiers'").fetchone()
    return int(found[0]) if found else 0


def add(db: sqlite3.Connection, identifiers: Iterable[tuple[int, bytes, bool, int]]) -> None:
    """Store identifiers, each as its serial, digest, whether it is a contact, and person."""
    db.executemany("INSERT INTO identifiers VALUES (?, ?, ?, ?)", identifiers)


def enrol(db: sqlite3.Connection, digests: Sequence[bytes], contacts: Sequence[bool]) -> Integers:
    """The person who has each of these distinct digests; a new person for one that is new."""
    people = find(db, digests)
    new = np.flatnonzero(people == NOBODY).tolist()
    serials = range(last_serial(db) + 1, last_serial(db) + 1 + len(new))
    add(db, ((serial, digests[at], contacts[at], serial) for serial, at in zip(serials, new, strict=True)))
    people[new] = serials
    return people


def rename(db: sqlite3.Connection, former: Mapping[bytes, bytes]) -> None:
    """Give each of these digests of a hash to whoever has its former digest."""
    for digest, old in former.items():
        person, earlier = find(db, [digest, old]).tolist()
        if earlier not in (NOBODY, person):
            if person == NOBODY:
                add(db, [(last_serial(db) + 1, digest, True, earlier)])
            else:
                merge(db, [(max(person, earlier), min(person, earlier))])


def record_rows(db: sqlite3.Connection, people: Integers, *dates: Integers | Floats) -> None:
    """Note that these people have rows. `dates` are each one's `first_seen`, `expires` and `seen`."""
    order = np.argsort(people)
    rows = zip(*(column[order].tolist() for column in (people, *dates)), strict=True)
    db.executemany(f"INSERT INTO people VALUES (?, ?, ?, ?) {_KEEP_BOTH}", rows)


def record_tokens(db: sqlite3.Connection, tokens: Iterable[tuple[str, bytes, int, float, float]]) -> None:
    """Store link tokens, each as its host, value, person, `expires` and `seen`."""
    insert = "INSERT INTO tokens VALUES (?, ?, ?, ?, ?)"
    db.executemany(f"{insert} ON CONFLICT (host, value, person) DO UPDATE {_LATER}", tokens)


def record_sensitive(db: sqlite3.Connection, visits: Iterable[tuple[int, int, float, float]]) -> None:
    """Store sensitive visits, each as its person, category, `expires` and `seen`. The hour is not kept."""
    insert = f"INSERT INTO sensitive VALUES (?1, ?2, ?3 - ?4 % {DAY}, ?4 - ?4 % {DAY})"
    db.executemany(f"{insert} ON CONFLICT (person, category) DO UPDATE {_LATER}", visits)


def merge(db: sqlite3.Connection, pairs: Sequence[tuple[int, int]]) -> None:
    """Make each pair's first person part of its second. Their rows stay filed under the old number."""
    for statement in (
        "INSERT INTO merges (absorbed, surviving) VALUES (?1, ?2)",
        "UPDATE identifiers SET person = ?2 WHERE person = ?1",
        f"INSERT INTO people SELECT ?2, first_seen, expires, seen FROM people WHERE person = ?1 {_KEEP_BOTH}",
    ):
        db.executemany(statement, pairs)
    db.execute(f"DELETE FROM people WHERE person IN {ASKED}", (listed([pair[0] for pair in pairs]),))


def filed_under(db: sqlite3.Connection, people: Integers) -> tuple[Integers, Integers]:
    """Pairs of an index in `people` and a number under which that person's rows may be filed."""
    indexes = np.arange(len(people))
    if db.execute("SELECT 1 FROM merges LIMIT 1").fetchone() is None:
        return indexes, people
    tables = """json_each(?) CROSS JOIN identifiers ON person = value
        WHERE serial = person OR serial IN (SELECT absorbed FROM merges)"""
    found, numbers = columns(db, ("key", "serial"), tables, listed(people))
    return found, numbers
