"""Who is forgotten.

A forgotten ID is kept only as a tag: the HMAC of its digest under this store's random key. The tags match no
list of hashed addresses from elsewhere, and nothing says which of them were one person's.
"""

import hmac
import os
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from collator_service.logs.reports import Forgotten
from collator_service.logs.storage import identifiers
from collator_service.logs.storage.identifiers import ASKED, listed

SCHEMA = """
CREATE TABLE blocked (tag BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE blocking_keys (key BLOB PRIMARY KEY) WITHOUT ROWID;
-- Identifiers whose draws and cached hashes have yet to be erased. It is empty between commands.
CREATE TABLE erasing (serial INTEGER UNIQUE, digest BLOB UNIQUE, person INTEGER);
CREATE TABLE phone_regions (region TEXT PRIMARY KEY) WITHOUT ROWID
"""


class Blocklist(NamedTuple):
    """The tags, and the keys under which they were made. A restore can bring a second key."""

    keys: list[bytes]
    tags: frozenset[bytes]
    size: int
    """How many IDs are blocked. One may have a tag under each key."""

    def blocks(self, digest: bytes) -> bool:
        """Whether this ID was forgotten."""
        return bool(self.keys) and any(_tag(key, digest) in self.tags for key in self.keys)


def load(db: sqlite3.Connection) -> Blocklist:
    """Read the whole list."""
    keys = [key for (key,) in db.execute("SELECT key FROM blocking_keys")]
    tags = frozenset(tag for (tag,) in db.execute("SELECT tag FROM blocked"))
    return Blocklist(keys, tags, *db.execute("SELECT blocked FROM totals").fetchone())


def extend(db: sqlite3.Connection, more: Blocklist) -> None:
    """Add keys and tags. All tags are written anew in order, or their places on disk would link them."""
    db.executemany("INSERT OR IGNORE INTO blocking_keys VALUES (?)", zip(more.keys))
    if not more.tags <= (tags := load(db).tags):
        db.execute("UPDATE totals SET blocked = max(blocked, ?)", (more.size,))
        db.execute("DELETE FROM blocked")
        db.executemany("INSERT INTO blocked VALUES (?)", zip(sorted(tags | more.tags)))


def add(db: sqlite3.Connection, digests: Iterable[bytes]) -> None:
    """Block these IDs."""
    known = load(db)
    if new := [digest for digest in digests if not known.blocks(digest)]:
        key = known.keys[0] if known.keys else os.urandom(32)
        extend(db, Blocklist([key], frozenset(_tag(key, digest) for digest in new), known.size + len(new)))


def forget(db: sqlite3.Connection, digests: Sequence[bytes]) -> Forgotten:
    """Remove and block whoever has one of these IDs. Until `finish`, a repeat gives the same answer."""
    theirs = f"FROM identifiers WHERE person IN {ASKED}"
    people = (listed(identifiers.find(db, digests)),)
    db.execute(f"REPLACE INTO erasing SELECT serial, digest, person {theirs}", people)
    db.executemany("INSERT OR IGNORE INTO erasing (digest) VALUES (?)", zip(digests))
    # The whole value goes: without this person, a link that two people followed would name the other.
    their_tokens = f"SELECT value FROM tokens WHERE person IN (SELECT serial {theirs})"
    db.execute(f"DELETE FROM tokens WHERE value IN ({their_tokens})", people)
    db.execute(f"DELETE FROM sensitive WHERE person IN (SELECT serial {theirs})", people)
    db.execute(f"DELETE FROM people WHERE person IN {ASKED}", people)
    db.execute(f"DELETE {theirs}", people)
    forgotten = unfinished(db, set(digests))
    add(db, forgotten.digests)
    return forgotten


def unfinished(db: sqlite3.Connection, asked: Collection[bytes] | None = None) -> Forgotten:
    """Return the erasures that await `finish`: all, or those of the people with these IDs."""
    rows = db.execute("SELECT serial, digest, person FROM erasing").fetchall()
    if asked is not None:
        people = {person for _, digest, person in rows if person and digest in asked}
        rows = [row for row in rows if row[1] in asked or row[2] in people]
    serials, digests, persons = (sorted({row[column] for row in rows} - {None}) for column in range(3))
    return Forgotten(persons, serials, digests)


def finish(db: sqlite3.Connection, forgotten: Forgotten) -> None:
    """Drop the last record of who these people were."""
    db.execute(f"DELETE FROM erasing WHERE serial IN {ASKED}", (listed(forgotten.serials),))
    db.executemany("DELETE FROM erasing WHERE digest = ?", zip(forgotten.digests))


def record_region(db: sqlite3.Connection, region: str | None) -> None:
    """Remember a region under which phones were read, so that `forget` can read them the same way."""
    if region:
        db.execute("INSERT OR IGNORE INTO phone_regions VALUES (?)", (region.upper(),))


def _tag(key: bytes, digest: bytes) -> bytes:
    return hmac.digest(key, digest, "sha256")
