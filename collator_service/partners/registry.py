"""Partners, and the keys by which they are known."""

import json
import re
import secrets
import shutil
import sqlite3
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cryptography import x509

from collator_service.partners.terms import Terms
from collator_service.refusals import RefuseError
from collator_service.state import State
from shared import conditions
from shared.errors import InputError
from shared.modes import Matching, Release
from shared.storage.sqlite import execute, query, transaction
from shared.wire.certificates import fingerprint
from shared.wire.codes import Refusal
from shared.wire.invite import SALT_BYTES

SCHEMA = """
PRAGMA user_version = 1;
CREATE TABLE partners (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    salt BLOB NOT NULL,
    joined REAL
);
CREATE TABLE keys (
    fingerprint BLOB PRIMARY KEY,
    partner TEXT NOT NULL REFERENCES partners ON DELETE CASCADE,
    is_invite INTEGER NOT NULL,
    traded_for BLOB  -- the key that a used invite enrolled
)"""

_NAME = re.compile(r"\w[\w .&'-]{0,63}")


@dataclass(frozen=True)
class Partner:
    """A store that has been invited."""

    id: str
    name: str
    terms: Terms
    salt: bytes = field(repr=False)
    joined: float | None
    folder: Path


class Registry:
    """The collator's partners."""

    def __init__(self, state: State) -> None:
        self._state = state

    def all(self) -> list[Partner]:
        """Every partner, by name."""
        rows = query(self._state.registry, "SELECT * FROM partners ORDER BY name")
        return [self._partner(row) for row in rows]

    def of(self, id: str) -> Partner:
        """The partner with this ID."""
        for partner in self.all():
            if partner.id == id:
                return partner
        raise InputError("That partner has been revoked.")

    def named(self, name: str) -> Partner:
        """The partner with this name."""
        for partner in self.all():
            if partner.name == name:
                return partner
        raise InputError(f"No partner is named {name!r}. `collator status` lists them.")

    def link_hosts(self) -> set[str]:
        """The hosts of all partners' link joins."""
        return {host for partner in self.all() for host in partner.terms.link_host}

    def add(self, name: str, terms: Terms) -> Partner:
        """Add a partner, in place of one of that name that never joined."""
        if not _NAME.fullmatch(name):
            raise InputError("A partner's name is up to 64 letters, digits, spaces and the signs . & ' _ -.")
        is_salted = terms.matching == Matching.SHARED_SALT
        salt = conditions.secret(f"salt/{name}", SALT_BYTES) if is_salted else b""
        row = (secrets.token_hex(8), name, json.dumps(asdict(terms)), salt, None)
        with transaction(self._state.registry, write=True) as db:
            db.execute("DELETE FROM partners WHERE name = ? AND joined IS NULL", (name,))
            if not db.execute("INSERT OR IGNORE INTO partners VALUES (?, ?, ?, ?, ?)", row).rowcount:
                raise InputError(
                    f"{name!r} is already a partner. Add --again for a new invite on the same terms, "
                    "or revoke it first."
                )
        self.sweep()
        return self._partner(row)

    def amend(self, partner: Partner, terms: Terms) -> None:
        """Replace a partner's terms."""
        stored = json.dumps(asdict(terms))
        execute(self._state.registry, "UPDATE partners SET terms = ? WHERE id = ?", stored, partner.id)

    def remove(self, partner: Partner) -> None:
        """Delete a partner with its keys and jobs, so that its next message is refused."""
        execute(self._state.registry, "DELETE FROM partners WHERE id = ?", partner.id)

    def sweep(self) -> None:
        """Delete the folders of partners that are gone.

        A job or a call may still be writing in one, and a file that it added during the deletion would keep
        the folder alive. So the folder is first renamed, after which every path that they know leads nowhere.
        """
        folders = set(self._state.partners.iterdir())
        for folder in folders - {partner.folder for partner in self.all()}:
            with suppress(FileNotFoundError):  # another sweep was quicker
                folder.rename(folder.with_suffix(".gone"))
            shutil.rmtree(folder.with_suffix(".gone"), ignore_errors=True)

    def admit_invite(self, partner: Partner, certificate: x509.Certificate) -> None:
        """Record a new invite, which voids the partner's earlier ones."""
        with transaction(self._state.registry, write=True) as db:
            _replace_key(db, partner, certificate, is_invite=True)

    def authenticate(self, certificate: x509.Certificate, *, by_invite: bool) -> Partner:
        """The partner that holds a certificate which TLS has verified."""
        holder = "SELECT partners.* FROM keys JOIN partners ON partner = id WHERE fingerprint = ?"
        rows = query(self._state.registry, f"{holder} AND is_invite = ?", fingerprint(certificate), by_invite)
        if not rows:
            raise RefuseError(Refusal.NOT_A_PARTNER)
        if certificate.not_valid_after_utc.timestamp() < conditions.now():  # a connection can outlive it
            raise RefuseError(Refusal.CERTIFICATE_EXPIRED)
        return self._partner(rows[0])

    def enrol(self, partner: Partner, invite: x509.Certificate, issued: x509.Certificate) -> None:
        """Trade an invite for one key. A store whose answer was lost may ask again with the same key."""
        with transaction(self._state.registry, write=True) as db:
            traded = db.execute(
                "UPDATE keys SET traded_for = ?1 WHERE fingerprint = ?2 AND coalesce(traded_for, ?1) = ?1",
                (fingerprint(issued), fingerprint(invite)),
            )
            if not traded.rowcount:
                raise RefuseError(Refusal.INVITE_USED)
            _replace_key(db, partner, issued, is_invite=False)
            db.execute(
                "UPDATE partners SET joined = coalesce(joined, ?) WHERE id = ?",
                (conditions.now(), partner.id),
            )

    def _partner(self, row: tuple[str, str, str, bytes, float | None]) -> Partner:
        id, name, terms, salt, joined = row
        stored = json.loads(terms)
        stored["release"], stored["matching"] = Release(stored["release"]), Matching(stored["matching"])
        stored["link_host"] = tuple(stored["link_host"])
        return Partner(id, name, Terms(**stored), salt, joined, self._state.partners / id)


def _replace_key(
    db: sqlite3.Connection, partner: Partner, certificate: x509.Certificate, *, is_invite: bool
) -> None:
    db.execute("DELETE FROM keys WHERE partner = ? AND is_invite = ?", (partner.id, is_invite))
    db.execute("INSERT INTO keys VALUES (?, ?, ?, NULL)", (fingerprint(certificate), partner.id, is_invite))
