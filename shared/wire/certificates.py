"""Keys and certificates as both parties handle them: P-256, kept as PEM."""

import hashlib
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding


@dataclass(frozen=True)
class Credential:
    """A certificate and its private key."""

    certificate: str
    key: str = field(repr=False)

    def expiry(self) -> float:
        """When the certificate ends, in seconds since 1970."""
        return load(self.certificate).not_valid_after_utc.timestamp()


def new_key() -> str:
    """Make a private key."""
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(
        Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def load_key(pem: str) -> ec.EllipticCurvePrivateKey:
    """Parse a private key."""
    key = serialization.load_pem_private_key(pem.encode(), password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic-curve key")
    return key


def load(pem: str) -> x509.Certificate:
    """Parse a certificate."""
    return x509.load_pem_x509_certificate(pem.encode())


def pem(certificate: x509.Certificate) -> str:
    """Write a certificate as text."""
    return certificate.public_bytes(Encoding.PEM).decode()


def fingerprint(certificate: x509.Certificate) -> bytes:
    """The SHA-256 of a certificate's key, which stays the same when the certificate is renewed."""
    key = certificate.public_key().public_bytes(Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(key).digest()


def check_issued(certificate: x509.Certificate, *, by: str, to_key: str) -> None:
    """Raise unless the authority `by` signed `certificate` for the private key `to_key`."""
    certificate.verify_directly_issued_by(load(by))
    if certificate.public_key() != load_key(to_key).public_key():
        raise ValueError("issued for another key")
