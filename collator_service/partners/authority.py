"""The collator's own certificate authority."""

import ipaddress
import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes as PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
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
VALID_FROM = datetime(2020, 1, 1, tzinfo=UTC)
"""Fixed, so that no wrong clock can make a certificate that is not valid yet."""


class Authority:
    """Signs the certificates of the server, of invites and of stores."""

    def __init__(self, path: Path) -> None:
        try:
            own = Credential(**json.loads(path.read_bytes()))
            self._key = certificates.load_key(own.key)
            self._name = certificates.load(own.certificate).subject
        except FileNotFoundError, ValueError, TypeError:
            raise StateError(f"{path} is missing or damaged. Run `collator restore` with a backup.") from None
        self.certificate = own.certificate

    @staticmethod
    def create(path: Path) -> None:
        """Write a new authority's key and certificate to `path`."""
        pem = certificates.new_key()
        key, name = certificates.load_key(pem), _name(f"Sidelight collator {x509.random_serial_number():x}")
        signed = _draft(name, name, key.public_key(), AUTHORITY_DAYS, is_authority=True).sign(key, SHA256())
        write_private(path, json.dumps(asdict(Credential(certificates.pem(signed), pem))).encode())

    def certify_client(self, key: PublicKey, days: int = STORE_DAYS) -> x509.Certificate:
        """Certify a client's key. The certificate names nobody; the registry knows whose key it is."""
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._sign("Sidelight client", key, days, use)

    def client_credential(self, days: int) -> Credential:
        """A new key with its certificate, for an invite or a health check."""
        return _with_new_key(lambda key: self.certify_client(key, days))

    def server_credential(self, host: str) -> Credential:
        """A new key with its certificate, for a server that stores reach as `host`."""
        name: x509.GeneralName
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), x509.SubjectAlternativeName([name])
        return _with_new_key(lambda key: self._sign("Sidelight server", key, SERVER_DAYS, *use))

    def _sign(self, subject: str, key: PublicKey, days: int, *uses: x509.ExtensionType) -> x509.Certificate:
        draft = _draft(_name(subject), self._name, key, days, is_authority=False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (issuer, *uses):
            draft = draft.add_extension(extension, critical=False)
        return draft.sign(self._key, SHA256())


def _with_new_key(certify: Callable[[PublicKey], x509.Certificate]) -> Credential:
    key = certificates.new_key()
    return Credential(certificates.pem(certify(certificates.load_key(key).public_key())), key)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: PublicKey, days: int, *, is_authority: bool
) -> x509.CertificateBuilder:
    expiry = datetime.fromtimestamp(max(conditions.now(), VALID_FROM.timestamp()) + days * DAY, UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
    )
