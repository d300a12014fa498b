"""The collator's own certificate authority."""

import ipaddress
import json
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes as PublicKey
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from shared import conditions
from shared.conditions import DAY
from shared.errors import StateError
from shared.storage.files import write_private
from shared.wire import certificates
from shared.wire.certificates import Credential

AUTHORITY_DAYS = 30 * 365
STORE_DAYS = 365
SERVER_DAYS = 30

_Extensions = list[x509.ExtensionType]


class Authority:
    def __init__(self, path: Path) -> None:
        try:
            own = Credential(**json.loads(path.read_bytes()))
            self._key = certificates.load_key(own.key)
            self._name = certificates.load(own.certificate).subject
        except (FileNotFoundError, ValueError, TypeError):
            raise StateError(f"{path} is missing or damaged. Run `collator restore` with a backup.") from None
        self.certificate = own.certificate

    @staticmethod
    def create(path: Path) -> None:
        pem = certificates.new_key()
        key, name = certificates.load_key(pem), _name(f"Sidelight collator {x509.random_serial_number():x}")
        draft = _draft(name, name, key.public_key(), AUTHORITY_DAYS)
        signed = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True).sign(
            key, hashes.SHA256()
        )
        write_private(path, json.dumps(asdict(Credential(certificates.pem(signed), pem))).encode())

    def certify_client(self, key: PublicKey, days: int = STORE_DAYS) -> x509.Certificate:
        """The certificate says nothing of who holds it; the registry does, by its key."""
        return self._sign(
            "Sidelight client", key, days, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])]
        )

    def client_credential(self, days: int) -> Credential:
        key = certificates.new_key()
        return Credential(
            certificates.pem(self.certify_client(certificates.load_key(key).public_key(), days)), key
        )

    def server_credential(self, host: str) -> Credential:
        name: x509.GeneralName
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        key = certificates.new_key()
        extensions: _Extensions = [
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([name]),
        ]
        signed = self._sign(
            "Sidelight server", certificates.load_key(key).public_key(), SERVER_DAYS, extensions
        )
        return Credential(certificates.pem(signed), key)

    def _sign(self, subject: str, key: PublicKey, days: int, extensions: _Extensions) -> x509.Certificate:
        draft = _draft(_name(subject), self._name, key, days)
        draft = draft.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=False)
        return draft.sign(self._key, hashes.SHA256())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(subject: x509.Name, issuer: x509.Name, key: PublicKey, days: int) -> x509.CertificateBuilder:
    # TLS reads the system's clock, whatever the harness has set. A day's margin allows for a slow peer's.
    start = min(time.time(), conditions.now()) - DAY
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key,
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.fromtimestamp(start, UTC).replace(tzinfo=None),
        not_valid_after=datetime.fromtimestamp(conditions.now() + days * DAY, UTC).replace(tzinfo=None),
    )
