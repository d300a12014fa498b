"""Takes rows out: each part that holds one is written again without it, and keeps its expiry."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from collator_service.logs.storage import expiry, identifiers, parts, screening
from collator_service.logs.storage.manifest import Manifest, Part, add_part
from collator_service.logs.terms.deny import DENIED, Denied
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.workspace import Workspace


def erase_people(
    manifest: Manifest, db: sqlite3.Connection, numbers: Sequence[int], progress: Progress
) -> None:
    """Remove the rows that are filed under these numbers."""
    stored = manifest.parts(db)
    with parts.engine(manifest.scratch) as space:
        space.load("erased", {"person": np.array(numbers, np.int64)})
        for done, part in enumerate(stored):
            progress("Erasing rows", done / len(stored))
            _rewrite(manifest, db, space, part, "person IN (FROM erased)")


def erase_expired(manifest: Manifest, db: sqlite3.Connection, due: Sequence[Part], moment: float) -> None:
    """Remove the expired rows of parts that also hold live ones."""
    with parts.engine(manifest.scratch) as space:
        for part in due:
            _rewrite(manifest, db, space, part, f"NOT {part.is_live(moment)}")


def purge(
    manifest: Manifest, db: sqlite3.Connection, denied: Denied, retention: int | None, progress: Progress
) -> int:
    """Remove what today's lists and retention would have kept out. Returns how many live rows that was."""
    hosts = [host for (host,) in db.execute("SELECT DISTINCT host FROM tokens")]
    is_denied = denied.reasons(Signal.HOST, hosts) & DENIED
    db.executemany("DELETE FROM tokens WHERE host = ?", ((hosts[at],) for at in np.flatnonzero(is_denied)))
    present, before, removed = manifest.clock.read(), {part.stem: part for part in manifest.parts(db)}, 0
    if retention:
        expiry.shorten(db, retention)
    stored = manifest.parts(db)
    unscreened = [part for part in stored if part.screened != denied.fingerprint]
    changed = [part for part in stored if part in unscreened or part != before[part.stem]]
    with parts.engine(manifest.scratch) as space:
        screening.load_listed(space, unscreened, denied)
        db.execute("UPDATE parts SET screened = ?", (denied.fingerprint,))
        for done, part in enumerate(changed):
            progress("Erasing rows", done / len(changed))
            rows, doomed = parts.parquet([part.rows]), f"NOT {part.is_live(present.earliest)}"
            if part in unscreened:
                doomed += f" OR {screening.IS_LISTED}"
                visits = f"person, category, {_dates(part)} FROM {screening.sensitive_visits(rows)}"
                identifiers.record_sensitive(db, space.run(f"SELECT {visits} GROUP BY ALL"))
            was_live = before[part.stem].is_live(present.earliest)
            removed += space.run(f"SELECT count(*) FROM {rows} WHERE ({doomed}) AND {was_live}")[0][0]
            _rewrite(manifest, db, space, part._replace(screened=denied.fingerprint), doomed)
        if changed:
            _recount(manifest, db, space)
    expiry.enforce(db, present)
    return int(removed)


def _rewrite(manifest: Manifest, db: sqlite3.Connection, space: Workspace, part: Part, doomed: str) -> None:
    rows = parts.parquet([part.rows])
    if space.run(f"SELECT 1 FROM {rows} WHERE {doomed} LIMIT 1"):
        in_order = space.db.sql(f"FROM {rows} WHERE NOT ({doomed}) ORDER BY person")
        kept = in_order.to_arrow_table(parts.ROWS_PER_GROUP)
        space.db.register("kept", kept)
        is_used = " ".join(
            f"WHEN '{s}' THEN key IN (SELECT {s} FROM kept WHERE {s} NOT NULL)" for s in Signal
        )
        terms = space.db.sql(f"FROM {parts.parquet([part.terms])} WHERE CASE signal {is_used} END")
        db.execute("DELETE FROM parts WHERE name = ?", (part.stem.name,))
        part = part._replace(stem=manifest.new_stem())
        add_part(db, part, parts.write(part, kept.to_batches(), terms.to_arrow_table()))
    if part.oldest is not None:
        [(oldest,)] = space.run(
            f"SELECT least(min(time), {int(part.seen)}) FROM {parts.parquet([part.rows])}"
        )
        db.execute("UPDATE parts SET oldest = ?1 WHERE name = ?2 AND oldest != ?1", (oldest, part.stem.name))


def _recount(manifest: Manifest, db: sqlite3.Connection, space: Workspace) -> None:
    """People who lost rows may now expire sooner, or have no rows left."""
    space.run("CREATE TABLE remaining (person BIGINT, expires DOUBLE, seen DOUBLE)")
    for part in manifest.parts(db):
        rows = parts.parquet([part.rows])
        space.run(f"INSERT INTO remaining SELECT person, {_dates(part)} FROM {rows} GROUP BY person")
    latest = space.db.execute("SELECT person, max(expires), max(seen) FROM remaining GROUP BY person")
    numbers, expires, seen = map(np.asarray, latest.fetchnumpy().values())
    db.execute("UPDATE people SET expires = 0, seen = 0")
    identifiers.record_rows(db, identifiers.people_of(db, numbers), seen.astype(np.int64), expires, seen)


def _dates(part: Part) -> str:
    """SQL for `expires` and `seen` of a group of the part's rows."""
    own = "NULL" if part.oldest is None else "time"
    seen = f"max(least({own}, {part.seen!r}::DOUBLE))"
    return f"{seen} + {part.retention}, {seen}"
