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
from shared.arrays import Flags, Integers
from shared.storage import sqlite
from shared.storage.sqlite import transaction
from shared.wire.hashing import HASH_BYTES, SaltedHash

SCHEMA = """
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
    def __init__(self, folder: Path) -> None:
        self.path = folder / "matches.db"

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if not sqlite.is_sound(self.path):
            sqlite.create(self.path, SCHEMA)

    def reach(self) -> int:
        """Every identifier up to this serial number is cached."""
        with transaction(self.path) as db:
            return int(db.execute("SELECT reach FROM cache").fetchone()[0])

    def use_key(self, store_key: bytes) -> None:
        """Empty the cache if the store has rotated its key."""
        with transaction(self.path, write=True) as db:
            if db.execute(
                "UPDATE cache SET store_key = ?1, reach = 0 WHERE store_key != ?1", (store_key,)
            ).rowcount:
                db.execute("DELETE FROM hashes")
                db.execute("DELETE FROM arrivals")

    def add(self, serials: Iterable[tuple[SaltedHash, int]], *, reach: int) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany(f"INSERT INTO arrivals VALUES (substr(?, 1, {_KEPT_BYTES}), ?)", serials)
            db.execute("UPDATE cache SET reach = max(reach, ?)", (reach,))
            _index_arrivals(db, least=_MAX_ARRIVALS)

    def drop_erased(self, serials: Sequence[int], logs: LogStore) -> None:
        """For after `add`: an erasure that came while these were being hashed found nothing to delete."""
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
        with transaction(self.path) as db:
            return int(db.execute("SELECT matched FROM cache").fetchone()[0])

    def raise_total(self, least: int) -> None:
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE cache SET matched = max(matched, ?)", (least,))

    def forget(self, numbers: Sequence[int]) -> None:
        """`numbers` are serials; a person's number is the serial of their first identifier.

        The running total stays: what the store has learnt, it has learnt.
        """
        if not numbers:  # spares a scan of the whole cache
            return
        with transaction(self.path, write=True) as db:
            for table, column in (("hashes", "serial"), ("arrivals", "serial"), ("matched", "person")):
                db.execute(
                    f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))",
                    (json.dumps(numbers),),
                )


def _index_arrivals(db: sqlite3.Connection, *, least: int) -> None:
    if db.execute("SELECT coalesce(max(rowid), 0) >= ? FROM arrivals", (least,)).fetchone()[0]:
        db.execute("PRAGMA temp_store = MEMORY")  # or the sort would write hashes outside the state
        db.execute("INSERT OR REPLACE INTO hashes SELECT * FROM arrivals ORDER BY hash")
        db.execute("DELETE FROM arrivals")
