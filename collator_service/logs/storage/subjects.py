"""Finds the person whom an operator names, and all that the store holds about them."""

import sqlite3
from typing import Any

import numpy as np

from collator_service.logs.reports import CATEGORIES
from collator_service.logs.storage import identifiers
from collator_service.logs.storage.identifiers import ASKED, NOBODY, listed
from collator_service.logs.storage.manifest import Manifest
from shared.errors import InputError
from shared.identity import identifier, known_keys, normalize
from shared.recipe.options import Signal
from shared.utc import format_utc


def digests_of(db: sqlite3.Connection, raw: str, phone_region: str | None, line: int) -> list[bytes]:
    """Return what an ID may be stored as. With no `phone_region`, each that the store has used is tried."""
    if not (keys := known_keys(raw, phone_region)):
        raise InputError(f"ID number {line} is empty or names nobody. Take it off the list.")
    as_given: list[bytes] = [*map(identifier, keys)]
    # Bare digits that are somebody's own ID do not stand for a stranger's phone.
    if phone_region or (keys[0].isdigit() and identifiers.find(db, as_given)[0] != NOBODY):
        return as_given
    regions = db.execute("SELECT region FROM phone_regions").fetchall()
    phones: list[bytes] = [identifier(k) for k in {normalize(raw, *r) for r in regions} - {*keys} if k]
    people = identifiers.find(db, phones)
    if len(set(people.tolist()) - {NOBODY}) > 1:
        raise InputError(f"ID number {line} is a known phone in two countries. Write it with its + code.")
    return as_given + ([phones[at] for at in np.flatnonzero(people != NOBODY)] or phones)


def held_about(manifest: Manifest, db: sqlite3.Connection, people: list[int]) -> dict[str, Any]:
    """Return everything that is stored under these people, also what has expired and awaits deletion."""
    from collator_service.logs.storage.parts import engine, parquet

    ids = db.execute(f"SELECT serial, digest FROM identifiers WHERE person IN {ASKED}", (listed(people),))
    serials = dict(ids)
    theirs, asked = f"WHERE person IN {ASKED}", (listed(list(serials)),)
    rows = []
    with engine(None) as space:
        space.load("asked", {"person": np.array(list(serials), np.int64)})
        for part in manifest.parts(db):
            terms = parquet([part.terms])
            texts = ", ".join(f"(SELECT any_value(text) FROM {terms} WHERE key = {s})" for s in Signal)
            found = f"SELECT time, {texts} FROM {parquet([part.rows])} SEMI JOIN asked USING (person)"
            for time, *words in space.run(found):
                own = part.expires if time is None or part.oldest is None else time + part.retention
                row = {"time": time and format_utc(time), **dict(zip(map(str, Signal), words, strict=True))}
                rows.append(row | {"expires": format_utc(min(own, part.expires))})
    visits = db.execute(f"SELECT category, seen, expires FROM sensitive {theirs}", asked)
    tokens = db.execute(f"SELECT host, value, expires FROM tokens {theirs}", asked)
    return {
        "identifiers": [{"number": serial, "digest": digest.hex()} for serial, digest in serials.items()],
        "rows": sorted(rows, key=lambda row: row["time"] or ""),
        "sensitive": [
            {"category": CATEGORIES[n], "last_day": format_utc(seen)[:10], "expires": format_utc(expires)}
            for n, seen, expires in visits
        ],
        "link_tokens": [{"host": h, "token": t.hex(), "expires": format_utc(e)} for h, t, e in tokens],
    }
