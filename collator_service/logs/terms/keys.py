"""The number under which a term is stored. Editions store these keys, so they can never change."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from shared.arrays import Integers


def keys_of(texts: Iterable[bytes]) -> Integers:
    """Return the first 63 bits of each term's SHA-256."""
    return _keys(b"".join([sha256(text).digest() for text in texts]))


def key_of_digest(digest: bytes) -> int:
    """Return the key of the term that has this SHA-256."""
    return int(_keys(digest)[0])


def _keys(digests: bytes) -> Integers:
    return np.array(np.frombuffer(digests, ">u8")[::4] >> 1, np.int64)
