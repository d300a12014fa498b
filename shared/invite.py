"""The one file that a collator hands to a store. It is a secret until it has been used."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shared import certificates
from shared.address import Address
from shared.certificates import Credential
from shared.errors import InputError
from shared.files import write_private
from shared.modes import Matching, Release

FORMAT_VERSION = 1
MAX_INVITE_BYTES = 16_384
SALT_BYTES = 32


@dataclass(frozen=True)
class Invite:
    address: str
    authority: str
    """The collator's own certificate authority, the only one that the store will trust."""
    credential: Credential
    """Good for one enrolment and nothing else, so that even the first call is mutual TLS."""
    release: Release
    matching: Matching
    shared_ids: bool
    """Whether IDs other than e-mail addresses and phones mean the same person to both parties."""
    salt: bytes = field(repr=False)
    """Empty under blind matching."""

    def write(self, path: Path) -> None:
        fields = {"sidelight_invite": FORMAT_VERSION, **asdict(self), "salt": self.salt.hex()}
        write_private(path, json.dumps(fields, indent=2).encode() + b"\n")

    @classmethod
    def read(cls, path: Path) -> "Invite":
        with path.open("rb") as file:
            content = file.read(MAX_INVITE_BYTES)
        try:
            fields = json.loads(content)
            if fields["sidelight_invite"] <= FORMAT_VERSION:
                return cls._checked(fields)
        except Exception:  # whatever a parser raises, the advice is the same
            raise InputError(
                f"{path} is not a Sidelight invite, or it is damaged. "
                "Ask the collator's operator for it again."
            ) from None
        raise InputError(f"{path} is an invite from a newer release. Upgrade Sidelight.")

    @classmethod
    def _checked(cls, fields: dict[str, Any]) -> "Invite":
        credential, matching = Credential(**fields["credential"]), Matching(fields["matching"])
        certificate = certificates.load(credential.certificate)
        certificates.check_issued(certificate, by=fields["authority"], to_key=credential.key)
        salt = bytes.fromhex(fields["salt"])
        if len(salt) != (SALT_BYTES if matching == Matching.SHARED_SALT else 0):
            raise ValueError("the salt does not fit the matching")
        return cls(
            address=str(Address.parse(fields["address"])),
            authority=fields["authority"],
            credential=credential,
            release=Release(fields["release"]),
            matching=matching,
            shared_ids=fields["shared_ids"] is True,
            salt=salt,
        )
