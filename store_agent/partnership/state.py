"""What a store keeps between runs: one SQLite file that only its owner can read."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shared import conditions
from shared.errors import StateError
from shared.identity import Identifier, identifier
from shared.modes import Matching, Release
from shared.storage import sqlite
from shared.storage.sqlite import transaction
from shared.storage.state_dir import Format
from shared.wire.certificates import Credential
from shared.wire.hashing import SaltedHash

FORMAT = Format("store agent", version=1, made_by="store-agent join")

SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE hashes (identifier BLOB PRIMARY KEY, hash BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE erased (identifier BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE allowance (
    first INTEGER NOT NULL, monthly INTEGER NOT NULL, since REAL NOT NULL, spent INTEGER NOT NULL
)"""


@dataclass(frozen=True)
class Partnership:
    """What was agreed at `join`. The collator cannot change any of it afterwards."""

    address: str
    authority: str
    credential: Credential
    release: Release
    matching: Matching
    shared_ids: bool
    salt: bytes = field(repr=False)


class AgentState:
    def __init__(self, root: Path) -> None:
        FORMAT.require(root)
        self.root, self.path = root, root / "agent.db"

    @classmethod
    def open_or_create(cls, root: Path) -> "AgentState":
        if not FORMAT.exists(root):
            with FORMAT.creating(root):
                sqlite.create(root / "agent.db", SCHEMA)
        state = cls(root)
        if state.recall("matching_key") is None:
            state.rotate_key()
        return state

    def lock(self, name: str) -> Path:
        return self.root / f"{name}.lock"

    def recall(self, name: str) -> Any:
        with transaction(self.path) as db:
            row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def remember(self, **facts: object) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany(
                "INSERT OR REPLACE INTO facts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in facts.items()]
            )

    def partnership(self) -> Partnership:
        stored = self.recall("partnership")
        if stored is None:
            raise StateError(f"{self.root} has not joined a collator yet. Run `store-agent join` again.")
        typed = {
            "credential": Credential(**stored["credential"]),
            "release": Release(stored["release"]),
            "matching": Matching(stored["matching"]),
            "salt": bytes.fromhex(stored["salt"]),
        }
        return Partnership(**stored | typed)

    def save_partnership(self, partnership: Partnership) -> None:
        self.remember(partnership=asdict(partnership) | {"salt": partnership.salt.hex()})

    def matching_key(self) -> bytes:
        """The secret behind this store's hashes. It never leaves."""
        return bytes.fromhex(self.recall("matching_key"))

    def rotate_key(self) -> None:
        """The collator must ask about everyone again, so the allowance starts afresh."""
        key = conditions.secret(f"matching key after {self.recall('matching_key')}")
        with transaction(self.path, write=True) as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES ('matching_key', ?)", (json.dumps(key.hex()),))
            db.execute("DELETE FROM hashes")
            db.execute("UPDATE allowance SET spent = 0")

    def cached_hashes(self) -> dict[Identifier, SaltedHash]:
        with transaction(self.path) as db:
            return dict(db.execute("SELECT identifier, hash FROM hashes"))

    def cache_hashes(self, pairs: Iterable[tuple[Identifier, SaltedHash]]) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany(
                "INSERT OR REPLACE INTO hashes SELECT ?1, ?2 WHERE ?1 NOT IN erased", sorted(pairs)
            )

    def models(self) -> list[Path]:
        """The files that `train` has written, if they are still there."""
        return [path for path in map(Path, self.recall("models") or ()) if path.exists()]

    def note_model(self, path: Path) -> None:
        """A missing file stays on the list, since its disk may only be unmounted."""
        self.remember(models=sorted({*(self.recall("models") or ()), str(path.resolve())}))

    def erased(self) -> set[Identifier]:
        with transaction(self.path) as db:
            return {digest for (digest,) in db.execute("SELECT identifier FROM erased")}

    def erased_among(self, keys: Iterable[str]) -> list[str]:
        erased = self.erased()
        return [key for key in keys if identifier(key) in erased] if erased else []

    def erase(self, identifiers: list[Identifier]) -> None:
        with transaction(self.path, write=True) as db:
            db.executemany("INSERT OR IGNORE INTO erased VALUES (?)", zip(identifiers))
            db.executemany("DELETE FROM hashes WHERE identifier = ?", zip(identifiers))
