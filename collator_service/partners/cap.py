"""The cap on the distinct IDs that one store may upload.

Each uploaded ID asks whether the collator knows that person, so each counts, matched or not. An ID past the
cap is treated as unknown.
"""

import math
import sqlite3
from dataclasses import dataclass

import numpy as np

from collator_service.partners.matches import Matches
from collator_service.partners.registry import Partner
from collator_service.state import State
from shared.arrays import Flags, Integers
from shared.conditions import DAY
from shared.storage.clock import Clock
from shared.storage.sqlite import transaction
from shared.wire import hashing

HEADROOM = 1.5
"""The cap starts at this many times the store's size."""
MONTHLY_GROWTH = 0.05
"""Every 30 days add this share of the store's size."""


@dataclass(frozen=True)
class Usage:
    """How much of its cap a store has used."""

    counted: int
    limit: int | None
    """None until the first upload, unless the terms give the store's size."""
    turned_away: int
    """The IDs of the latest upload that were past the cap."""


class Cap:
    """One store's cap. Its tables are in the store's `Matches`."""

    def __init__(self, state: State, partner: Partner) -> None:
        self._path, self._customers = Matches(partner.folder).path, partner.terms.customers
        self._now = Clock(state.logs).read()

    def usage(self) -> Usage:
        """Read the counts and today's limit."""
        with transaction(self._path) as db:
            counted, turned_away = db.execute("SELECT counted, turned_away FROM cap").fetchone()
            size, since = self._start(db)
        return Usage(counted, self._limit(size, since) if size else None, turned_away)

    def admit(self, hashes: bytes, serials: Integers) -> Flags:
        """Count an upload's new IDs, and return which of its rows are within the cap.

        `serials` has the collator's identifier for each hash. New IDs are let in by their order in the
        upload, so the choice says nothing about whom the collator knows.
        """
        rows = list(hashing.split(hashes, hashing.HASH_BYTES))
        with transaction(self._path, write=True) as db:
            size, since = self._start(db)
            size = size or len(set(rows))
            (counted,) = db.execute("SELECT counted FROM cap").fetchone()
            known = {hash for (hash,) in db.execute("SELECT hash FROM uploaded")}
            carried = {serial for (serial,) in db.execute("SELECT serial FROM carried")}
            new = {
                hash: serial for hash, serial in zip(rows, serials.tolist(), strict=True) if hash not in known
            }
            free = {serial: hash for hash, serial in new.items() if serial in carried}  # one hash each
            to_count = [hash for hash, serial in new.items() if free.get(serial) != hash]
            room = max(0, self._limit(size, since) - counted)
            turned_away = set(to_count[room:])
            db.executemany("DELETE FROM carried WHERE serial = ?", zip(free))
            db.executemany("INSERT INTO uploaded VALUES (?)", zip(sorted(new.keys() - turned_away)))
            db.execute(
                "UPDATE cap SET size = ?, since = ?, counted = ?, turned_away = ?",
                (size, since, counted + min(room, len(to_count)), len(turned_away)),
            )
        return np.array([hash not in turned_away for hash in rows])

    def _start(self, db: sqlite3.Connection) -> tuple[int | None, float]:
        """The store's size, and when the cap began to grow from it. A new size in the terms starts afresh."""
        size, since = db.execute("SELECT size, since FROM cap").fetchone()
        if size and self._customers in (None, size):
            return size, min(since, self._now.latest)
        return self._customers, self._now.latest

    def _limit(self, size: int, since: float) -> int:
        months = max(0, self._now.earliest - since) / (30 * DAY)
        return math.floor(size * (HEADROOM + MONTHLY_GROWTH * months))
