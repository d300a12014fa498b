"""The one file that a collator hands to a store. It is a secret until it has been used.

It is JSON, compressed for the sake of zlib's checksum, in short lines of Base64 between two markers. So it
can be pasted into a mail, and be wrapped, quoted or saved as UTF-16 on the way.
"""

import base64
import json
import re
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from shared.errors import InputError
from shared.modes import Matching, Release
from shared.runtime.resources import shortage
from shared.wire import certificates
from shared.wire.address import Address
from shared.wire.certificates import Credential

FORMAT_VERSION = 1
MAX_INVITE_BYTES = 16_384
SALT_BYTES = 32

_BEGIN, _END = b"BEGIN SIDELIGHT INVITE", b"END SIDELIGHT INVITE"
_ADVICE = b"Give this file to `store-agent join`, and keep it secret until then."


def armoured(fields: dict[str, Any]) -> bytes:
    """Write fields as text that survives a mail."""
    lines = base64.encodebytes(zlib.compress(json.dumps(fields).encode()))
    return b"%b\n\n-----%b-----\n%b-----%b-----\n" % (_ADVICE, _BEGIN, lines, _END)


def unarmoured(content: bytes) -> Any:
    """Read the fields back from whatever surrounds them."""
    letters = re.sub(rb"[^A-Za-z0-9+/=]", b"", content)
    (lines,) = set(re.findall((_BEGIN + b"(.*?)" + _END).replace(b" ", b""), letters))
    return json.loads(zlib.decompress(base64.b64decode(lines)))


@dataclass(frozen=True)
class Partnership:
    """What a store needs to reach one collator, and the terms that the collator cannot change afterwards."""

    address: str
    authority: str
    """The collator's own certificate authority, the only one that the store will trust."""
    credential: Credential
    release: Release
    matching: Matching
    shared_ids: bool
    """Whether IDs other than e-mail addresses and phones mean the same person to both parties."""
    salt: bytes = field(repr=False)
    """Empty under blind matching."""

    def to_dict(self) -> dict[str, Any]:
        """The fields, as values that JSON can hold."""
        return asdict(self) | {"salt": self.salt.hex()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(
            address=str(Address.parse(fields["address"])),
            authority=fields["authority"],
            credential=Credential(**fields["credential"]),
            release=Release(fields["release"]),
            matching=Matching(fields["matching"]),
            shared_ids=fields["shared_ids"] is True,
            salt=bytes.fromhex(fields["salt"]),
        )


class Invite(Partnership):
    """A partnership on offer. Its credential serves only to enrol once, so even that call is mutual TLS."""

    def to_bytes(self) -> bytes:
        """The file's content."""
        return armoured({"sidelight_invite": FORMAT_VERSION, **self.to_dict()})

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check an invite's file."""
        with path.open("rb") as file:
            content = file.read(MAX_INVITE_BYTES)
        try:
            fields = unarmoured(content)
            if fields["sidelight_invite"] <= FORMAT_VERSION:
                return cls.from_dict(fields)._checked()
        except Exception as error:  # whatever a parser raises, the advice is the same
            if shortage(error):
                raise
            raise InputError(
                f"{path} is not a Sidelight invite, or it is damaged. "
                "Ask the collator's operator for it again."
            ) from None
        raise InputError(f"{path} is an invite from a newer Sidelight. Upgrade this one.")

    def _checked(self) -> Self:
        certificate = certificates.load(self.credential.certificate)
        certificates.check_issued(certificate, by=self.authority, to_key=self.credential.key)
        if len(self.salt) != (SALT_BYTES if self.matching == Matching.SHARED_SALT else 0):
            raise ValueError("the salt does not fit the matching")
        return self
