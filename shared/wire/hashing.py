"""Salted hashes of identifiers: HMAC under a shared salt, or RFC 9497 under the store's key.

Under RFC 9497 (ristretto255-SHA512, verifiable mode) the store is the server and the collator the client:

    collator: blind -> store: evaluate -> collator: unblind == store: keyed_hashes
"""

import hashlib
import hmac
from collections.abc import Iterator, Sequence
from typing import NewType

from voprf import ristretto

SaltedHash = NewType("SaltedHash", bytes)

HASH_BYTES = 32
POINT_BYTES = 32
PROOF_BYTES = 64
KEY_INFO = b"sidelight.v1 matching"

Blinds = list[ristretto.Client]
"""The secrets that unblind one page. The library cannot export them, so they stay in one process."""


def salted_hashes(salt: bytes, identifiers: Sequence[bytes]) -> list[SaltedHash]:
    """HMAC-SHA256 of each identifier under a salt."""
    return [SaltedHash(hmac.digest(salt, identifier, "sha256")) for identifier in identifiers]


def keyed_hashes(key: bytes, identifiers: Sequence[bytes]) -> list[SaltedHash]:
    """The store's own evaluation of each identifier, which needs no blinding."""
    evaluate_known = _evaluator(key).evaluate_known_input
    return [SaltedHash(evaluate_known(identifier)[:HASH_BYTES]) for identifier in identifiers]


def site_digest(host: str) -> bytes:
    """How a store names a host. It keeps text off the wire, but hides no host that the collator knows."""
    return hashlib.sha256(host.encode()).digest()


def public_key(key: bytes) -> bytes:
    """The public half of a matching key, against which the collator checks each proof."""
    return _evaluator(key).public_key.serialize()


def blind(identifiers: Sequence[bytes]) -> tuple[Blinds, bytes]:
    """Return the secret blinds, and the points to send to the store."""
    pairs = [ristretto.Client.blind(identifier) for identifier in identifiers]
    return [secret for secret, _ in pairs], b"".join(point.serialize() for _, point in pairs)


def evaluate(key: bytes, points: bytes) -> bytes:
    """One proof, then the evaluated points. Raises ValueError for a point that is not in the group."""
    return _evaluator(key).evaluate_batch(parse_points(points)).serialize()


def unblind(blinds: Blinds, proof_and_points: bytes, store_key: bytes) -> list[SaltedHash]:
    """The hashes in a store's answer. Raises ValueError unless it proves that `store_key` made them all."""
    if len(proof_and_points) != PROOF_BYTES + POINT_BYTES * len(blinds):
        raise ValueError("the wrong number of points")
    evaluated = ristretto.VerifiableBatchOutput.deserialize(proof_and_points)
    try:
        outputs = ristretto.Client.finalize_batch(
            blinds, evaluated, ristretto.PublicKey.deserialize(store_key)
        )
    except BaseException as error:
        # A wrong proof makes the library panic, and a Rust panic is no `Exception`.
        if type(error).__name__ != "PanicException":
            raise
        raise ValueError("the proof does not hold") from None
    return [SaltedHash(output[:HASH_BYTES]) for output in outputs]


def parse_points(points: bytes) -> list[ristretto.BlindedInput]:
    """Parse a run of points. Raises ValueError unless each is a group element other than the identity."""
    return [ristretto.BlindedInput.deserialize(point) for point in split(points, POINT_BYTES)]


def split(run: bytes, size: int) -> Iterator[bytes]:
    """Cut bytes into pieces of `size`."""
    return (run[start : start + size] for start in range(0, len(run), size))


def _evaluator(key: bytes) -> ristretto.Evaluator:
    return ristretto.Evaluator.from_seed(key, KEY_INFO)
