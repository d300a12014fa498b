"""Taking rows out: each part that holds one is written again without it, and keeps its expiry."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from collator_service.logs.storage import identifiers, parts
from collator_service.logs.storage.identifiers import ASKED, listed
from collator_service.logs.storage.manifest import Manifest, Part, add_part
from collator_service.logs.terms.deny import Denied
from shared.progress import Progress
from shared.recipe.options import Signal
from shared.tables.workspace import Workspace

_TERMS_AT_ONCE = 100_000


def erase_people(
    manifest: Manifest, db: sqlite3.Connection, numbers: Sequence[int], progress: Progress
) -> None:
    with parts.engine(manifest.scratch) as space:
        space.load("erased", {"person": np.array(numbers, np.int64)})
        _erase(manifest, db, space, "person IN (FROM erased)", progress)


def erase_terms(manifest: Manifest, db: sqlite3.Connection, denied: Denied, progress: Progress) -> int:
    """Remove the rows that the deny-list would have kept out, and return how many."""
    hosts = [host for (host,) in db.execute("SELECT DISTINCT host FROM tokens")]
    db.executemany(
        "DELETE FROM tokens WHERE host = ?", zip(h for h in hosts if denied.covers(Signal.HOST, h))
    )
    if not (stored := manifest.parts(db)):
        return 0
    with parts.engine(manifest.scratch) as space:
        terms = parts.parquet(part.terms for part in stored)
        for signal in Signal:
            found = space.db.execute(f"SELECT DISTINCT key, text FROM {terms} WHERE signal = '{signal}'")
            keys: list[int] = []
            while batch := found.fetchmany(_TERMS_AT_ONCE):
                keys += (key for key, text in batch if denied.covers(signal, text))
            space.load(f"denied_{signal}", {"key": np.array(keys, np.int64)})
        doomed = " OR ".join(f"coalesce({signal} IN (FROM denied_{signal}), false)" for signal in Signal)
        theirs = f"SELECT DISTINCT person FROM {parts.parquet(part.rows for part in stored)} WHERE {doomed}"
        numbers = [number for (number,) in space.run(theirs)]
        removed = _erase(manifest, db, space, doomed, progress)
        if removed:
            _recount(manifest, db, space, numbers)
    return removed


def _erase(
    manifest: Manifest, db: sqlite3.Connection, space: Workspace, doomed: str, progress: Progress
) -> int:
    stored, removed = manifest.parts(db), 0
    for done, part in enumerate(stored):
        progress("Erasing rows", done / len(stored))
        removed += _rewrite(manifest, db, space, part, doomed)
    return removed


def _rewrite(manifest: Manifest, db: sqlite3.Connection, space: Workspace, part: Part, doomed: str) -> int:
    rows = parts.parquet([part.rows])
    [(count,)] = space.run(f"SELECT count(*) FROM {rows} WHERE {doomed}")
    if count:
        successor = manifest.new_part(part.expires)
        in_order = space.db.sql(f"FROM {rows} WHERE NOT ({doomed}) ORDER BY person")
        kept = in_order.to_arrow_table(parts.ROWS_PER_GROUP)
        space.db.register("kept", kept)
        is_used = " ".join(
            f"WHEN '{s}' THEN key IN (SELECT {s} FROM kept WHERE {s} NOT NULL)" for s in Signal
        )
        terms = space.db.sql(f"FROM {parts.parquet([part.terms])} WHERE CASE signal {is_used} END")
        db.execute("DELETE FROM parts WHERE name = ?", (part.stem.name,))
        add_part(db, successor, parts.write(successor, kept.to_batches(), terms.to_arrow_table()))
    return int(count)


def _recount(manifest: Manifest, db: sqlite3.Connection, space: Workspace, numbers: list[int]) -> None:
    """People who lost rows may now expire sooner, or have no rows left."""
    people = np.unique(identifiers.people_of(db, numbers))
    indexes, filed = identifiers.filed_under(db, people)
    space.load("affected", {"person": filed, "today": people[indexes]})
    db.execute(f"UPDATE people SET expires = 0 WHERE person IN {ASKED}", (listed(people),))
    for part in manifest.parts(db):
        left = space.run(
            f"SELECT DISTINCT today FROM {parts.parquet([part.rows])} JOIN affected USING (person)"
        )
        db.executemany(f"UPDATE people SET expires = max(expires, {part.expires!r}) WHERE person = ?", left)
    db.execute(f"DELETE FROM people WHERE person IN {ASKED} AND expires = 0", (listed(people),))
