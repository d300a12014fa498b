"""The number under which a term is stored. Editions store these keys, so they can never change."""

import hashlib


def key_of(text: bytes) -> int:
    """Return the first 63 bits of the term's SHA-256."""
    return key_of_digest(hashlib.sha256(text).digest())


def key_of_digest(digest: bytes) -> int:
    """Return the key of the term that has this SHA-256."""
    return int.from_bytes(digest[:8]) >> 1
