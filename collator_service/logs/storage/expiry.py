"""When stored things expire.

Everything that comes from a row has the time from which its retention counts, `seen`, and its end, `expires`.
Readers pass over what has expired by the system's clock. Only the guarded clock deletes.
"""

import sqlite3

from shared.runtime import events
from shared.storage.clock import SETTLING_SECONDS, Reading

EXPIRING = ("parts", "ingested", "people", "tokens", "sensitive")
_DATED = (*EXPIRING, "stamps")


def enforce(db: sqlite3.Connection, present: Reading) -> None:
    """Delete what has certainly expired, and date back what was stored while the clock ran ahead."""
    if not present.is_settled:
        events.event("clock_in_doubt", seconds=round(present.latest - present.earliest))
    ahead = present.latest + SETTLING_SECONDS
    if present.is_settled and db.execute("SELECT 1 FROM ingested WHERE seen > ?", (ahead,)).fetchone():
        today = int(present.latest)
        for table in _DATED:
            db.execute(
                f"UPDATE {table} SET expires = expires - seen + ?1, seen = ?1 WHERE seen > ?1", (today,)
            )
        db.execute("UPDATE parts SET oldest = ?1 WHERE oldest > ?1", (today,))
        db.execute("UPDATE people SET first_seen = ?1 WHERE first_seen > ?1", (today,))
    for table in EXPIRING:
        count = db.execute(f"DELETE FROM {table} WHERE expires <= ?", (present.earliest,)).rowcount
        if count and table == "parts":
            events.event("logs_expired", parts=count)


def shorten(db: sqlite3.Connection, retention: int) -> None:
    """Keep nothing for more than `retention` seconds. Parts that are cut short expire row by row."""
    longer = "WHERE expires - seen > ?1 + 1"
    db.execute(f"UPDATE parts SET oldest = coalesce(oldest, 0) {longer}", (retention,))
    for table in _DATED:
        db.execute(f"UPDATE {table} SET expires = seen + ?1 {longer}", (retention,))
