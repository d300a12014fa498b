"""What a store keeps between runs: one SQLite file that only its owner can read."""

import json
import sqlite3
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from shared import conditions
from shared.errors import StateError
from shared.identity import Identifier, identifier
from shared.recipe.hyperparameters import Settings
from shared.storage import sqlite
from shared.storage.clock import Clock
from shared.storage.sqlite import query, transaction
from shared.storage.state_dir import Format
from shared.wire.hashing import SaltedHash
from shared.wire.invite import Partnership

FORMAT = Format("store agent", version=2, made_by="store-agent join")

_ALLOWANCE = "CREATE TABLE allowance (first INTEGER, monthly INTEGER, since REAL, spent INTEGER NOT NULL)"
"""What is null is set by the first matching."""

SCHEMA = f"""
PRAGMA user_version = 1;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE hashes (identifier BLOB PRIMARY KEY, hash BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE erased (identifier BLOB PRIMARY KEY) WITHOUT ROWID;
{_ALLOWANCE};
INSERT INTO allowance (spent) VALUES (0)"""


class AgentState:
    """An open state directory. One in an older format is upgraded as it is opened."""

    def __init__(self, root: Path) -> None:
        FORMAT.require(root)
        self.root, self.path = root, root / "agent.db"
        busy = f"An older `store-agent` is using {root}. Let it end, so that the state can be upgraded."
        migrate = partial(sqlite.migrate, self.path, {0: _from_format_1})
        FORMAT.upgrade(root, migrate, lock=self.lock("collator"), busy=busy)

    @classmethod
    def open_or_create(cls, root: Path) -> AgentState:
        """Open a state, or make one that has no partnership yet."""
        if not FORMAT.exists(root):
            with FORMAT.creating(root):
                sqlite.create(root / "agent.db", SCHEMA)
                Clock(root).start(conditions.now())
        state = cls(root)
        if state.recall("matching_key") is None:
            state.rotate_key()
        return state

    def lock(self, name: str) -> Path:
        """The file of a named lock."""
        return self.root / f"{name}.lock"

    def recall(self, name: str) -> Any:
        """A fact that `remember` kept, or None."""
        rows = query(self.path, "SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def remember(self, **facts: object) -> None:
        """Keep facts as JSON, all or none."""
        with transaction(self.path, write=True) as db:
            db.executemany(
                "INSERT OR REPLACE INTO facts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in facts.items()]
            )

    def partnership(self, *, even_if_left: bool = False) -> Partnership:
        """What was agreed with the collator. Raises StateError if the store has none."""
        stored = self.recall("partnership")
        if stored is None:
            raise StateError(f"{self.root} has not joined a collator yet. Run `store-agent join`.")
        if self.recall("left") and not even_if_left:
            raise StateError(
                "This store has left its collator. Train with --alone, or join again with a new invite."
            )
        return Partnership.from_dict(stored)

    def save_partnership(self, partnership: Partnership, **facts: object) -> None:
        """Keep a partnership and other `facts`, all or none."""
        self.remember(partnership=partnership.to_dict(), **facts)

    def matching_key(self) -> bytes:
        """The secret behind this store's hashes. It never leaves."""
        return bytes.fromhex(self.recall("matching_key"))

    def rotate_key(self) -> None:
        """Make a new matching key. The collator must ask about everyone again, so the allowance refills."""
        key = conditions.secret(f"matching key after {self.recall('matching_key')}")
        with transaction(self.path, write=True) as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES ('matching_key', ?)", (json.dumps(key.hex()),))
            db.execute("DELETE FROM hashes")
            db.execute("UPDATE allowance SET spent = 0")

    def cached_hashes(self) -> dict[Identifier, SaltedHash]:
        """The customers' hashes under the present key."""
        with transaction(self.path) as db:
            return dict(db.execute("SELECT identifier, hash FROM hashes"))

    def cache_hashes(self, pairs: Iterable[tuple[Identifier, SaltedHash]]) -> None:
        """Keep hashes, except those of erased customers."""
        with transaction(self.path, write=True) as db:
            db.executemany(
                "INSERT OR REPLACE INTO hashes SELECT ?1, ?2 WHERE ?1 NOT IN erased", sorted(pairs)
            )

    def models(self) -> list[Path]:
        """The files that `train` has written, if they are still there."""
        return [path for path in map(Path, self.recall("models") or ()) if path.exists()]

    def erased(self) -> set[Identifier]:
        """The digests of the erased customers' IDs."""
        return {digest for (digest,) in query(self.path, "SELECT identifier FROM erased")}

    def erased_among(self, keys: Iterable[str]) -> list[str]:
        """Those of these normalised IDs that have been erased."""
        erased = self.erased()
        return [key for key in keys if identifier(key) in erased] if erased else []

    def erase(self, identifiers: list[Identifier]) -> None:
        """Add customers to the erasure list, and drop their hashes."""
        with transaction(self.path, write=True) as db:
            db.executemany("INSERT OR IGNORE INTO erased VALUES (?)", zip(identifiers))
            db.executemany("DELETE FROM hashes WHERE identifier = ?", zip(identifiers))


def _from_format_1(db: sqlite3.Connection) -> None:
    """Name the tuned settings, and size the allowance from what the collator has asked so far."""
    facts = {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM facts")}
    if tuned := facts.get("tuned"):
        tuned["settings"] = Settings.from_numbers(tuned["settings"]).to_dict()
        db.execute("UPDATE facts SET value = ? WHERE name = 'tuned'", (json.dumps(tuned),))

    since, spent = db.execute("SELECT since, spent FROM allowance").fetchone() or (None, 0)
    chosen = facts.get("chosen_allowance") or {}
    first, monthly = chosen.get("first"), chosen.get("monthly")
    if first is None or monthly is None:  # an allowance that the operator set in full stays as it is
        first, since = (max(first or 0, spent), max(since or 0, conditions.now())) if spent else (first, None)
    db.execute("DELETE FROM facts WHERE name = 'chosen_allowance'")
    db.execute("DROP TABLE allowance")
    db.execute(_ALLOWANCE)
    db.execute("INSERT INTO allowance VALUES (?, ?, ?, ?)", (first, monthly, since, spent))
