"""One partner's matches: the salted hash of each of the collator's identifiers, and who has been matched.

Identifiers have ascending serial numbers, so one number says how far the cache reaches. New hashes are
appended, and indexed in bulk by the next lookup at the latest. Page by page, each would rewrite the index.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from collator_service.logs.store import LogStore
from shared import conditions
from shared.arrays import Flags, Integers
from shared.storage import sqlite
from shared.storage.sqlite import query, transaction
from shared.wire.hashing import HASH_BYTES, SaltedHash

_CAP_SCHEMA = """
CREATE TABLE cap (size INTEGER, since REAL, counted INTEGER NOT NULL, turned_away INTEGER NOT NULL);
INSERT INTO cap VALUES (NULL, NULL, 0, 0);
CREATE TABLE uploaded (hash BLOB PRIMARY KEY) WITHOUT ROWID;  -- counted under the store's present key
CREATE TABLE carried (serial INTEGER PRIMARY KEY)  -- counted under an earlier key
"""
SCHEMA = f"""
PRAGMA user_version = 1;
{_CAP_SCHEMA};
CREATE TABLE cache (store_key BLOB NOT NULL, reach INTEGER NOT NULL, matched INTEGER NOT NULL);
INSERT INTO cache VALUES (x'', 0, 0);
CREATE TABLE hashes (hash BLOB PRIMARY KEY, serial INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE arrivals (hash BLOB NOT NULL, serial INTEGER NOT NULL);
CREATE TABLE matched (person INTEGER PRIMARY KEY)"""

UNMATCHED = -1
_KEPT_BYTES = 16
"""Of each hash. 128 bits do not collide."""
_LOOKUP_ROWS = 10_000
_MAX_ARRIVALS = 500_000


class Matches:
    """The database in one partner's folder."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "matches.db"

    def create(self) -> None:
        """Make the database, unless it exists."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if not sqlite.is_sound(self.path):
            sqlite.create(self.path, SCHEMA)

    def reach(self) -> int:
        """The serial number up to which every identifier is cached."""
        return int(query(self.path, "SELECT reach FROM cache")[0][0])

    def serials_after(self, reach: int) -> set[int]:
        """The serial numbers above `reach` that are cached too, from pages answered out of order."""
        cached = "SELECT serial FROM (SELECT * FROM hashes UNION ALL SELECT * FROM arrivals)"
        return {serial for (serial,) in query(self.path, f"{cached} WHERE serial > ?", reach)}

    def use_key(self, store_key: bytes) -> None:
        """Empty the cache if the store has rotated its key.

        The count of uploaded IDs stays. Those that the collator holds too need not be counted again.
        """
        with transaction(self.path, write=True) as db:
            if db.execute(
                "UPDATE cache SET store_key = ?1, reach = 0 WHERE store_key != ?1", (store_key,)
            ).rowcount:
                _index_arrivals(db, least=1)
                db.execute(
                    "INSERT OR IGNORE INTO carried SELECT serial FROM uploaded "
                    f"CROSS JOIN hashes ON hashes.hash = substr(uploaded.hash, 1, {_KEPT_BYTES})"
                )
                db.execute("DELETE FROM uploaded")
                db.execute("DELETE FROM hashes")

    def add(self, serials: Iterable[tuple[SaltedHash, int]], *, reach: int) -> None:
        """Cache hashes with their identifiers' serial numbers."""
        with transaction(self.path, write=True) as db:
            db.executemany(f"INSERT INTO arrivals VALUES (substr(?, 1, {_KEPT_BYTES}), ?)", serials)
            db.execute("UPDATE cache SET reach = max(reach, ?)", (reach,))
            _index_arrivals(db, least=_MAX_ARRIVALS)

    def drop_erased(self, serials: Sequence[int], logs: LogStore) -> None:
        """After `add`, drop those who were erased while they were being hashed, and so were missed then."""
        self.forget(np.asarray(serials)[logs.people_of(serials) == UNMATCHED].tolist())

    def serials_of(self, hashes: bytes) -> Integers:
        """The serial number behind each hash of a run, or UNMATCHED."""
        serials = np.full(len(hashes) // HASH_BYTES, UNMATCHED)
        with transaction(self.path, write=True) as db:
            _index_arrivals(db, least=1)
        with transaction(self.path) as db:
            for first in range(0, len(serials), _LOOKUP_ROWS):
                run = hashes[first * HASH_BYTES : (first + _LOOKUP_ROWS) * HASH_BYTES]
                found = db.execute(
                    "WITH RECURSIVE rows(row) AS (SELECT 0 UNION ALL SELECT row + 1 FROM rows LIMIT ?1) "
                    "SELECT row, serial FROM rows CROSS JOIN hashes ON hash = substr(?2, row * ?3 + 1, ?4)",
                    (len(run) // HASH_BYTES, run, HASH_BYTES, _KEPT_BYTES),
                ).fetchall()
                if found:
                    rows, values = np.array(found).T
                    serials[first + rows] = values
        return serials

    def admit(self, people: Integers, cap: int) -> tuple[Flags, bool]:
        """Count distinct `people` against the running cap: who is within it, and whether it is now full.

        Past the cap a new person is simply unmatched. A refusal instead would tell the store, at no
        cost, whether the collator knows that person.
        """
        with transaction(self.path, write=True) as db:
            (total,) = db.execute("SELECT matched FROM cache").fetchone()
            unseen = db.execute(
                "SELECT value FROM json_each(?) WHERE value NOT IN matched", (json.dumps(people.tolist()),)
            ).fetchall()
            room = max(0, cap - total)
            db.executemany("INSERT INTO matched VALUES (?)", unseen[:room])
            total += len(unseen[:room])
            db.execute("UPDATE cache SET matched = ?", (total,))
        return ~np.isin(people, [person for (person,) in unseen[room:]]), total >= cap

    def matched_total(self) -> int:
        """How many people the store has ever matched."""
        return int(query(self.path, "SELECT matched FROM cache")[0][0])

    def has_any(self, serials: Sequence[int]) -> bool:
        """Whether the store has ever matched a person who has one of these identifiers."""
        matched = "SELECT 1 FROM json_each(?) WHERE value IN matched"
        return bool(query(self.path, matched, json.dumps(serials)))

    def keep_counts(self, newer: Matches) -> None:
        """Take the counts of the store's caps from a `newer` copy, so that a restore gives none back."""
        with transaction(newer.path) as source:
            store_key, matched = source.execute("SELECT store_key, matched FROM cache").fetchone()
            self.use_key(store_key)
            with transaction(self.path, write=True) as db:
                db.execute("UPDATE cache SET matched = max(matched, ?)", (matched,))
                db.execute(
                    "UPDATE cap SET (size, since, counted, turned_away) = (?, ?, max(counted, ?), ?)",
                    source.execute("SELECT * FROM cap").fetchone(),
                )
                db.executemany(
                    "INSERT OR IGNORE INTO uploaded VALUES (?)", source.execute("SELECT * FROM uploaded")
                )

    def forget(self, numbers: Sequence[int]) -> None:
        """Delete the identifiers with these serial numbers, and the people who are numbered after them.

        The running total stays: what the store has learnt, it has learnt.
        """
        if not numbers:  # spares a scan of the whole cache
            return
        with transaction(self.path, write=True) as db:
            _index_arrivals(db, least=1)
            gone, listed = "IN (SELECT value FROM json_each(?))", (json.dumps(numbers),)
            db.execute(
                f"DELETE FROM uploaded WHERE substr(hash, 1, {_KEPT_BYTES}) IN "
                f"(SELECT hash FROM hashes WHERE serial {gone})",
                listed,
            )
            for table, column in (("hashes", "serial"), ("carried", "serial"), ("matched", "person")):
                db.execute(f"DELETE FROM {table} WHERE {column} {gone}", listed)


def add_cap(db: sqlite3.Connection, *, size: int | None) -> None:
    """The migration from format 1, which counted no uploaded IDs."""
    for statement in _CAP_SCHEMA.split(";"):
        db.execute(statement)
    db.execute("UPDATE cap SET size = ?, since = ?", (size, conditions.now()))


def _index_arrivals(db: sqlite3.Connection, *, least: int) -> None:
    if db.execute("SELECT coalesce(max(rowid), 0) >= ? FROM arrivals", (least,)).fetchone()[0]:
        db.execute("PRAGMA temp_store = MEMORY")  # or the sort would write hashes outside the state
        db.execute("INSERT OR REPLACE INTO hashes SELECT * FROM arrivals ORDER BY hash")
        db.execute("DELETE FROM arrivals")
