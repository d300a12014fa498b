"""The number under which a term is stored. Editions store these keys, so they can never change."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from shared.arrays import Integers


def keys_of(texts: Iterable[bytes]) -> Integers:
    """Return the first 63 bits of each term's SHA-256."""
    return keys_of_digests([sha256(text).digest() for text in texts])


def keys_of_digests(digests: Iterable[bytes]) -> Integers:
    """Return the keys of the terms that have these SHA-256 digests."""
    return np.array(np.frombuffer(b"".join(digests), ">u8")[::4] >> 1, np.int64)
