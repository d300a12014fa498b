"""Brings a log store of an older format up to date."""

import math
import sqlite3
import time
from pathlib import Path

from collator_service.logs.storage import blocklist, identifiers
from shared.conditions import DAY, now
from shared.storage.clock import SETTLING_SECONDS, Clock


def from_1(db: sqlite3.Connection, parts_folder: Path, clock: Clock) -> None:
    """Rows keep their expiry dates, and count as not screened. Blocked IDs become tags."""
    blocked = db.execute("SELECT digest, serial FROM blocked").fetchall()
    for statement in (
        "DROP TABLE blocked",
        *blocklist.SCHEMA.split(";"),
        identifiers.SENSITIVE_SCHEMA,
        "ALTER TABLE totals ADD first_expiry REAL",
        "ALTER TABLE totals ADD blocked INTEGER DEFAULT 0",
        "UPDATE totals SET first_expiry = (SELECT min(expires) FROM people)",
        "CREATE TEMP TABLE ingests (expires REAL PRIMARY KEY, seen REAL)",
    ):
        db.execute(statement)
    blocklist.add(db, (digest for digest, _ in blocked))
    # An erasure may have been killed before it reached the draws and caches.
    db.executemany("INSERT INTO erasing (serial) VALUES (?)", ((serial,) for _, serial in blocked if serial))
    for (fingerprint,) in db.execute("SELECT fingerprint FROM ingested").fetchall():
        blocklist.record_region(db, fingerprint.rpartition(" ")[2].removeprefix("None"))

    # Format 1 kept no time of ingest. It lies whole days before the expiry, and before the part's file.
    for name, expires in db.execute("SELECT name, expires FROM parts").fetchall():
        file = parts_folder / f"{name}.rows.parquet"
        written = now() - (max(0, time.time() - file.stat().st_mtime) if file.exists() else 0)
        days = max(1, math.ceil((expires - written - SETTLING_SECONDS) / DAY))
        db.execute("INSERT OR IGNORE INTO ingests VALUES (?, ?)", (expires, expires - days * DAY))
    for table in ("parts", "ingested", "stamps", "people", "tokens"):
        db.execute(f"ALTER TABLE {table} ADD seen REAL")
        ingested = f"SELECT seen FROM ingests WHERE ingests.expires = {table}.expires"
        db.execute(f"UPDATE {table} SET seen = coalesce(({ingested}), min(expires, ?))", (now(),))
    db.execute("ALTER TABLE parts ADD oldest INTEGER")
    db.execute("ALTER TABLE parts ADD screened TEXT NOT NULL DEFAULT ''")
    clock.start(min(now(), db.execute("SELECT max(seen) FROM ingests").fetchone()[0] or now()))
